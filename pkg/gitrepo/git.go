// Package gitrepo runs git for worktrees and fingerprints. No call runs a program that the
// repository's own configuration or hooks name, other than Git LFS.
package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/skein/skein/pkg/fspath"
)

// ErrNotRepository means that no folder from the workspace upward holds a repository.
var ErrNotRepository = errors.New("not inside a git repository")

// Top gives the nearest folder, from dir upward, that holds a .git; "" if none does. It starts no process.
func Top(dir string) string {
	for ; !fspath.Exists(filepath.Join(dir, ".git")); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// GlobalIgnoreFile gives the path of the ignore file that git applies in dir besides the repository's own.
func GlobalIgnoreFile(ctx context.Context, dir string) string {
	byDefault := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), os.Getenv("HOME")+"/.config"), "git/ignore")
	path, _ := (&Repo{dir: dir}).Line(ctx, "config", "--path", "--default", byDefault, "core.excludesFile") // without git, there is none
	return fspath.Abs(dir, path)
}

// Repo runs git in one folder.
type Repo struct {
	dir string
	env []string
	// own holds the settings from the repository's files, as opposed to the user's or the system's.
	own       []setting
	overrides []setting
}

// Open reads the configuration that applies in dir. env holds variables for every call, such as GIT_DIR.
func Open(ctx context.Context, dir string, env ...string) (*Repo, error) {
	r := &Repo{dir: dir, env: env, overrides: slices.Clone(fixedSettings)}
	listing, err := r.Run(ctx, "config", "--list", "--show-scope", "-z")
	if err != nil {
		return nil, err
	}
	for entry := range slices.Chunk(Records(listing), 2) {
		if len(entry) == 2 && (entry[0] == "local" || entry[0] == "worktree") {
			key, value, _ := strings.Cut(entry[1], "\n")
			r.own = append(r.own, setting{key, value})
		}
	}
	r.overrides = append(r.overrides, disarm(r.own)...)
	return r, nil
}

// With gives a copy whose calls have more variables, such as GIT_INDEX_FILE.
func (r *Repo) With(env ...string) *Repo {
	other := *r
	other.env = slices.Concat(r.env, env)
	return &other
}

// Configured gives a copy whose calls have one more setting.
func (r *Repo) Configured(key, value string) *Repo {
	other := *r
	other.overrides = slices.Concat(r.overrides, []setting{{key, value}})
	return &other
}

// In gives a copy that runs this repository's commands on the files of another folder.
func (r *Repo) In(gitDir, workTree string) *Repo {
	other := r.With("GIT_DIR="+gitDir, "GIT_WORK_TREE="+workTree)
	other.dir = workTree
	return other
}

// OpenLinked is Open for a linked worktree of this repository. It starts a process only if the settings can differ there.
func (r *Repo) OpenLinked(ctx context.Context, gitDir, workTree string) (*Repo, error) {
	variesByWorktree := func(s setting) bool { return s.key == "extensions.worktreeconfig" || s.kind() == "includeif.path" }
	if slices.ContainsFunc(r.own, variesByWorktree) {
		return Open(ctx, workTree, "GIT_DIR="+gitDir, "GIT_WORK_TREE="+workTree)
	}
	return r.In(gitDir, workTree), nil
}

// Run gives what a command printed.
func (r *Repo) Run(ctx context.Context, args ...string) (string, error) {
	return r.FeedFrom(ctx, nil, args...)
}

// Line runs a command that prints one line.
func (r *Repo) Line(ctx context.Context, args ...string) (string, error) {
	out, err := r.Run(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// Feed runs a command on an input, and gives what it printed even when it failed.
func (r *Repo) Feed(ctx context.Context, input string, args ...string) (string, error) {
	return r.FeedFrom(ctx, strings.NewReader(input), args...)
}

// FeedFrom is Feed for a reader, which may be nil. If it is an *os.File, git gets that descriptor, and any lock on it.
func (r *Repo) FeedFrom(ctx context.Context, input io.Reader, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, Program(), args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = r.dir, r.environ(), input, &stdout, &stderr
	// In a group of its own, git is out of reach of the terminal's Ctrl-C, so only ctx stops it.
	// On SIGTERM it removes its lock files.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	switch {
	case err == nil:
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	}
	return stdout.String(), fmt.Errorf("git %s: %w: %s", args[0], err, strings.ToValidUTF8(strings.TrimSpace(stderr.String()), "?"))
}

// ExitCode gives the code that git failed with; 0 if the error is of another kind, or nil.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}

// Records splits the output of a command given -z.
func Records(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}
