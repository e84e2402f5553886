//go:build full

package changes_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/test/internal/site"
)

func TestChangesOnPostgreSQL(t *testing.T) {
	s := newProject(t)
	s.Setenv("SKEIN_DATABASE_URL", dbtest.StartPostgres(t).URL)
	id := s.RunScript(writers("README two", "c.txt three")).Want(0).RunID()
	s.Run("discard", id, "three").Want(0)
	s.Run("apply", id, "--commit").Want(0)
	equal(t, "states", states(s, id), map[string]string{"two": "applied", "three": "discarded"})
	applyASessionsChanges(t, s)
}

// killAfter gives how long the process ran.
func killAfter(process *site.Process, delay time.Duration) time.Duration {
	began := time.Now()
	defer time.AfterFunc(delay, func() { process.SignalGroup(syscall.SIGKILL) }).Stop()
	process.Wait()
	return time.Since(began)
}

func TestKillsOfTheBinaryLoseNoChange(t *testing.T) {
	const rounds = 6
	random := rand.New(rand.NewPCG(1, 2))
	s := newProject(t)
	s.Write("notes", "mine\n")
	// The first round is not killed, and measures the span in which the others are.
	spans := map[string]time.Duration{}
	kill := func(step string, process *site.Process) {
		if spans[step] == 0 {
			spans[step] = killAfter(process, time.Hour)
		} else {
			killAfter(process, time.Duration(random.Int64N(int64(spans[step]))))
		}
	}
	for round := range rounds {
		a, b := fmt.Sprint("a", round), fmt.Sprint("b", round)
		run := s.StartScript(writers(a+" one", b+" two"))
		id := run.RunID()
		kill("run", run)
		s.Run("resume", id).Want(0)

		// A kill between a write's start and its result leaves the write to the agent, which this one does not repeat.
		var listed struct {
			Changes []struct{ Files []struct{ Path string } }
		}
		s.Run("diff", id, "--json").Want(0).Decode(&listed)
		want := []string{}
		for _, change := range listed.Changes {
			for _, file := range change.Files {
				want = append(want, file.Path)
			}
		}
		slices.Sort(want)
		before := s.Git("rev-parse", "HEAD")
		kill("apply", s.Start("apply", id, "--commit"))
		s.Run("apply", id, "--commit").Want(0)
		equal(t, "committed", strings.Fields(s.Git("diff", "--name-only", before, "HEAD")), want)
		equal(t, "status", s.Git("status", "--short"), "?? notes")
		wantNothingLeft(t, s)
	}
}
