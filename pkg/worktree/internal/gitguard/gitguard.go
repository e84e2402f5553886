// Package gitguard has git itself refuse what would reach the user's work from a worktree, whichever script calls it.
//
// No hook can stop `git stash pop`, and `--no-verify` skips pre-push. But git stops at a setting whose value it cannot
// read, and prints the value. So a command's environment includes such settings, for the user's repository alone.
// This stops accidents: a program that drops its environment gets past it.
package gitguard

import (
	"bytes"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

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
	if err := g.install(); err != nil {
		return nil, fmt.Errorf("set up the guard for git: %w", err)
	}
	environ, path := take(slices.Clone(environ), "PATH")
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
	// With nothing after the colon, the PATH would have the working folder in it.
	return append(environ, fmt.Sprint("GIT_CONFIG_COUNT=", count), strings.TrimSuffix("PATH="+g.Dir+":"+path, ":")), nil
}

// install writes the files that are missing, or are another release's.
func (g Guard) install() error {
	for name, mode := range map[string]os.FileMode{"git": 0o700, "checkout": 0o600, "stash": 0o600, "push": 0o600} {
		content, err := embedded.ReadFile("files/" + name)
		if err != nil {
			return err
		}
		path := filepath.Join(g.Dir, name)
		if present, _ := os.ReadFile(path); bytes.Equal(present, content) {
			continue
		}
		if err := os.MkdirAll(g.Dir, 0o700); err != nil {
			return err
		}
		if err := files.Replace(path, content, mode); err != nil {
			return err
		}
	}
	return nil
}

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
