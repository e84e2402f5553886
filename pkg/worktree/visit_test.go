package worktree_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func isolated(name string) worktree.Request {
	return worktree.Request{Name: name, Label: name, Isolated: true}
}

func TestAWorktreeStartsFromTheCheckoutAsItIs(t *testing.T) {
	p := newProject(t, "echo staged > a; git add a; echo edited > a; rm -r sub; echo new > sub; echo x > x.log; git init -q nested")
	before := p.sh(inventory + "; cksum .git/index")
	out, kept := p.visit(isolated("1"), "cat a sub; ls; git status --short")
	equal(t, "seen", out, "edited\nnew\na\nsub")
	equal(t, "kept", kept, nil)
	equal(t, "the checkout", p.sh(inventory+"; cksum .git/index"), before)
	p.wantNothingLeft()
}

func TestAWorktreeStartsWithoutAnotherAgentsUnfinishedWrite(t *testing.T) {
	p := newProject(t, `git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
		git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib
		mkdir out node_modules; echo out/ > .worktreeinclude
		for dir in sub lib out node_modules; do echo whole > $dir/file; echo half > $dir/.skein-D4UDYLAZER7L; done`)
	seen, _ := p.visit(isolated("1"), "find . -name file -o -name '.skein-*' | sort | xargs")
	equal(t, "seen", seen, "./lib/file ./node_modules/file ./out/file ./sub/file")
}

func TestOnlyAWorktreeWithoutWorkIsRemoved(t *testing.T) {
	p := newProject(t, "git commit -q --allow-empty -m second")
	for name, work := range map[string]string{
		"clean":           "touch a",
		"clean-caches":    "mkdir -p node_modules/x out/target; touch node_modules/x/y out/target/CACHEDIR.TAG out/target/bin out/a.pyc",
		"clean-drafts":    "mkdir out; echo half | tee sub/.skein-D4UDYLAZER7L out/.skein-D4UDYLAZER7L",
		"clean-gone":      `rm -rf "$PWD"`,
		"clean-looked":    "git checkout -q HEAD~",
		"edited":          "echo x > a",
		"new":             "touch new",
		"ignored":         "mkdir out; echo report > out/report.md",
		"committed":       "git commit -q --allow-empty -m x",
		"detached":        "git checkout -q --detach; git commit -q --allow-empty -m x",
		"nested":          "git init -q inner; echo x > inner/f",
		"went-back":       "git checkout -qb mine; echo x > a; git commit -qam x; git checkout -q -",
		"without-dot-git": "rm .git; echo x > a",
	} {
		kept := p.agent(name, work)
		listed := strings.Contains(p.sh("git branch; git worktree list")+"\n", "wf_1-"+name+"\n")
		want := !strings.HasPrefix(name, "clean")
		equal(t, name, []bool{kept != nil, listed, fspath.Exists(p.home + "/worktrees/wf_1/" + name)}, []bool{want, want, want})
	}
}

func TestTheBranchHoldsTheChangesAndNoneOfTheUsers(t *testing.T) {
	for name, work := range map[string]string{
		"uncommitted": "",
		"committed":   "git add -A; git commit -qm mine",
		"own branch":  "git checkout -qb mine; git add new; git commit -qm mine",
	} {
		for _, edits := range []string{"", "echo mine >> a; echo secret > notes"} {
			t.Run(name+" "+edits, func(t *testing.T) {
				p := newProject(t, edits)
				tree := p.agent("1", "echo new > new; echo more >> sub/b; "+work)
				equal(t, "on the branch", p.sh("git diff --name-only main "+tree.Branch), "new\nsub/b")
				if work == "" {
					seen, _ := p.visit(worktree.Request{WorkingDir: tree.Path}, "git diff --name-only HEAD; echo later > later")
					equal(t, "a later agent sees", seen, "new\nsub/b")
					equal(t, "its work", p.sh("git show "+tree.Branch+":later"), "later")
				}
				equal(t, "merged", p.sh("git merge -q "+tree.Branch+"; cat new"), "new")
				equal(t, "kept by rm", must(p.set.Remove(t.Context(), nil)), nil)
				p.wantNothingLeft()
			})
		}
	}
}

