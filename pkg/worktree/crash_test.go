package worktree_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree"
)

var kills = flag.Int("kills", 8, "how many times the crash test kills its process")

const (
	victimVariable = "WORKTREE_TEST_VICTIM"
	victimAgents   = 2
	filesPerAgent  = 40
)

// victim has two agents write and one read, and applies their work as a commit. It prints each step.
func victim(dir string) {
	ctx := context.Background()
	set := worktree.NewSet(filepath.Join(dir, "../home"), dir, "wf_1")
	for i := range victimAgents + 1 {
		fmt.Println("making")
		visit := must(set.Enter(ctx, isolated(fmt.Sprint(i))))
		if i < victimAgents {
			for j := range filesPerAgent {
				must(0, os.WriteFile(fmt.Sprintf("%s/sub/%d-%d", visit.Root, i, j), []byte("new\n"), 0o666))
			}
			fmt.Println("wrote")
		}
		must(visit.Leave(ctx))
	}
	fmt.Println("applying")
	must(worktree.Review{Set: set, Unclaimed: worktree.Ready}.Apply(ctx, nil, worktree.ApplyOptions{Commit: true}))
	set.Close(ctx)
}

// runVictim kills it a while after it has printed that many lines, and gives what it printed and how long it ran after them.
func runVictim(t *testing.T, dir string, lines int, delay time.Duration, env ...string) (printed string, ran time.Duration) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(append(os.Environ(), env...), victimVariable+"="+dir), os.Stderr
	output := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var since time.Time
	for output.Scan() {
		if printed += output.Text() + "\n"; strings.Count(printed, "\n") == lines {
			since = time.Now()
			defer time.AfterFunc(delay, func() { _ = cmd.Process.Kill() }).Stop()
		}
	}
	if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
		t.Fatal(err)
	}
	return printed, time.Since(since)
}

func TestAKillLosesNoChangeAndLeavesNothingUnlisted(t *testing.T) {
	const setup = "for i in $(seq 0 20); do echo old | tee sub/0-$i sub/1-$i; done; git add .; git commit -qm files; echo mine > a"
	const allLines = 2*victimAgents + 2
	_, applying := runVictim(t, newProject(t, setup).dir, allLines, time.Hour)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range *kills {
		lines, delay := allLines, time.Duration(random.Int64N(int64(applying)))
		if i%2 == 0 {
			lines, delay = 1+random.IntN(allLines-1), delay/3
		}
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			p := makeProject(t, setup)
			printed, _ := runVictim(t, p.dir, lines, delay)
			changes := must(p.review().Changes(t.Context(), nil, false))

			const countNew = "cat sub/* | grep -c new || true"
			whole := map[string]string{"0": "2", fmt.Sprint(victimAgents * filesPerAgent): "3"}
			equal(t, "commits for the files that are there", p.sh("git rev-list --count HEAD"), whole[p.sh(countNew)])
			equal(t, "status", p.sh("git status -s"), " M a")
			for _, change := range changes {
				for _, file := range change.Files {
					if file.Status.String() == "FILE_STATUS_DELETED" {
						t.Fatalf("%s shows %s as deleted", change.Name, file.Path)
					}
				}
			}
			p.apply(worktree.ApplyOptions{})
			for agent := range strings.Count(printed, "wrote") {
				equal(t, "an agent's files", p.sh(fmt.Sprintf("cat sub/%d-* | grep -c new", agent)), fmt.Sprint(filesPerAgent))
			}
			p.wantNothingLeft()
		})
	}
}

func TestRecoveryWaitsForTheGitThatAKillLeftRunning(t *testing.T) {
	const allFiles = victimAgents * filesPerAgent
	for step, want := range map[string]struct{ commits, files int }{
		"worktree add":                 {1, 0},
		"checkout-index*skein-apply":   {1, allFiles},
		"update-ref -m skein apply":    {2, allFiles},
		"update-index -z --index-info": {2, allFiles},
	} {
		t.Run(step, func(t *testing.T) {
			p, bin := newProject(t, ""), t.TempDir()
			// This git kills Skein at one step in the checkout, and then takes its time over that step.
			const slowGit = `#!/bin/sh
case "$PWD $*" in
*/project\ $STEP*) if [ -e .git/skein-apply ] || [ "$1" != update-index ]; then
	kill -9 $PPID; sleep 0.5; "$GIT" "$@"; exec touch "$0.ended"
fi
esac
exec "$GIT" "$@"`
			must(0, os.WriteFile(bin+"/git", []byte(slowGit), 0o700))
			runVictim(t, p.dir, 0, 0, "PATH="+bin+":"+os.Getenv("PATH"), "GIT="+must(exec.LookPath("git")), "STEP="+step)

			must(p.review().Changes(t.Context(), nil, false))
			equal(t, "git had ended", fspath.Exists(bin+"/git.ended"), true)
			equal(t, "commits", p.sh("git rev-list --count HEAD"), fmt.Sprint(want.commits))
			equal(t, "status", p.sh("git status -s"), "")
			p.apply(worktree.ApplyOptions{})
			equal(t, "new files", p.sh("cat sub/* | grep -c new || true"), fmt.Sprint(want.files))
			p.wantNothingLeft()
		})
	}
}
