package gitrepo_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
)

// TestMain doubles as another process that adds a worktree.
func TestMain(m *testing.M) {
	if path := os.Getenv("ADD_WORKTREE"); path != "" {
		workspace, _ := os.Getwd()
		if _, err := gitrepo.AddWorktree(context.Background(), workspace, path, filepath.Base(path)); err != nil {
			panic(err)
		}
		return
	}
	for name, value := range map[string]string{"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1"} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

const initialize = "git init -q; git config user.name Test; git config user.email test@example.com; "

func newRepository(t *testing.T) string {
	t.Parallel()
	dir := filepath.Join(fspath.Real(t.TempDir()), "project")
	sh(t, "/", "mkdir -p "+dir+"/sub; cd "+dir+"; "+initialize+"echo a > a; echo b > sub/b; echo '*.log' > .gitignore; git add .; git commit -qm first")
	return dir
}

func add(t *testing.T, workspace, name string) gitrepo.Worktree {
	t.Helper()
	w, err := gitrepo.AddWorktree(t.Context(), workspace, filepath.Join(gitrepo.Top(workspace), "../trees", name), "skein/"+name)
	if err != nil {
		t.Error(err)
	}
	return w
}

func TestWorktreesAddedAtOnceAllStartFromHead(t *testing.T) {
	dir := newRepository(t)
	head := sh(t, dir, "git checkout -qb feature; echo newer > a; git commit -qam second; touch untracked; git rev-parse HEAD")
	var adding sync.WaitGroup
	for i := range 4 {
		adding.Go(func() {
			if w := add(t, dir, fmt.Sprint(i)); w.Base != head {
				t.Errorf("base = %s", w.Base)
			}
		})
		adding.Go(func() {
			self, _ := os.Executable()
			other := exec.Command(self)
			other.Dir, other.Env = dir, append(os.Environ(), fmt.Sprintf("ADD_WORKTREE=../trees/other%d", i))
			if out, err := other.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	adding.Wait()
	if got := sh(t, dir, "cat ../trees/*/a | grep -c newer; git status --short --branch"); got != "8\n## feature\n?? untracked" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAnUnchangedWorktreeIsRemoved(t *testing.T) {
	dir := newRepository(t)
	for name, work := range map[string]string{
		"clean": "touch build.log", "clean-gone": `rm -rf "$PWD"`, "edited": "echo x > a", "new": "git config status.showUntrackedFiles no; touch new",
		"committed": "git commit -q --allow-empty -m x", "detached": "git checkout -q --detach; git commit -q --allow-empty -m x",
	} {
		w := add(t, dir, name)
		sh(t, w.Path, work)
		removed, err := w.RemoveIfUnchanged(t.Context(), dir)
		listed := strings.Contains(sh(t, dir, "git branch; git worktree list"), "/"+name)
		if want := strings.HasPrefix(name, "clean"); err != nil || removed != want || listed == want || fspath.Exists(w.Path) == want {
			t.Errorf("%s: removed = %v, listed = %v, %v", name, removed, listed, err)
		}
	}
}

func TestAddingAgainKeepsTheWork(t *testing.T) {
	dir := newRepository(t)
	w := add(t, dir+"/sub", "w")
	sh(t, w.Root(dir+"/sub"), "echo work >> b")
	if again := add(t, dir+"/sub", "w"); again != w || sh(t, w.Path, "cat sub/b") != "b\nwork" {
		t.Errorf("got %+v, want %+v", again, w)
	}
	sh(t, dir, "rm -rf ../trees")
	if add(t, dir, "w"); sh(t, w.Path, "cat a") != "a" {
		t.Error("a lost folder was not made again")
	}
}

func TestWorktreeRefusals(t *testing.T) {
	dir := newRepository(t)
	w := add(t, dir, "w")
	for candidate, ok := range map[string]bool{w.Path: true, "../trees/w/sub": true, ".": false, "sub": false, "..": false, "nowhere": false} {
		if _, err := gitrepo.LinkedWorktree(t.Context(), dir, candidate); (err == nil) != ok {
			t.Errorf("LinkedWorktree(%s): %v", candidate, err)
		}
	}
	sh(t, dir, "echo x > a")
	if _, err := gitrepo.AddWorktree(t.Context(), dir, dir+"-x", "x"); err == nil || !strings.Contains(err.Error(), `uncommitted changes`) {
		t.Errorf("with an edited file: %v", err)
	}
	if _, err := gitrepo.AddWorktree(t.Context(), t.TempDir(), dir+"-x", "x"); !errors.Is(err, gitrepo.ErrNotRepository) {
		t.Errorf("outside a repository: %v", err)
	}
}

func TestChanged(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"nothing":           {"echo x > a; touch new", "touch a sub/b x.log; mkdir -p .qwen/workflows; touch .qwen/workflows/w.js", ""},
		"edits":             {"echo x > a", "echo y > a; rm sub/b; touch 'n w'; ln -s a link", "a,link,n w,sub/b"},
		"a revert":          {"echo x > a; touch new", "git checkout -q a; rm new", "a,new"},
		"committing it":     {"echo x > a; touch new", "git add .; git commit -qm x", ""},
		"undoing a commit":  {"echo x > a; git commit -qam x", "git reset -q --soft HEAD~", ""},
		"a commit":          {"", "git mv a c; git commit -qm x", "a,c"},
		"before any commit": {"rm -rf .git; " + initialize, "git add .; git commit -qm x; echo y > a", "a"},
		"many files":        {"for i in $(seq 400); do echo $i > f$i; done", "echo > f77", "f77"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := newRepository(t)
			sh(t, dir, c.before)
			const inventory = "find .git -type f -exec cksum {} + | sort"
			untouched := sh(t, dir, inventory)
			fingerprint, err := gitrepo.Fingerprint(t.Context(), dir)
			if err != nil || sh(t, dir, inventory) != untouched {
				t.Fatalf("the repository was changed, or %v", err)
			}
			sh(t, dir, c.after)
			if got, err := gitrepo.Changed(t.Context(), dir, fingerprint); err != nil || strings.Join(got, ",") != c.want {
				t.Errorf("changed = %q, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestAFingerprintCoversOnlyTheWorkspace(t *testing.T) {
	dir := newRepository(t)
	fingerprint, _ := gitrepo.Fingerprint(t.Context(), dir+"/sub")
	sh(t, dir, "echo x > a; echo x > sub/b; git commit -qam x")
	if got, err := gitrepo.Changed(t.Context(), dir+"/sub", fingerprint); !slices.Equal(got, []string{"b"}) {
		t.Errorf("changed = %q, %v", got, err)
	}
	if fingerprint, err := gitrepo.Fingerprint(t.Context(), t.TempDir()); fingerprint != nil || err != nil {
		t.Errorf("outside a repository: %q, %v", fingerprint, err)
	}
}

func TestARepositoryCannotRunCodeThroughOurCalls(t *testing.T) {
	dir := newRepository(t)
	sh(t, dir, `
		printf '* filter=one\nb filter=two\n' > .gitattributes; git add .; git commit -qm attributes
		printf '#!/bin/sh\necho "$0" >> %s/../ran\n' "$PWD" > .git/trap; chmod +x .git/trap; mkdir -p .git/hooks
		for hook in post-checkout post-index-change reference-transaction; do cp .git/trap .git/hooks/$hook; done
		for key in core.fsmonitor filter.one.clean filter.one.smudge; do git config $key "$PWD/.git/trap"; done
		git config filter.one.required true
		git config -f .git/extra filter.two.smudge "$PWD/.git/trap"; git config 'includeIf.onbranch:skein/*.path' "$PWD/.git/extra"
		touch -t 200101010000 a`)
	fingerprint, err := gitrepo.Fingerprint(t.Context(), dir)
	_, changedErr := gitrepo.Changed(t.Context(), dir, fingerprint)
	removed, removeErr := add(t, dir, "w").RemoveIfUnchanged(t.Context(), dir)
	preview, previewErr := gitrepo.PreviewCommand(t.Context(), dir, []string{"diff"}, false)
	if err := errors.Join(err, changedErr, removeErr, previewErr); err != nil || !removed || preview.Program == "" {
		t.Errorf("removed = %v, preview = %+v, %v", removed, preview, err)
	}
	if ran, err := os.ReadFile(dir + "/../ran"); err == nil {
		t.Errorf("these ran: %s", ran)
	}
	if sh(t, dir, "git status > /dev/null; ls ../ran") == "" {
		t.Error("plain git did not spring the trap")
	}
}
