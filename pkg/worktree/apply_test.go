package worktree_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/worktree"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

// setLine is a script that replaces a line of the file a, which holds 1 to 20.
func setLine(n, text string) string { return "sed 's/^" + n + "$/" + text + "/' a > t; mv t a; " }

func TestChangesDescribeEachKindOfFile(t *testing.T) {
	p := newProject(t, "echo run > run; echo x > link; echo gone > gone")
	p.agent("1", `mv a moved; echo more >> sub/b; chmod +x run; printf '\0' > bin; rm gone; ln -sf run link; echo note > x.log`)
	files := must(p.review().Changes(t.Context(), nil, true))[0].Files
	for _, file := range files {
		if header, _, _ := strings.Cut(file.Patch, "\n"); !strings.HasSuffix(header, " b/"+file.Path) {
			t.Errorf("%s has the patch %q", file.Path, file.Patch)
		}
		file.Patch = ""
	}
	const added, modified = changesv1.FileStatus_FILE_STATUS_ADDED, changesv1.FileStatus_FILE_STATUS_MODIFIED
	equal(t, "files", files, []*changesv1.FileChange{
		{Path: "bin", Status: added, Binary: true},
		{Path: "gone", Status: changesv1.FileStatus_FILE_STATUS_DELETED, Deletions: 1},
		{Path: "link", Status: modified, Additions: 1, Deletions: 1, OldMode: "100644", NewMode: "120000"},
		{Path: "moved", Status: changesv1.FileStatus_FILE_STATUS_RENAMED, OldPath: "a"},
		{Path: "run", Status: modified, OldMode: "100644", NewMode: "100755"},
		{Path: "sub/b", Status: modified, Additions: 1},
		{Path: "x.log", Status: added, Additions: 1, Ignored: true},
	})
	if _, err := p.review().Changes(t.Context(), []string{"2"}, false); !errors.Is(err, worktree.ErrNoSuchChange) {
		t.Errorf("an unknown name: %v", err)
	}
}

func TestApplyGivesWhatDoingTheWorkInTheCheckoutWould(t *testing.T) {
	for name, work := range map[string][]string{
		"one file":       {setLine("2", "two"), setLine("19", "nineteen")},
		"edit, rename":   {setLine("2", "two"), "mv a moved"},
		"modes, binary":  {"chmod +x a", `printf '\0\1' > bin; ln -s a link`},
		"file to folder": {"rm -r sub; echo x > sub", "rm .gitignore; mkdir .gitignore; touch .gitignore/x"},
		"odd names":      {`touch 'a b' -- -x "$(printf 'l\nf')" ':(glob)*' é`},
		"ignored":        {"mkdir out; echo report > out/report.md"},
		"nested":         {"git init -q inner; echo x > inner/f"},
	} {
		t.Run(name, func(t *testing.T) {
			const files = `find . -name .git -prune -o \( -type f -exec cksum {} + -perm -100 -print \) -o -print | sort`
			p, model := newProject(t, ""), makeProject(t, "")
			for i, script := range work {
				p.agent(string(rune('a'+i)), script)
				model.sh(script)
			}
			p.sh(setLine("10", "mine"))
			model.sh("for f in a moved; do [ ! -f $f ] || { sed 's/^10$/mine/' $f > t; cat t > $f; rm t; }; done")
			equal(t, "applied", len(p.apply(worktree.ApplyOptions{}).Applied), len(work))
			equal(t, "files", p.sh(files), model.sh(files))
			p.wantNothingLeft()
		})
	}
}

func TestAConflictChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		left, right, user string
		want              *changesv1.Conflict
	}{
		"two agents": {setLine("2", "l"), setLine("2", "r"), "", &changesv1.Conflict{Path: "a", Labels: []string{"left", "right"}}},
		"the user": {setLine("2", "l"), "touch x", setLine("2", "u"),
			&changesv1.Conflict{Path: "a", Labels: []string{"left"}, Checkout: true}},
		"a file, a folder": {"touch x", "mkdir x; touch x/y", "", &changesv1.Conflict{Path: "x", Labels: []string{"left", "right"}}},
		"an ignored file": {"echo l > x.log; git add -f x.log", "touch x", "echo u > x.log",
			&changesv1.Conflict{Path: "x.log", Labels: []string{"left"}, Checkout: true}},
		"an ignored link": {"mkdir x.log; touch x.log/y; git add -f x.log", "touch x", "ln -s .. x.log",
			&changesv1.Conflict{Path: "x.log/y", Labels: []string{"left"}, Checkout: true}},
		"an edit git skips": {"echo l > a", "touch x", "git update-index --skip-worktree a; echo u > a",
			&changesv1.Conflict{Path: "a", Labels: []string{"left"}, Checkout: true}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "")
			p.agent("left", c.left)
			p.agent("right", c.right)
			p.sh(c.user)
			before := p.sh(inventory)
			equal(t, "outcome", p.apply(worktree.ApplyOptions{Commit: true}),
				&changesv1.ApplyOutcome{Conflicts: []*changesv1.Conflict{c.want}})
			equal(t, "the checkout", p.sh(inventory), before)
			equal(t, "states", p.states(), map[string]changesv1.ChangeState{"left": worktree.Ready, "right": worktree.Ready})
		})
	}
}

func TestAnAgentThatStartsOverFromMainUndoesNoEditOfTheUsers(t *testing.T) {
	p := newProject(t, "echo mine > a; echo notes > notes; git branch earlier")
	p.agent("1", "git checkout -q earlier; git checkout -qb fix main; echo x > new; git add new; git commit -qm fix")
	p.apply(worktree.ApplyOptions{})
	equal(t, "files", p.sh("cat a notes new"), "mine\nnotes\nx")
	p.wantNothingLeft("earlier")
}

func TestAnIgnoredFileWhosePlaceIsTakenIsSetAside(t *testing.T) {
	p := newProject(t, "echo mine > build.log")
	p.agent("1", "echo one | tee build.log other.log")
	p.agent("2", "echo two > other.log")
	folders := p.apply(worktree.ApplyOptions{}).SetAside
	equal(t, "files", p.sh("cat build.log other.log "+folders[0]+"/build.log "+folders[1]+"/other.log"), "mine\none\none\ntwo")
}

func TestAWriteThatAKillCutOffDoesNotKeepAFolderFromBecomingAFile(t *testing.T) {
	p := newProject(t, "echo half > sub/.skein-D4UDYLAZER7L")
	p.agent("1", "rm -r sub; echo file > sub")
	equal(t, "conflicts", len(p.apply(worktree.ApplyOptions{}).Conflicts), 0)
	equal(t, "applied", p.sh("cat sub"), "file")
}

func TestACommitLeavesTheUsersEditsAsTheyWere(t *testing.T) {
	for _, branch := range []string{"", "feature"} {
		t.Run("branch "+branch, func(t *testing.T) {
			p := newProject(t, setLine("10", "staged")+"git add a; "+setLine("15", "unstaged")+"touch notes; chmod 600 a")
			p.agent("1", setLine("2", "two")+"git commit -qam own; touch new x.log")
			p.agent("2", "rm sub/b")
			outcome := p.apply(worktree.ApplyOptions{Commit: branch == "", Branch: branch, Message: "Migrate"})
			equal(t, "commit", p.sh("git log --format='%s by %an'; git rev-parse HEAD"), "Migrate by Test\nfirst by Test\n"+outcome.Commit)
			equal(t, "status", p.sh("git show --format= --name-only; git status -s; ls -l a | cut -c1-10"),
				"a\nnew\nsub/b\nMM a\n?? notes\n-rw-------")
			equal(t, "lines", p.sh("(git show; git diff --cached; git diff) | grep '^+[a-z]'"), "+two\n+staged\n+unstaged")
			if branch != "" {
				equal(t, "branches", p.sh("git branch --show-current; git log --format=%s main"), "feature\nfirst")
			}
			p.wantNothingLeft(strings.Fields(branch)...)
		})
	}
}

