// Package gitguard has git itself refuse what would reach the user's work from a worktree, whichever script calls it.
//
// No hook can stop `git stash pop`, and `--no-verify` skips pre-push. But git stops at a setting whose value it cannot
// read, and prints the value. So a command's environment includes such settings, for the user's repository alone.
// This stops accidents: a program that drops its environment gets past it.
package gitguard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/skein/skein/pkg/files"
)

//go:embed files
var embedded embed.FS

// Guard describes what to protect. Its paths are real.
type Guard struct {
	// Dir is where the guard's files are kept, out of the agents' reach.
	Dir string
	// CommonDir is the repository's .git, and CheckoutGitDir the checkout's own, which differs if that is a linked worktree.
	CommonDir, CheckoutGitDir string
	RefusePush                bool
}

// Environ gives a command's environment with the guard in it.
func (g Guard) Environ(environ []string) ([]string, error) {
	environ, path := take(slices.Clone(environ), "PATH")
	path, err := g.install(path)
	if err != nil {
		return nil, fmt.Errorf("set up the guard for git: %w", err)
	}
	if path != "" {
		environ = append(environ, "PATH="+path)
	}
	environ, earlier := take(environ, "GIT_CONFIG_COUNT")
	count, _ := strconv.Atoi(earlier)
	include := func(file, gitDir string) {
		environ = append(environ,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=includeIf.gitdir:%s.path", count, literal(gitDir)),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, filepath.Join(g.Dir, file)))
		count++
	}
	// A closing slash stands for every folder below.
	for _, gitDir := range slices.Compact([]string{g.CommonDir + "/modules/", g.CommonDir, g.CheckoutGitDir}) {
		include("checkout", gitDir)
	}
	include("stash", g.CommonDir+"/worktrees/")
	if g.RefusePush {
		include("push", g.CommonDir+"/worktrees/")
	}
	return append(environ, fmt.Sprint("GIT_CONFIG_COUNT=", count)), nil
}

// install writes the guard's files, and gives the search path with the wrapper ahead of the git that it finds.
func (g Guard) install(searchPath string) (string, error) {
	for _, name := range []string{"checkout", "stash", "push"} {
		if err := write(name, filepath.Join(g.Dir, name), 0o600); err != nil {
			return "", err
		}
	}
	for _, dir := range filepath.SplitList(searchPath) {
		if git, err := exec.LookPath(filepath.Join(dir, "git")); err == nil && filepath.IsAbs(git) {
			bin := filepath.Join(g.Dir, fmt.Sprintf("bin-%.8x", sha256.Sum256([]byte(git))))
			return bin + ":" + searchPath, write("git", filepath.Join(bin, "git"), 0o700, "@GUARD@", quote(g.Dir), "@GIT@", quote(git))
		}
	}
	return searchPath, nil
}

// write copies an embedded file with its placeholders filled in, unless it is there already.
func write(name, path string, mode os.FileMode, placeholders ...string) error {
	template, err := embedded.ReadFile("files/" + name)
	if err != nil {
		return err
	}
	content := []byte(strings.NewReplacer(placeholders...).Replace(string(template)))
	if present, _ := os.ReadFile(path); bytes.Equal(present, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A process that is forked meanwhile would hold the file open for writing, and running it would fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return files.Replace(path, content, mode)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// take removes a variable, and gives its value.
func take(environ []string, name string) (rest []string, value string) {
	rest = slices.DeleteFunc(environ, func(entry string) bool {
		after, found := strings.CutPrefix(entry, name+"=")
		if found {
			value = after
		}
		return found
	})
	return rest, value
}

// literal makes a path a pattern that matches itself. A setting's key cannot hold a newline.
func literal(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?").Replace(path)
}
