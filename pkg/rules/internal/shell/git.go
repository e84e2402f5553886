package shell

import (
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

// Git is a read-only git command. What it prints and runs depends on its repository.
type Git struct {
	Dir string
	// Args, from the subcommand on, is set when it prints the content of files.
	Args []string
	// BlobsOnly means that it prints no patch, only the files that Args may name as objects.
	BlobsOnly bool
	// Unpredictable is set instead when it does, and they cannot be listed.
	Unpredictable bool
}

// gitOptions separates git's own options from the subcommand and its arguments.
func gitOptions(args []string) (options, rest []string) {
	i := 0
	for ; i < len(args) && strings.HasPrefix(args[i], "-"); i++ {
		if OneOf(args[i], "-C -c --git-dir --work-tree --namespace --config-env") && i+1 < len(args) {
			i++
		}
	}
	return args[:i], args[i:]
}

func readGit(step *Step, dir string, args []string) bool {
	options, rest := gitOptions(args)
	safe := true
	for i := 0; i < len(options); i++ {
		if options[i] == "-C" && i+1 < len(options) {
			i++
			dir = from(dir, options[i]+"/.")[0]
		} else if !OneOf(options[i], "--no-pager -P --no-optional-locks --version") {
			safe = false
		}
	}
	if strings.Contains(dir, Unknown) {
		step.Reads = append(step.Reads, Unknown)
		return false
	}
	if len(rest) == 0 || !onlyLooks(rest[0], rest[1:]) {
		return safe && slices.Equal(options, []string{"--version"}) && len(rest) == 0
	}

	// A check prints lines of the files that the patch would hold.
	if len(rest) > 1 && rest[0] == "diff" && rest[1] == "--check" {
		rest = slices.Concat(rest[:1], rest[2:])
	}
	git := Git{Dir: fspath.Real(dir)}
	subcommand, line := rest[0], syntaxOf(rest[1:], "nSG grep author")
	step.Reads = append(step.Reads, dir)
	if subcommand != "grep" {
		step.Reads = append(step.Reads, from(dir, line.operands...)...)
	}
	switch printsContent(subcommand, line) {
	case namedBlobs:
		git.Args = append([]string{subcommand}, line.operands...)
		git.BlobsOnly = true
	case patches:
		// These flags change how names are listed, or lead to files that are not listed.
		const listingFlags = "relative no-patch check submodule quiet name-only name-status remerge-diff diff-merges"
		changesListing := len(line.values("Ls", listingFlags)) > 0
		git.Unpredictable = !safe || slices.Contains(rest, Unknown) || subcommand != "grep" && changesListing
		if !git.Unpredictable {
			git.Args = rest
		}
	}
	step.Git = append(step.Git, git)
	return safe
}

// onlyLooks is the list of read-only subcommands.
func onlyLooks(subcommand string, args []string) bool {
	line := syntaxOf(args, "")
	if line.has("", "output help stdin no-index end-of-options pathspec-from-file resolve-git-dir") {
		return false
	}
	switch subcommand {
	case "log", "show", "diff", "rev-parse", "rev-list", "merge-base", "describe", "shortlog", "ls-tree", "show-ref", "for-each-ref",
		"name-rev", "check-ignore", "count-objects":
		return true
	case "config":
		// Other keys can hold credentials from the user's own file.
		return len(line.operands) == 1 && OneOf(line.operands[0], "user.name user.email remote.origin.url") && line.only("", "get")
	case "symbolic-ref":
		return len(line.operands) == 1 && line.only("q", "short quiet")
	case "diff-tree":
		return line.only("rz", "no-commit-id name-only name-status stat numstat root")
	case "reflog":
		return (len(line.operands) == 0 || args[0] == "show") && line.only("n0123456789", "oneline date all")
	case "status":
		return !line.has("v", "verbose")
	case "ls-files":
		return !line.has("X", "exclude-from")
	case "blame":
		return syntaxOf(args, "L").only("Lwsenltp", "porcelain line-porcelain date since")
	case "grep":
		return syntaxOf(args, "eABC").only("eABCniwvlcoEFPI",
			"line-number ignore-case word-regexp extended-regexp fixed-strings cached count files-with-matches no-color")
	case "branch", "tag":
		lists := len(line.operands) == 0 || len(line.values("l", "list contains merged no-merged points-at")) > 0
		short := map[string]string{"branch": "alrv", "tag": "ln"}[subcommand]
		return lists && line.only(short, "list all remotes verbose show-current contains merged no-merged points-at sort format no-color")
	case "remote":
		return (len(line.operands) == 0 || args[0] == "get-url") && line.only("v", "verbose")
	case "stash", "worktree":
		return slices.Equal(line.operands, []string{"list"}) && args[0] == "list" && line.only("", "porcelain")
	}
	return false
}

type content int

const (
	nothing content = iota
	namedBlobs
	patches
)

// printsContent expects patches unless every flag is known to print names, counts or messages only.
func printsContent(subcommand string, line commandLine) content {
	const (
		summaries = "stat numstat shortstat name-only name-status no-patch quiet summary dirstat raw"
		neutral   = " oneline format pretty graph decorate no-decorate all branches tags remotes since until after before author " +
			"committer grep max-count skip reverse merges no-merges first-parent follow date abbrev-commit color no-color cached staged " +
			"diff-filter exit-code left-right topo-order date-order no-renames merge-base"
	)
	quiet := line.only("nSGiEswzMC0123456789", summaries+neutral) && (subcommand == "log" || len(line.values("s", summaries)) > 0)
	switch {
	case subcommand == "grep", OneOf(subcommand, "log show diff") && !quiet:
		return patches
	case subcommand == "show":
		return namedBlobs // which it prints whole, whatever the flags
	}
	return nothing
}