func TestACommitThatCannotBeMadeChangesNothing(t *testing.T) {
	p := newProject(t, "git branch taken; git branch topic/x; echo notes > notes")
	p.agent("1", "echo more >> notes")
	p.agent("2", "rm -r sub; mkdir -p deep/er; touch deep/er/new; echo x > a")
	before := p.sh(inventory)
	for _, c := range []struct{ name, branch, want string }{
		{"1", "", "build on uncommitted edits"}, {"2", "taken", "already exists"}, {"2", "a..b", "not a valid name"},
		{"2", "topic", "refs/heads/topic/x"}, // this one fails after the files are written
	} {
		_, err := p.review().Apply(t.Context(), []string{c.name}, worktree.ApplyOptions{Commit: true, Branch: c.branch})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
		equal(t, "the checkout", p.sh(inventory), before)
	}
}

func TestATestRunsOnTheCombinedResult(t *testing.T) {
	p := newProject(t, "mkdir -p node_modules/dep; echo dep > node_modules/dep/x")
	p.agent("1", "echo one > one")
	p.agent("2", "echo two > two.log")
	p.sh("echo mine > a")
	before := p.sh(inventory)
	for _, code := range []int32{1, 0} {
		equal(t, "the checkout", p.sh(inventory), before)
		outcome := p.apply(worktree.ApplyOptions{Test: func(_ context.Context, root string) (*changesv1.TestResult, error) {
			return &changesv1.TestResult{ExitCode: code, Output: sh(t, root, "cat one two.log a node_modules/dep/x; touch litter")}, nil
		}})
		equal(t, "seen", outcome.Test.Output, "one\ntwo\nmine\ndep")
		equal(t, "applied", len(outcome.Applied), 2-2*int(code))
	}
	equal(t, "status", p.sh("git status -s"), " M a\n?? one")
	p.wantNothingLeft()
}

func TestAnEditOfAWorktreeDuringTheTestIsKept(t *testing.T) {
	p := newProject(t, "")
	tree := p.agent("1", "echo one > one")
	p.apply(worktree.ApplyOptions{Test: func(context.Context, string) (*changesv1.TestResult, error) {
		sh(t, tree.Path, "echo two > two")
		return &changesv1.TestResult{}, nil
	}})
	equal(t, "applied", p.sh("git status -s"), "?? one")
	p.apply(worktree.ApplyOptions{})
	equal(t, "applied next", p.sh("git status -s"), "?? one\n?? two")
	p.wantNothingLeft()
}

func TestOnlyReadyChangesAreAppliedUnnamed(t *testing.T) {
	p := newProject(t, "")
	review := p.review(
		worktree.Call{Tree: p.agent("1", "touch ready"), State: worktree.Ready},
		worktree.Call{Tree: p.agent("2", "touch half"), Label: "half", State: worktree.Unfinished},
	)
	review.Unclaimed = worktree.Superseded
	p.agent("3", "touch ready")
	p.agent("4", "touch old")
	working := must(p.set.Enter(t.Context(), isolated("5")))
	sh(t, working.Root, "touch busy")

	skipped := map[string]changesv1.ChangeState{}
	for _, change := range must(review.Apply(t.Context(), nil, worktree.ApplyOptions{})).Skipped {
		skipped[change.Name] = change.State
	}
	equal(t, "skipped", skipped,
		map[string]changesv1.ChangeState{"2": worktree.Unfinished, "4": worktree.Superseded, "5": worktree.Working})
	if _, err := review.Discard(t.Context(), nil); err == nil {
		t.Error("a worktree in use was discarded")
	}
	must(working.Leave(t.Context()))
	must(review.Apply(t.Context(), []string{"half"}, worktree.ApplyOptions{}))
	equal(t, "status", p.sh("git status -s"), "?? half\n?? ready")
	equal(t, "kept by rm", len(must(p.set.Remove(t.Context(), nil))), 2)
	equal(t, "refs", p.sh("git for-each-ref --format='%(refname:short)'"), "main\nskein/wf_1-4\nskein/wf_1-5")
}

