package cmdline

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/skein/skein/pkg/gitrepo"
)

// GitRead is a part of a repository that a command prints.
type GitRead struct {
	// Folder is where git runs, relative to where the command starts.
	Folder string
	Part   gitrepo.Part
	// Word is set for a part that is a guess: the argument that may name a branch, or else a file.
	Word string
}

var (
	// readHistory print commits, starting from HEAD or from the revisions that they are given.
	readHistory = strings.Fields("blame cat-file cherry describe diff diff-index diff-tree log ls-tree merge-base " +
		"name-rev reflog rev-list shortlog show status whatchanged")
	readStaged  = strings.Fields("diff diff-files diff-index status")
	readTracked = strings.Fields("grep ls-files")
	readRefs    = strings.Fields("describe for-each-ref name-rev show-ref")
	// listRefs make a ref when they are given a name.
	listRefs = strings.Fields("branch tag")

	// revision finds the names in an argument such as origin/main...HEAD~2.
	revision = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w/-]+(\.[\w/-]+)*`) })
	// unnamedRefs matches an argument that stands for refs without naming them, such as --remotes or @{upstream}.
	unnamedRefs = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^--(all|branches|remotes|tags|glob)(=|$)|(?i:@\{(u|upstream|push)\})`)
	})
)

func (a *analysis) git(arguments []*syntax.Word) {
	folder := a.folder
	for len(arguments) > 0 {
		word, _ := literal(arguments[0])
		arguments = arguments[1:]
		switch {
		case word == "-C" && len(arguments) > 0:
			folder, arguments = followed(folder, arguments[0]), arguments[1:]
		case word == "-c" && len(arguments) > 0:
			arguments = arguments[1:]
		case !strings.HasPrefix(word, "-"):
			a.gitCommand(folder, word, arguments)
			return
		}
	}
}

func (a *analysis) gitCommand(folder, name string, arguments []*syntax.Word) {
	var options, operands []string
	for _, argument := range arguments {
		word, _ := literal(argument)
		if word == "--" {
			break
		} else if strings.HasPrefix(word, "-") {
			options = append(options, word)
		} else {
			operands = append(operands, word)
		}
	}
	takesRevisions := slices.Contains(readHistory, name) || name == "rev-parse" && len(operands) > 0
	lists := slices.Contains(listRefs, name) && len(operands) == 0
	listsAll := lists && !slices.Contains(options, "--show-current")
	impliesRefs := takesRevisions && slices.ContainsFunc(slices.Concat(options, operands), unnamedRefs().MatchString)
	for part, isRead := range map[gitrepo.Part]bool{
		gitrepo.Head:        takesRevisions || lists,
		gitrepo.Staged:      slices.Contains(readStaged, name),
		gitrepo.Tracked:     slices.Contains(readTracked, name),
		gitrepo.IgnoreRules: slices.Contains(readTracked, name) || name == "status",
		gitrepo.Refs:        slices.Contains(readRefs, name) || listsAll || impliesRefs,
	} {
		if isRead {
			a.Git = append(a.Git, GitRead{Folder: folder, Part: part})
		}
	}
	for _, operand := range operands {
		revisions, _, _ := strings.Cut(operand, ":") // a file's path follows
		for _, word := range revision().FindAllString(revisions, -1) {
			isCount, isHash := strings.Trim(word, "0123456789") == "", len(word) >= 7 && strings.Trim(word, "0123456789abcdef") == ""
			if takesRevisions && word != "HEAD" && !isCount && !isHash {
				a.Git = append(a.Git, GitRead{Folder: folder, Part: gitrepo.Ref(word), Word: operand})
			}
		}
	}
}

// followed gives the folder after a change to another. One that only the shell can work out is passed over.
func followed(folder string, to *syntax.Word) string {
	target, _ := literal(to)
	if path.IsAbs(target) {
		return target
	}
	return path.Join(folder, target)
}