func TestTheUsersEditsNeverPassForTheAgents(t *testing.T) {
	for name, rewrite := range map[string]string{
		"amended":    "git commit -qa --amend -m mine",
		"soft reset": "git reset -q --soft main",
		"reset":      "git reset -q main",
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, setLine("15", "users")+"echo secret > notes; git rm -q sub/b")
			tree := p.agent("1", setLine("2", "agents")+rewrite)
			const lines = " | grep -E '^[-+][a-z0-9]'"
			equal(t, "on the branch", p.sh("git diff main "+tree.Branch+lines), "-2\n+agents")
			equal(t, "its history", p.sh("git log --format= --name-only main.."+tree.Branch), "a")
			p.apply(worktree.ApplyOptions{Commit: true})
			equal(t, "committed", p.sh("git show"+lines), "-2\n+agents")
			equal(t, "status", p.sh("git status -s"), " M a\nD  sub/b\n?? notes")
		})
	}
}

func TestABranchThatBuildsOnOneOfTheUsersFilesHoldsNoOther(t *testing.T) {
	p := newProject(t, "echo draft > draft; echo secret > notes; echo mine >> a")
	tree := p.agent("1", "echo more >> draft")
	equal(t, "its history", p.sh("git log --format= --name-only main.."+tree.Branch), "draft")
	equal(t, "the file", p.sh("git show "+tree.Branch+":draft"), "draft\nmore")
}

func TestTheBranchOfAnUnchangedWorktreeHoldsNoneOfTheUsersEdits(t *testing.T) {
	p := newProject(t, "echo secret > notes")
	root, tree, err := p.set.Held().Make(t.Context(), "1", "")
	must(0, err)
	for range 2 {
		seen, _ := p.visit(worktree.Request{WorkingDir: root}, "git branch --show-current; git status -s; cat notes")
		equal(t, "seen", seen, tree.Branch+"\nsecret")
		equal(t, "the branch", p.sh("git rev-parse "+tree.Branch), p.sh("git rev-parse main"))
	}
	must(0, p.set.Held().Release(t.Context()))
	p.wantNothingLeft()
}

func TestAContinuedAgentIsBackOnItsBranch(t *testing.T) {
	p := newProject(t, "")
	again := isolated("1")
	again.Previous = p.agent("1", "echo x > a")
	out, kept := p.visit(again, "git branch --show-current; git commit -qam mine; git log --format=%s")
	equal(t, "seen", out, "skein/wf_1-1\nmine\nfirst")
	equal(t, "the branch", p.sh("git log --format=%s "+kept.Branch), "mine\nfirst")
}

func TestReusedFilesCarryNothingOver(t *testing.T) {
	p := newProject(t, "mkdir -p node_modules/dep; echo 1 > .env; echo .env > .worktreeinclude")
	first, _ := p.visit(isolated("1"), "mkdir out empty; touch .skein-D4UDYLAZER7L out/a.pyc node_modules/installed; ls -i sub/b")
	p.sh("echo edited > a; echo 2 > .env")
	second, _ := p.visit(isolated("2"), "ls -i sub/b; cat a .env; ls . node_modules; git status --short")
	equal(t, "seen", second, first+"\nedited\n2\n.:\na\nnode_modules\nsub\n\nnode_modules:\ndep")
	p.wantNothingLeft()
}

func TestAgentsOfSeveralSetsWorkAtOnce(t *testing.T) {
	p := newProject(t, "echo edited > a")
	other := &project{t: t, dir: p.dir, home: p.home, set: worktree.NewSet(p.home, p.dir, "wf_2")}
	var agents sync.WaitGroup
	for i := range 12 {
		agents.Go(func() {
			out, kept := []*project{p, other}[i%2].visit(isolated(fmt.Sprint(i)), "cat a")
			equal(t, "seen", []any{out, kept == nil}, []any{"edited", true})
		})
	}
	agents.Wait()
	other.set.Close(t.Context())
	p.wantNothingLeft()
}

