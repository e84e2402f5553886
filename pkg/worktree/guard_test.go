package worktree_test

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/pkg/worktree"
)

// guarded runs a script as an allowed command in root would be run.
func (p *project) guarded(root, script string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	environ := append(os.Environ(), "CHECKOUT="+p.dir, "REAL_GIT="+must(exec.LookPath("git")),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=users.own", "GIT_CONFIG_VALUE_0=kept")
	cmd.Dir, cmd.Env = root, must(worktree.GuardGit(p.home, root, environ))
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

const stashAndRemote = `echo stashed > a; git stash -q; echo edited > a; git init -q --bare ../remote
	git remote add origin "$PWD/../remote"
	git config alias.unstash 'stash pop'; git config alias.wipe '!git stash clear'`

func TestGitRefusesAScriptThatReachesForTheUsersWork(t *testing.T) {
	for name, place := range map[string]string{
		"a checkout":        "",
		"an odd path":       "; cd ..; mv project 'a [b]*'; ln -s 'a [b]*' project",
		"a linked worktree": "; cd ..; mv project main; git -C main worktree add -q ../project; echo edited > project/a",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, stashAndRemote+place)
			visit := must(p.set.Enter(t.Context(), isolated("1")))
			defer visit.Abandon()
			const state = inventory + "; git stash list; git rev-parse HEAD; git ls-remote origin"
			p.sh(`git remote set-url origin "$(dirname "$PWD")/remote"`)
			before := p.sh(state)
			for _, script := range []string{
				"git stash pop", "git stash drop", "git stash clear", "echo x > new; git stash -u", "git unstash", "git wipe",
				"$REAL_GIT stash pop", "git -C sub stash pop", "git -c stash.showStat=true stash pop",
				"git -C $CHECKOUT stash", "cd $CHECKOUT/sub; git reset --hard", "cd $CHECKOUT; $REAL_GIT checkout .",
				"git -C $CHECKOUT commit -am x", "git -C $CHECKOUT clean -fd",
				"git --git-dir $CHECKOUT/.git --work-tree $CHECKOUT restore .",
				"git push origin HEAD", "$REAL_GIT push --no-verify --all origin",
			} {
				if out, err := p.guarded(visit.Root, script); err == nil || !strings.Contains(out, "Skein refuses") {
					t.Errorf("%s: %v\n%s", script, err, out)
				}
			}
			equal(t, "the user's work", p.sh(state), before)
		})
	}
}

func TestTheGuardLeavesOtherUsesOfGitAlone(t *testing.T) {
	p := newProject(t, stashAndRemote+"; git checkout -q a")
	visit := must(p.set.Enter(t.Context(), isolated("1")))
	defer visit.Abandon()
	for _, c := range [][2]string{
		{"git config users.own", "kept"},
		{"git stash list | wc -l; git -C $CHECKOUT log --format=%s; git -C $CHECKOUT status -s", "1\nfirst"},
		{"git checkout -qb side; echo 1 > a; git commit -qam a; git checkout -q -; echo 2 > sub/b; git commit -qam b", ""},
		{"git merge -q side -m merge; cat a", "1"},
		{"git push -q origin HEAD:refs/heads/pushed; git ls-remote origin | wc -l", "1"},
		{"git init -q out/own; cd out/own; echo 1 > f; git add f; git commit -qm f; " +
			"echo 2 > f; git stash -q; git stash pop -q; cat f", "2"},
		// A project's tests may put a link to git, or a script around it, on a PATH of their own.
		{`mkdir out/bin; ln -s "$(command -v git)" out/bin; PATH=$PWD/out/bin; git config users.own`, "kept"},
		{`printf '#!/bin/sh\nexec %s "$@"' "$(command -v git)" > out/git; chmod +x out/git; PATH=$PWD/out; git config users.own`, "kept"},
	} {
		out, err := p.guarded(visit.Root, c[0])
		equal(t, c[0], []any{out, err == nil}, []any{c[1], true})
	}
	equal(t, "the checkout's environment", must(worktree.GuardGit(p.home, p.dir, []string{"A=1"})), []string{"A=1"})
}

// stashingHook is set up as husky does it, and keeps a backup as lint-staged does. It fails if another runs meanwhile.
const stashingHook = `mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_
cat > .husky/_/pre-commit <<'END'
#!/bin/sh -e
mkdir "$CHECKOUT/../running"
git stash store -m backup "$(git stash create)"
echo formatted >> sub/b; git add sub/b
git stash drop -q 0
rmdir "$CHECKOUT/../running"
END
chmod +x .husky/_/pre-commit
`

func TestAnAgentsCommitRunsHooksThatUseTheStash(t *testing.T) {
	p := newProject(t, stashingHook+stashAndRemote)
	before := p.sh("git stash list")
	var agents sync.WaitGroup
	for _, name := range []string{"1", "2", "3", "4"} {
		visit := must(p.set.Enter(t.Context(), isolated(name)))
		defer visit.Abandon()
		agents.Go(func() {
			out, err := p.guarded(visit.Root, "echo x > sub/b; git commit -qam mine; git show HEAD:sub/b; git status -s")
			equal(t, "the commit", []any{out, err == nil}, []any{"x\nformatted", true})
		})
	}
	agents.Wait()
	equal(t, "the user's stash", p.sh("git stash list"), before)
}
