package worktree_test

import (
	"testing"

	"github.com/skein/skein/pkg/worktree"
)

var usersEdits = setLine("15", "users") + "echo secret > notes; git rm -q sub/b"

// added gives the lines that the commits of a range add or remove, and their subjects.
func (p *project) added(commits string) string {
	return p.sh("git log -p --reverse --format='+%s:' " + commits + " | grep -E '^[-+][a-z0-9]' | xargs")
}

func TestAnAgentsOwnBranchHoldsNoneOfTheUsersEdits(t *testing.T) {
	one, two := setLine("2", "x")+"git commit -qam one; ", "echo y > new; git add new; git commit -qm two; "
	const both = "+one: -2 +x +two: +y"
	for name, c := range map[string]struct{ work, want string }{
		"checked out":    {"git checkout -qb mine; " + one + two, both},
		"left":           {"git checkout -qb mine; " + one + two + "git checkout -q -", both},
		"never on it":    {one + two + "git branch mine", both},
		"with no commit": {"git branch mine", ""},
		"amended":        {"git checkout -qb mine; " + setLine("2", "x") + "git commit -qa --amend -m one; " + two, both},
		"swept in later": {"git checkout -qb mine; git reset -q main; " + two + setLine("2", "x") + "git add -A; git commit -qm one",
			"+two: +y +one: -2 +x"},
		"merged": {"git checkout -qb side; " + one + "git checkout -qb mine HEAD~; " + two + "git merge -q side -m merge",
			"+two: +y +one: -2 +x +merge:"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, usersEdits)
			p.agent("1", c.work)
			equal(t, "its commits", p.added("--topo-order main..mine"), c.want)
			equal(t, "its files", p.sh("git ls-tree -r --name-only mine | grep -v new | xargs; git show mine:a | grep -c users || :"),
				".gitignore a sub/b\n0")
			equal(t, "any branch's", p.sh("git log --branches --oneline -- notes"), "")
			p.apply(worktree.ApplyOptions{Commit: true})
			equal(t, "status", p.sh("git status -s"), " M a\nD  sub/b\n?? notes")
		})
	}
}

func TestAnAgentGoesOnOnItsOwnBranch(t *testing.T) {
	p := newProject(t, usersEdits)
	again := isolated("1")
	again.Previous = p.agent("1", "git checkout -qb mine; echo x > new; git add new; git commit -qm one --author 'Agent <a@example.com>'")
	out, _ := p.visit(again, "git branch --show-current; git status -s; cat notes; echo y > new; git commit -qam two")
	equal(t, "seen", out, "mine\nsecret")
	equal(t, "its commits", p.added("main..mine"), "+one: +x +two: -x +y")
	equal(t, "authors", p.sh("git log --format=%an main..mine"), "Test\nAgent")
	p.apply(worktree.ApplyOptions{})
	p.wantNothingLeft()
}

func TestWhatTheUserHasSinceCommittedStaysOnAnAgentsBranch(t *testing.T) {
	p := newProject(t, usersEdits)
	p.agent("1", "git checkout -qb mine; echo x > new; git add new; git commit -qm one; "+
		"(cd "+p.dir+"; git commit -qam users); git merge -q main -m merge")
	equal(t, "its files", p.sh("git diff --name-only main mine"), "new")

	p.sh("git checkout -q mine; git add notes; git commit -qm notes; git checkout -q main")
	before := p.sh("git rev-parse mine")
	must(p.set.Remove(t.Context(), nil))
	equal(t, "a branch that the user moved on", p.sh("git rev-parse mine"), before)
}

func TestTheBranchesOfAKilledAgentAreMendedByTheNextCommand(t *testing.T) {
	p := newProject(t, usersEdits)
	visit := must(p.set.Enter(t.Context(), isolated("1")))
	sh(t, visit.Root, "git checkout -qb mine; echo x > new; git add new; git commit -qm one; echo y > later")
	p.states()
	equal(t, "the branch of a live agent", sh(t, visit.Root, "git branch --show-current"), "mine")
	visit.Abandon()
	p.states()
	equal(t, "its own branch", p.added("main..mine"), "+one: +x")
	equal(t, "the branch that it was given", p.added("main.."+visit.Tree.Branch), "+1: +y +x")
}

func TestTheBranchOfAScriptsNewWorktreeHoldsNoneOfTheUsersEdits(t *testing.T) {
	p := newProject(t, usersEdits)
	_, tree, err := p.set.Held().Make(t.Context(), "1", "")
	must(0, err)
	equal(t, "the branch", p.sh("git rev-parse "+tree.Branch), p.sh("git rev-parse main"))
}