func TestAnotherOwnersAgentGivesASetNoWorktree(t *testing.T) {
	p := newProject(t, "")
	p.agent("1", "touch new")
	equal(t, "have worktrees", []bool{p.set.HasWorktrees(), worktree.NewSet(p.home, p.dir, "wf_2").HasWorktrees()}, []bool{true, false})
}

func TestInstalledPackagesLeadToTheWorktreesOwnCode(t *testing.T) {
	p := newProject(t, `
		mkdir -p node_modules/dep node_modules/@org node_modules/.bin node_modules/.cache env/bin env/lib/python3.12/site-packages/six
		echo dep > node_modules/dep/index.js; ln -s ../../sub node_modules/@org/sub; ln -s ../dep/index.js node_modules/.bin/dep
		echo '*' > env/.gitignore; touch env/pyvenv.cfg; echo "#!$PWD/env/bin/python" > env/bin/pytest
		printf %s "$PWD" > env/lib/python3.12/site-packages/project.pth`)
	before := p.sh(inventory)
	out, kept := p.visit(isolated("1"), `echo mine > sub/b; cat node_modules/.bin/dep node_modules/@org/sub/b env/bin/pytest
		rm -rf node_modules/dep; mkdir node_modules/.cache node_modules/other; git status --short; cat env/lib/*/site-packages/project.pth`)
	equal(t, "seen", out, "dep\nmine\n#!"+kept.Path+"/env/bin/python\n M sub/b\n"+kept.Path)
	equal(t, "the checkout", p.sh(inventory), before)
	layout, _ := worktree.Describe(p.home, kept.Path+"/sub")
	equal(t, "layout", layout, worktree.Layout{
		Top: kept.Path, GitDir: p.dir + "/.git/worktrees/1", CommonDir: p.dir + "/.git",
		Packages: []string{p.dir + "/env", p.dir + "/node_modules"},
	})
	_, ours := worktree.Describe(p.home, p.dir)
	equal(t, "the checkout is Skein's", ours, false)
}

func TestWorktreeincludeCopiesIgnoredFiles(t *testing.T) {
	p := newProject(t, `mkdir -p out/gen node_modules/dep
		echo 1 | tee .env sub/.env out/gen/code out/other x.log node_modules/dep/.env node_modules/dep/x
		printf '\357\273\277.env\r\n# generated\r\nout/gen/\r\n' > .worktreeinclude`)
	out, kept := p.visit(isolated("1"), "find . -type f | sort | xargs")
	equal(t, "files", out, "./.env ./.git ./.gitignore ./.worktreeinclude ./a ./out/gen/code ./sub/.env ./sub/b")
	equal(t, "kept", kept, nil)
	p.agent("2", "echo 2 > .env; rm sub/.env")
	p.apply(worktree.ApplyOptions{})
	equal(t, "applied", p.sh("cat .env; ls -A sub"), "2\nb")
}

func TestSubmodulesArePresentAndTheirEditsApplied(t *testing.T) {
	p := newProject(t, `git init -q ../lib; (cd ../lib; echo one | tee f g; echo '*.tmp' > .gitignore; git add .; git commit -qm lib)
		git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib; echo edited > lib/g`)
	out, kept := p.visit(isolated("reader"), "cd lib; cat f g; git log --format=%s; git status --short")
	equal(t, "seen", out, "one\nedited\nlib\n M g")
	equal(t, "kept", kept, nil)

	p.agent("left", "cd lib; echo two > f; echo new > h; git add .; git commit -qm x; cd ..; echo x > a; git commit -qam x")
	p.agent("right", "echo three > lib/f")
	equal(t, "conflict", p.apply(worktree.ApplyOptions{}).Conflicts[0].Labels, []string{"left", "right"})
	p.apply(worktree.ApplyOptions{Commit: true}, "left")
	equal(t, "applied", p.sh("cat lib/f lib/g lib/h; git show --format= --name-only"), "two\nedited\nnew\na")
}