func TestAResolutionStandsInForItsParts(t *testing.T) {
	p := newProject(t, "")
	p.agent("left", setLine("2", "l")+"touch left.log")
	p.agent("right", setLine("2", "r")+"touch right")
	name := p.apply(worktree.ApplyOptions{Resolve: true}).Resolution.Name
	if _, err := p.review().Apply(t.Context(), []string{name}, worktree.ApplyOptions{}); err == nil {
		t.Error("conflict markers were applied")
	}
	resolver := &project{t: t, set: worktree.NewSet(p.home, p.dir, "wf_2")}
	resolver.visit(worktree.Request{WorkingDir: p.home + "/worktrees/wf_1/" + name}, "grep -v '^[<=>]' a > t; mv t a")
	resolver.set.Close(t.Context())
	equal(t, "states", p.states(),
		map[string]changesv1.ChangeState{"left": worktree.Superseded, "right": worktree.Superseded, name: worktree.Ready})
	p.apply(worktree.ApplyOptions{})
	equal(t, "files", p.sh("head -4 a; ls left.log right"), "1\nl\nr\n3\nleft.log\nright")
	p.wantNothingLeft()
}

func TestAScriptsWorktreeOutlivesItsApply(t *testing.T) {
	p := newProject(t, "")
	root, _, err := p.set.Held().Make(t.Context(), "1", "")
	equal(t, "held", err, nil)
	var asked [][]string
	options := worktree.ApplyOptions{Approve: func(_ context.Context, paths []string) error {
		asked = append(asked, paths)
		return nil
	}}
	for _, work := range []string{setLine("2", "two") + "touch x.log", setLine("two", "again")} {
		p.visit(worktree.Request{WorkingDir: root}, work)
		equal(t, "first file", must(p.set.Held().Changes(t.Context(), root))[0].Path, "a")
		must(p.set.Held().Apply(t.Context(), root, options))
		equal(t, "left to apply", must(p.set.Held().Changes(t.Context(), root)), nil)
	}
	equal(t, "asked", asked, [][]string{{p.dir + "/a", p.dir + "/x.log"}, {p.dir + "/a"}})
	equal(t, "applied", p.sh("sed -n 2p a"), "again")
	equal(t, "released", p.set.Held().Release(t.Context()), nil)
	p.wantNothingLeft()
}

func TestOtherKindsOfCheckout(t *testing.T) {
	for name, c := range map[string]struct{ setup, workspace, seen string }{
		"sparse":      {"git sparse-checkout set other", "project", "a"},
		"linked":      {"git worktree add -q ../linked", "linked", "a sub"},
		"detached":    {"git checkout -q --detach", "project", "a sub"},
		"split index": {"git config core.splitIndex true; git update-index --split-index", "project", "a sub"},
		"CRLF":        {"git config core.autocrlf true; rm a; git checkout -q a", "project", "a sub"},
		"SHA-256":     {"rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first", "project", "a sub"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.setup)
			p.dir = filepath.Join(p.dir, "..", c.workspace)
			p.set = worktree.NewSet(p.home, p.dir, "wf_1")
			p.sh("echo mine > .gitignore")
			p.agent("reader", "git status")
			seen, _ := p.visit(isolated("writer"), "ls | xargs; sed 's/^20/twenty/' a > t; mv t a")
			equal(t, "seen", seen, c.seen)
			want := p.sh("sed 's/^20/twenty/' a")
			p.apply(worktree.ApplyOptions{Commit: true})
			equal(t, "file", p.sh("cat a"), want)
			equal(t, "commit", p.sh("git show --format= --numstat; git status -s"), "1\t1\ta\n M .gitignore")
			p.set.Close(t.Context())
		})
	}
}
