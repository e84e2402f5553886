package worktree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/worktree"
)

// patches gives the diff of each change, by its name.
func (p *project) patches() map[string]string {
	patches := map[string]string{}
	for _, change := range must(p.review().Changes(p.t.Context(), nil, true)) {
		for _, file := range change.Files {
			patches[change.Name] += file.Patch
		}
	}
	return patches
}

func TestTheListShowsEachEditThatIsMadeByHand(t *testing.T) {
	p := newProject(t, "")
	tree := p.agent("1", "echo one > a; echo new > new")
	for _, edit := range []string{
		":", "cp -p a ../old; echo two > a; touch -r ../old a; rm ../old", "chmod +x new", "rm sub/b", "git checkout -q sub/b",
		"echo c > sub/b", "echo more > more", "rm more", "echo x > x.log; git add -f x.log", "echo y > x.log; git add -f x.log",
		"git rm -qf x.log", "rm new; ln -s a new", "git commit -qam mine",
	} {
		want := sh(t, tree.Path, edit+`; index=$(git rev-parse --git-path index); cp -p $index $index.copy
			export GIT_INDEX_FILE=$index.copy; git add -A; git diff --cached `+tree.BaseCommit)
		equal(t, edit, p.patches()["1"], want+"\n")
		// Someone leaves the worktree, so the next edit is to work that has been saved.
		p.visit(worktree.Request{WorkingDir: tree.Path}, ":")
	}
}

func TestEachOfManyChangesGetsItsOwnPatches(t *testing.T) {
	p := newProject(t, "")
	edits := []string{"echo x > a", "echo x > a", "git mv a moved", "rm a; ln -s sub a", `printf '\0' > 'odd
name'`, "printf x >> sub/b; chmod +x a"}
	want := map[string]string{}
	for i := range 18 {
		name := fmt.Sprint(i)
		out, _ := p.visit(isolated(name), edits[i%len(edits)]+"; git add -A; git diff --cached")
		want[name] = out + "\n"
	}
	equal(t, "patches", p.patches(), want)
}

func TestADiffOfAnIgnoredFileFollowsNoLinkInTheCheckout(t *testing.T) {
	p := newProject(t, "mkdir out ../private; echo SECRET > ../private/key; echo old > out/key; echo out/ > .worktreeinclude")
	p.agent("1", "echo new > out/key")
	const header = "diff --git a/out/key b/out/key\n--- a/out/key\n+++ b/out/key\n"
	equal(t, "patch", p.patches()["1"], header+"@@ -1 +1 @@\n-old\n+new\n")
	p.sh("rm -r out; ln -s ../private out")
	if patch := p.patches()["1"]; strings.Contains(patch, "SECRET") || !strings.Contains(patch, "+new") {
		t.Errorf("got\n%s", patch)
	}
}

func TestPlainEditsAreAppliedTogetherWithChangesThatNeedAMerge(t *testing.T) {
	p := newProject(t, "for f in c d e; do seq 20 > $f; echo $f >> $f; done; git add .; git commit -qm more")
	for i, edit := range []string{"git mv c moved", "sed -i s/^1$/c/ c", "sed -i s/^1$/x/ d", "sed -i s/^9$/y/ d", "sed -i s/^1$/z/ e"} {
		p.agent(fmt.Sprint(i), edit)
	}
	p.sh("sed -i s/^9$/user/ e")
	p.apply(worktree.ApplyOptions{Commit: true})
	equal(t, "files", strings.Fields(p.sh("grep '[a-z]' moved d e; git status -s; git show HEAD:e | grep '[a-z]'")),
		[]string{"moved:c", "moved:c", "d:x", "d:y", "d:d", "e:z", "e:user", "e:e", "M", "e", "z", "e"})
	p.wantNothingLeft()
}

func TestAChangeIsStoredAsTheRepositorysAttributesSay(t *testing.T) {
	p := newProject(t, "echo '*.txt text' > sub/.gitattributes; git add .; git commit -qm attributes")
	tree := p.agent("1", `printf 'x\r\n' | tee sub/text.txt sub/raw`)
	equal(t, "sizes", p.sh("for f in text.txt raw; do git cat-file -s "+tree.Branch+":sub/$f; done"), "2\n3")
}