func TestTheRepositorysOwnGitLFSWorks(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
	p := newProject(t, `git lfs install --local; git lfs track '*.bin'
		echo large > x.bin; echo absent > y.bin; git add .; git commit -qm lfs
		git show HEAD:y.bin > y.bin; rm $(grep -rl absent .git/lfs/objects)`)
	out, _ := p.visit(isolated("1"), "cat x.bin; head -c 8 y.bin; echo larger > x.bin")
	equal(t, "seen", out, "large\nversion ")
	p.apply(worktree.ApplyOptions{Commit: true})
	equal(t, "applied", p.sh("cat x.bin; git show HEAD:x.bin | head -c 7; git status --short x.bin"), "larger\nversion")
	p.wantNothingLeft()
}

func TestSafeDirectoryFromTheEnvironmentIsKept(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only root can give a repository to another user")
	}
	p := makeProject(t, "chown -R 12345 .")
	if _, err := p.set.Enter(t.Context(), isolated("1")); err == nil {
		t.Fatal("git took another user's repository without the setting")
	}
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "safe.directory")
	t.Setenv("GIT_CONFIG_VALUE_0", "*")
	out, _ := p.visit(isolated("1"), "cat sub/b")
	equal(t, "seen", out, "b")
}

func TestAWorkingFolderMustBeInALinkedWorktree(t *testing.T) {
	p := newProject(t, "git worktree add -q ../mine; git init -q ../other")
	for dir, want := range map[string]bool{"../mine": true, "../mine/sub": true, ".": false, "sub": false, "..": false,
		"../other": false, "no": false} {
		_, err := p.set.Enter(t.Context(), worktree.Request{WorkingDir: dir})
		equal(t, dir, err == nil, want)
	}
	if _, err := worktree.NewSet(p.home, t.TempDir(), "wf_2").Enter(t.Context(), isolated("1")); !errors.Is(err, gitrepo.ErrNotRepository) {
		t.Errorf("outside a repository: %v", err)
	}
}

func TestAWorkspaceMayBeASubfolderAndHoldTheHome(t *testing.T) {
	p := newProject(t, "mkdir state; echo secret > state/skein.db")
	p.set = worktree.NewSet(p.dir+"/state", p.dir+"/sub", "wf_1")
	out, _ := p.visit(isolated("1"), "ls . ..; echo x > b")
	equal(t, "seen", out, ".:\nb\n\n..:\na\nsub")
	p.apply(worktree.ApplyOptions{})
	equal(t, "applied", p.sh("cat sub/b"), "x")
}

func TestADeletedWorktreeIsRestoredOrItsAgentRunsAgain(t *testing.T) {
	const eraseCommits = `git worktree prune; git for-each-ref --format='delete %(refname)' | grep -v main | git update-ref --stdin
		git gc -q --prune=now`
	for name, c := range map[string]struct {
		work, then string
		holds      bool
	}{
		"folder":       {"echo x > new", "", true},
		"and branch":   {"echo x > new", "git worktree prune; git branch -qD skein/wf_1-1; git gc -q --prune=now", true},
		"and commits":  {"echo x > new", eraseCommits, false},
		"ignored work": {"echo x > new; echo x > x.log", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "echo edited > a")
			tree := p.agent("1", c.work)
			p.sh("rm -rf ../home/worktrees/wf_1; " + c.then)
			equal(t, "holds", must(p.set.Intact(t.Context(), tree)), c.holds)
			if c.holds {
				equal(t, "restored", p.set.Restore(t.Context(), tree), nil)
			} else {
				if _, err := p.set.Enter(t.Context(), worktree.Request{WorkingDir: tree.Path}); err == nil {
					t.Error("another agent was let into what is left")
				}
				equal(t, "state", p.states()["1"], worktree.Lost)
				again := isolated("1")
				again.Previous = tree
				_, tree = p.visit(again, c.work)
			}
			equal(t, "files", sh(t, tree.Path, "cat a; git diff --name-only HEAD; git show "+tree.Branch+":new"), "edited\nnew\nx")
		})
	}
}

