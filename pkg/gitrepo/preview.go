package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

// Preview is what an agent's read-only git command would do beyond what its words say.
type Preview struct {
	// Program names a setting or hook by which the repository would have git run a program.
	Program string
	// Printed holds the absolute paths of the files whose content it would print.
	Printed []string
}

// PreviewCommand examines a read-only git command that is to run in dir. args starts with the
// subcommand (diff, log, show or grep), and is nil for one that prints no file's content.
// With blobsOnly it prints just the files that args names as objects.
// An error means that what it would print is unknown.
func PreviewCommand(ctx context.Context, dir string, args []string, blobsOnly bool) (Preview, error) {
	// A clone can hold a bare repository among its files, with any configuration at all.
	for at, top := dir, Top(dir); at != top && at != "/"; at = filepath.Dir(at) {
		if fspath.Exists(at+"/HEAD") && (fspath.Exists(at+"/objects") || fspath.Exists(at+"/commondir")) {
			return Preview{Program: filepath.Join(at, "config")}, nil
		}
	}
	repo, err := Open(ctx, dir)
	if err != nil {
		return Preview{}, err
	}
	if i := slices.IndexFunc(repo.own, namesProgram); i >= 0 {
		return Preview{Program: repo.own[i].key}, nil
	}
	const hook = "post-index-change" // the one hook that status and diff run
	plain := Repo{dir: dir}
	places, err := plain.Line(ctx, "rev-parse", "--git-path", "hooks/"+hook, "--show-toplevel")
	hookPath, top, _ := strings.Cut(places, "\n")
	switch {
	case hookPath != "" && fspath.Exists(fspath.Abs(dir, hookPath)):
		return Preview{Program: "hooks/" + hook}, nil
	case args == nil, hookPath == "" && len(args) < 3:
		// Outside a repository git only fails, unless it is given two paths to compare.
		return Preview{}, nil
	case err != nil:
		return Preview{}, err
	}
	blobs, rest, err := repo.takeBlobs(ctx, top, args[1:])
	// With no revision left, git would fall back on HEAD.
	namesRevision := slices.ContainsFunc(rest, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if err != nil || blobsOnly || len(blobs) > 0 && !namesRevision {
		return Preview{Printed: blobs}, err
	}
	printed, err := repo.printed(ctx, top, args[0], rest)
	return Preview{Printed: append(blobs, printed...)}, err
}

func namesProgram(s setting) bool {
	switch s.kind() {
	case "core.fsmonitor":
		return !slices.Contains([]string{"", "true", "false"}, s.value)
	case "filter.clean", "filter.smudge", "filter.process":
		return !slices.Contains(lfsFilters, s.value)
	case "diff.external", "diff.command", "diff.textconv", "gpg.program", "merge.driver", "hook.command", "remote.uploadpack",
		"lfs.clean", "lfs.path":
		return true
	case "remote.url":
		return strings.HasPrefix(s.value, "ext::")
	}
	return false
}

// printed runs the command so that it lists names instead of content.
func (r *Repo) printed(ctx context.Context, top, subcommand string, args []string) (paths []string, err error) {
	listing := []string{subcommand, "--name-status", "-z", "--no-relative", "--ignore-submodules=dirty"}
	switch {
	case subcommand == "grep":
		listing = []string{subcommand, "-l", "-z", "--full-name", "--no-color"}
	case subcommand != "diff":
		listing = append(listing, "--format=")
	}
	out, err := r.Run(ctx, append(listing, args...)...)
	if _, failed := errors.AsType[*exec.ExitError](err); err != nil && !failed {
		return nil, err // a plain failure is one that the command itself will meet
	}
	names := Records(out)
	if subcommand != "grep" {
		names = withoutStatuses(names)
	}
	for _, name := range names {
		if _, path, inCommit := strings.Cut(name, ":"); inCommit && subcommand == "grep" {
			names = append(names, path)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		paths = append(paths, filepath.Join(top, name))
	}
	return paths, nil
}

// withoutStatuses drops the M or R100 before each file of a listing. Whatever else a format adds is kept.
func withoutStatuses(listing []string) (names []string) {
	expected := 0
	for _, record := range listing {
		status := strings.TrimRight(strings.TrimLeft(record, "\n"), "0123456789")
		switch {
		case expected > 0 || status == "" || strings.Trim(status, "ACDMRTUX") != "":
			names, expected = append(names, record), max(expected-1, 0)
		case status == "R" || status == "C":
			expected = 2
		default:
			expected = 1
		}
	}
	return names
}

// takeBlobs separates the arguments that name a file in a commit, such as HEAD:README.md.
func (r *Repo) takeBlobs(ctx context.Context, top string, args []string) (paths, rest []string, err error) {
	// A range's ends are objects too.
	objects := strings.NewReplacer("...", "\n", "..", "\n").Replace(strings.Join(args, "\n"))
	kinds, err := r.Feed(ctx, strings.Join(args, "\n")+"\n"+objects+"\n", "cat-file", "--batch-check=%(objecttype)")
	lines := strings.Split(kinds, "\n")
	if err != nil || len(lines) <= len(args) || strings.Contains(strings.Join(args, ""), "\n") {
		return nil, nil, errors.Join(errors.New("its arguments cannot be looked up"), err)
	}
	for i, arg := range args {
		_, path, named := strings.Cut(arg, ":")
		switch {
		case lines[i] == "tree", lines[i] == "blob" && (!named || strings.Contains(path, ":")):
			return nil, nil, fmt.Errorf("%s is an object without a known path", arg)
		case lines[i] != "blob":
			rest = append(rest, arg)
		case strings.HasPrefix(path, "./"), strings.HasPrefix(path, "../"):
			paths = append(paths, filepath.Join(r.dir, path))
		default:
			paths = append(paths, filepath.Join(top, path))
		}
	}
	ends := lines[len(args):]
	if slices.Contains(ends, "tree") || len(slices.DeleteFunc(ends, func(kind string) bool { return kind != "blob" })) > len(paths) {
		return nil, nil, errors.New("it compares objects without a known path")
	}
	return paths, rest, nil
}
