package changes_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

var (
	benchFiles = flag.Int("files", 100_000, "the size of the benchmark's repository")
	plainTrees = flag.Int("plain", 50, "how many plain worktrees to time; the result is scaled to 50")
)

const readers = 50

// BenchmarkIsolatedReaders compares 50 isolated readers with 50 plain worktrees, and times Ctrl-C.
// Run it once: go test ./test/changes -run '^$' -bench Isolated -benchtime 1x
func BenchmarkIsolatedReaders(b *testing.B) {
	s := site.New(b)
	for i := range *benchFiles {
		s.Write(fmt.Sprintf("pkg%d/dir%d/file%d.txt", i/5000, i/50, i), fmt.Sprintf("%0500d\n", i))
	}
	s.Git("init", "--quiet", "--initial-branch=main")
	s.Git("config", "gc.auto", "0")
	s.Commit()
	s.Git("gc", "--quiet")
	read := scripted.Use("read_file", object{"file_path": "pkg0/dir0/file0.txt"})
	read.Delay = 500 * time.Millisecond
	s.Model.On("read ", read, scripted.Say("done"))
	s.Model.On("wait ", scripted.Reply{Hang: true})
	script := func(prompt string) string {
		return fmt.Sprintf(`return parallel(Array.from({ length: %d }, (_, i) => () => agent('%s ' + i, { isolation: 'worktree' })))`,
			readers, prompt)
	}
	// Files are deleted in the background, which counts.
	awaitDeletion := func() {
		for left := []string{""}; len(left) > 0; time.Sleep(20 * time.Millisecond) {
			left, _ = filepath.Glob(s.State + "/worktrees/.scratch*")
		}
	}

	for b.Loop() {
		start := time.Now()
		for range *plainTrees {
			s.Git("worktree", "add", "--quiet", "--detach", s.Root+"/plain")
			s.Git("worktree", "remove", s.Root+"/plain")
		}
		b.ReportMetric(time.Since(start).Seconds()*readers/float64(*plainTrees), "plain-s")

		start = time.Now()
		running := s.StartScript(script("read"))
		<-running.Ended()
		running.Wait().Want(0)
		awaitDeletion()
		b.ReportMetric(time.Since(start).Seconds(), "skein-s")
		wantNothingLeft(b, s)

		// Two agents are at work, and the third's files are being written out.
		running = s.StartScript(script("wait"))
		s.Model.Wait("wait", 2)
		time.Sleep(time.Second)
		start = time.Now()
		running.SignalGroup(syscall.SIGINT)
		id := running.Wait().Want(130).RunID()
		b.ReportMetric(time.Since(start).Seconds(), "ctrl-c-s")
		s.Run("rm", id).Want(0)
		awaitDeletion()
		wantNothingLeft(b, s)
	}
}