func TestAppliedAndDiscardedChangesStaySo(t *testing.T) {
	p := newProject(t, "")
	trees := []*runnerv1.Worktree{p.agent("1", "touch one"), p.agent("2", "touch two")}
	must(p.review().Discard(t.Context(), []string{"2"}))
	p.apply(worktree.ApplyOptions{})
	for _, tree := range trees {
		equal(t, "holds", must(p.set.Intact(t.Context(), tree)), true)
		equal(t, "restored", p.set.Restore(t.Context(), tree), nil)
	}
	p.wantNothingLeft()

	// A reviewer that runs later gets the files back for as long as the run lasts.
	out, _ := p.visit(worktree.Request{WorkingDir: trees[0].Path}, "ls one")
	equal(t, "seen", out, "one")
	equal(t, "released", p.set.Held().Release(t.Context()), nil)
	equal(t, "state", p.states()["1"], worktree.Applied)
	p.wantNothingLeft()
}

func TestAnInterruptedAgentLeavesNoCleanWorktree(t *testing.T) {
	p := newProject(t, "")
	ctx, cancel := context.WithCancel(t.Context())
	visit := must(p.set.Enter(ctx, isolated("1")))
	cancel()
	if _, err := p.set.Enter(ctx, isolated("2")); !errors.Is(err, context.Canceled) {
		t.Errorf("entered after the interrupt: %v", err)
	}
	// On a busy machine Leave may run out of time. The worktree is then listed, and an apply clears it.
	if kept := must(visit.Leave(ctx)); kept != nil {
		p.apply(worktree.ApplyOptions{})
	}
	p.wantNothingLeft()
}

func TestAWorktreeOfTheFirstReleaseIsTakenUp(t *testing.T) {
	p := newProject(t, "git worktree add -qb skein/wf_1-7 ../home/worktrees/wf_1/7; echo x > ../home/worktrees/wf_1/7/new")
	tree := &runnerv1.Worktree{Path: p.home + "/worktrees/wf_1/7", Branch: "skein/wf_1-7", BaseCommit: p.sh("git rev-parse HEAD")}
	must(p.review(worktree.Call{Label: "old", Tree: tree, State: worktree.Ready}).Apply(t.Context(), []string{"old"},
		worktree.ApplyOptions{}))
	equal(t, "applied", p.sh("cat new"), "x")
	p.wantNothingLeft()
}

func TestARepositoryCannotRunCodeThroughAWorktree(t *testing.T) {
	p := newProject(t, `
		printf 'b filter=one\nc filter=two\na merge=mine diff=mine\n' > .gitattributes; touch c; git add .; git commit -qm attributes
		printf '#!/bin/sh\necho "$0" >> %s/../ran\n' "$PWD" > .git/trap; chmod +x .git/trap; mkdir -p .git/hooks
		for hook in post-checkout post-index-change reference-transaction pre-commit; do cp .git/trap .git/hooks/$hook; done
		for key in core.fsmonitor filter.one.clean filter.one.smudge merge.mine.driver diff.mine.textconv diff.external; do
			git config $key "$PWD/.git/trap"
		done
		git config -f .git/extra filter.two.clean "$PWD/.git/trap"; git config 'includeIf.onbranch:skein/*.path' "$PWD/.git/extra"`)
	p.agent("1", "echo top | cat - a > t; mv t a; touch -t 200101010000 c sub/b")
	p.agent("2", "echo end >> a")
	must(p.review().Changes(t.Context(), nil, true))
	p.apply(worktree.ApplyOptions{Commit: true, NoVerify: true})
	equal(t, "merged", p.sh("head -1 a; tail -1 a"), "top\nend")
	p.agent("3", "echo x > sub/b")
	if _, err := p.review().Apply(t.Context(), nil, worktree.ApplyOptions{}); err == nil || !strings.Contains(err.Error(), `filter "one"`) {
		t.Errorf("a file that needs the filter: %v", err)
	}
	equal(t, "something ran", fspath.Exists(p.dir+"/../ran"), false)
	p.sh("git status > /dev/null; ls ../ran") // plain git springs the trap
}

func TestTheFolderOfWorktreesMayBeALink(t *testing.T) {
	p := newProject(t, "mkdir ../home ../disk; ln -s ../disk ../home/worktrees")
	tree := p.agent("1", "echo x > new")
	_, ours := worktree.Describe(p.home, tree.Path)
	equal(t, "known as Skein's", ours, true)
	p.apply(worktree.ApplyOptions{})
	equal(t, "applied", p.sh("cat new"), "x")
	p.wantNothingLeft()
}
