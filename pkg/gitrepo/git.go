// Package gitrepo runs git for worktrees and fingerprints. No call runs a program that the
// repository's own configuration or hooks name.
package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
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
	path, _ := (&repository{dir: dir}).line(ctx, "config", "--path", "--default", byDefault, "core.excludesFile") // without git, there is none
	return fspath.Abs(dir, path)
}

type setting struct{ key, value string }

// repository runs git in one folder.
type repository struct {
	dir string
	// own holds the settings from the repository's files, as opposed to the user's or the system's.
	own       []setting
	overrides []setting
}

func open(ctx context.Context, dir string) (*repository, error) {
	r := &repository{dir: dir, overrides: []setting{
		{"core.fsmonitor", "false"},
		{"core.hooksPath", os.DevNull},
		{"gc.auto", "0"},
		{"maintenance.auto", "false"},
	}}
	listing, err := r.run(ctx, "config", "--list", "--show-scope", "-z")
	if err != nil {
		return nil, err
	}
	for entry := range slices.Chunk(records(listing), 2) {
		if len(entry) < 2 || entry[0] != "local" && entry[0] != "worktree" {
			continue
		}
		key, value, _ := strings.Cut(entry[1], "\n")
		r.own = append(r.own, setting{key, value})
		// Filters have no common switch, so each is emptied by name.
		if strings.HasPrefix(key, "filter.") {
			r.overrides = append(r.overrides, setting{key, ""}, setting{strings.TrimSuffix(key, filepath.Ext(key)) + ".required", "false"})
		}
	}
	return r, nil
}

func (r *repository) run(ctx context.Context, args ...string) (string, error) {
	return r.feed(ctx, "", args...)
}

// line runs a command that prints one line.
func (r *repository) line(ctx context.Context, args ...string) (string, error) {
	out, err := r.run(ctx, args...)
	return strings.TrimSuffix(out, "\n"), err
}

// feed gives what git printed even when it failed.
func (r *repository) feed(ctx context.Context, input string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.dir, r.environ(), &stdout, &stderr
	if input != "" {
		cmd.Stdin = strings.NewReader(input)
	}
	// On SIGTERM git removes its lock files.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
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

func (r *repository) environ() []string {
	// Under a git hook, variables such as GIT_DIR and GIT_INDEX_FILE would redirect every call.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "GIT_") &&
			!slices.Contains([]string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"}, name)
	})
	// A partial clone would fetch what it lacks, with a transport of the repository's choosing.
	env = append(env, "GIT_ALLOW_PROTOCOL=none", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C", fmt.Sprint("GIT_CONFIG_COUNT=", len(r.overrides)))
	for i, s := range r.overrides {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	return env
}

// records splits the output of a command given -z.
func records(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}
