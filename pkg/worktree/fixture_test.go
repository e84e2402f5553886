package worktree_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// TestMain doubles as the process that the crash test kills.
func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		victim(dir)
		return
	}
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_AUTHOR_NAME": "Test", "GIT_AUTHOR_EMAIL": "test@example.com", "GIT_COMMITTER_NAME": "Test",
		"GIT_COMMITTER_EMAIL": "test@example.com",
	} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimRight(string(out), "\n")
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// project is a repository, and a run's worktrees of it.
type project struct {
	t         testing.TB
	dir, home string
	set       *worktree.Set
}

const firstFiles = `seq 20 > a; mkdir sub; echo b > sub/b; printf '*.log\nout/\nnode_modules/\n.env\n' > .gitignore`

// newProject runs setup after the first commit.
func newProject(t *testing.T, setup string) *project {
	t.Parallel()
	return makeProject(t, setup)
}

func makeProject(t testing.TB, setup string) *project {
	root := fspath.Real(t.TempDir())
	sh(t, root, "git init -qb main project; cd project; "+firstFiles+"; git add .; git commit -qm first; "+setup)
	p := &project{t: t, dir: root + "/project", home: root + "/home"}
	p.set = worktree.NewSet(p.home, p.dir, "wf_1")
	t.Cleanup(func() { p.set.Close(context.Background()) })
	return p
}

func (p *project) sh(script string) string {
	p.t.Helper()
	return sh(p.t, p.dir, script)
}

// visit runs a script as an agent would, and gives what it printed and the worktree that it left.
func (p *project) visit(req worktree.Request, script string) (string, *runnerv1.Worktree) {
	p.t.Helper()
	visit, err := p.set.Enter(p.t.Context(), req)
	if err != nil {
		p.t.Fatal(err)
	}
	out := sh(p.t, visit.Root, script)
	kept, err := visit.Leave(p.t.Context())
	if err != nil {
		p.t.Fatal(err)
	}
	return out, kept
}

func (p *project) agent(name, script string) *runnerv1.Worktree {
	p.t.Helper()
	_, kept := p.visit(worktree.Request{Name: name, Label: name, Isolated: true}, script)
	return kept
}

func (p *project) review(calls ...worktree.Call) worktree.Review {
	return worktree.Review{Set: p.set, Calls: calls, Unclaimed: worktree.Ready}
}

func (p *project) apply(options worktree.ApplyOptions, names ...string) *changesv1.ApplyOutcome {
	p.t.Helper()
	outcome, err := p.review().Apply(p.t.Context(), names, options)
	if err != nil {
		p.t.Fatal(err)
	}
	return outcome
}

func (p *project) states() map[string]changesv1.ChangeState {
	states := map[string]changesv1.ChangeState{}
	for _, change := range must(p.review().Changes(p.t.Context(), nil, false)) {
		states[change.Name] = change.State
	}
	return states
}

const inventory = `find . -name .git -prune -o -print | sort; find . -name .git -prune -o -type f -exec cksum {} + | sort; git status -sb`

// wantNothingLeft checks that git and the disk know of no worktree, and that refs are all there are.
func (p *project) wantNothingLeft(refs ...string) {
	p.t.Helper()
	p.set.Close(p.t.Context())
	equal(p.t, "refs", strings.Fields(p.sh("git for-each-ref --format='%(refname:short)'")), append(refs, "main"))
	equal(p.t, "worktrees", p.sh("git worktree list --porcelain | grep ^worktree"), "worktree "+p.dir)
	equal(p.t, "folders", must(filepath.Glob(p.home+"/worktrees/*")), nil)
	equal(p.t, "staged files", fspath.Exists(p.dir+"/.git/skein-apply"), false)
}
