//go:build full

package cluster_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/test/internal/site"
)

const (
	agents = 300
	// With every runner's capacity in use, each has at least two of the agents that wait.
	capacity, concurrency = 8, 24
	firstWaiter, waiters  = 100, 18
	// These are in every prompt and every result.
	promptMark, resultMark = "private-prompt", "private-result"
)

// job is a run whose agents each append their number to a file. Partway, some
// wait until release: the even ones for the model, the odd ones inside their command.
type job struct {
	*stack
	id, name string
	released chan struct{}
	watched  chan error

	mu sync.Mutex
	// asked has the time of each agent's latest request, and answered that of its first one after the command.
	asked, answered map[int]time.Time
	// unsure agents were told that their command was cut off.
	unsure map[int]bool
	// finished has when a watcher first saw each agent complete.
	finished map[int]time.Time
	last     *runnerv1.Run
}

var jobs int

// startJob returns once the waiters wait. The other agents go on.
func (s *stack) startJob(t *testing.T) *job {
	t.Helper()
	jobs++
	j := &job{
		stack: s, name: fmt.Sprintf("%s-%d.", promptMark, jobs), released: make(chan struct{}), watched: make(chan error, 1),
		asked: map[int]time.Time{}, answered: map[int]time.Time{}, unsure: map[int]bool{}, finished: map[int]time.Time{},
	}
	s.Write(j.ledger(), "")
	s.Model.OnFunc(j.name, j.answer)
	script := fmt.Sprintf(`return parallel(Array.from({length: %d}, (_, i) => () => agent("%s" + i, {label: "" + i})))`, agents, j.name)
	j.id = startRun(t, s.gateway, s.Project, script, &runnerv1.Policy{ApprovalMode: "yolo"})
	j.watch(t)

	s.await(t, "agents to wait", func() bool {
		written := j.written()
		j.mu.Lock()
		defer j.mu.Unlock()
		for i := firstWaiter; i < firstWaiter+waiters; i++ {
			if j.asked[i].IsZero() || i%2 == 1 && written[i] == 0 {
				return false
			}
		}
		return true
	})
	return j
}

func (j *job) watch(t *testing.T) {
	ctx := patient(t)
	go func() { j.watched <- rpc.WatchRun(ctx, j.gateway, j.id, j.see) }()
}

// editAndAnswer changes a file while the run's owner is frozen. Nobody knows if its commands still run, so the next owner must ask.
func (j *job) editAndAnswer(t *testing.T) {
	t.Helper()
	edited := j.name + "edited"
	// Again and again, since a command on another runner may still be running at first.
	j.await(t, "the run to pause", func() bool {
		j.Write(edited, time.Now().String())
		return len(j.watched) > 0
	})
	if err := <-j.watched; err != nil || !slices.Contains(j.last.GetOutsideChanges().GetFiles(), edited) {
		t.Fatalf("the watcher last saw %v, and ended with %v; want a question about %s\n%s", j.last, err, edited, j.logs())
	}
	j.last = nil
	// The gateway may send a call to the frozen runner, where it fails.
	j.await(t, "the run to be resumed", func() bool {
		_, err := j.gateway.ResumeRun(patient(t), &runnerv1.ResumeRunRequest{Id: j.id, Keep: true})
		return err == nil
	})
	j.watch(t)
}

// ledger is in the project, so a runner that takes the run over must see that the changes to it are the run's own.
func (j *job) ledger() string { return j.name + "ledger" }

// releaseFile is outside the project, since the test writes it and not the run.
func (j *job) releaseFile() string { return filepath.Join(j.Root, j.name+"released") }

func (j *job) answer(r *scripted.Request) scripted.Reply {
	var i int
	_, _ = fmt.Sscan(strings.TrimPrefix(r.Prompt, j.name), &i)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.asked[i] = time.Now()
	if r.Turn > 0 {
		if j.answered[i].IsZero() {
			j.answered[i] = time.Now()
		}
		j.unsure[i] = j.unsure[i] || strings.Contains(r.LastTool, "outcome is unknown")
		return scripted.Say(fmt.Sprint(resultMark, i))
	}
	command, waits := fmt.Sprintf("echo %d >> %q", i, j.ledger()), i >= firstWaiter && i < firstWaiter+waiters
	if waits && i%2 == 1 {
		command += fmt.Sprintf("; until [ -e %q ]; do touch %q; sleep 0.2; done", j.releaseFile(), j.name+"waiting")
	}
	reply := scripted.Use("run_shell_command", map[string]any{"command": command, "timeout": 600_000})
	if waits && i%2 == 0 {
		reply.Hold = j.released
	}
	return reply
}

func (j *job) see(events []*runnerv1.RunEvent) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, event := range events {
		if run := event.GetRun(); run != nil {
			j.last = run
		}
		var i int
		_, err := fmt.Sscan(event.GetCall().GetLabel(), &i)
		agentCompleted := err == nil && event.GetCall().GetStatus() == runnerv1.CallStatus_CALL_STATUS_COMPLETED
		if agentCompleted && j.finished[i].IsZero() {
			j.finished[i] = time.Now()
		}
	}
}

func (j *job) release() {
	close(j.released)
	j.Write(j.releaseFile(), "")
}

// written counts each agent's lines in the file.
func (j *job) written() map[int]int {
	counts := map[int]int{}
	for line := range strings.Lines(j.Read(j.ledger())) {
		var i int
		_, _ = fmt.Sscan(line, &i)
		counts[i]++
	}
	return counts
}

// moved waits until every waiter is past its command, and gives the time from since.
func (j *job) moved(t *testing.T, since time.Time) (took time.Duration) {
	t.Helper()
	j.await(t, "the work to move", func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		for i := firstWaiter; i < firstWaiter+waiters; i++ {
			if j.answered[i].IsZero() {
				if j.last != nil && !j.last.IsLive() {
					t.Fatalf("the run stopped instead of moving: %v\n%s", j.last, j.logs())
				}
				return false
			}
			took = max(took, j.answered[i].Sub(since))
		}
		return true
	})
	return took
}

// complete wants a watcher that was there all along to see the run complete.
func (j *job) complete(t *testing.T) {
	t.Helper()
	if err := <-j.watched; err != nil || j.last.GetStatus() != completed {
		t.Fatalf("the watcher last saw %v, and ended with %v\n%s", j.last, err, j.logs())
	}
}

// check wants the right result and each command run once, and gives the number that were cut off.
// No agent that had finished by the time of the fault may have been asked again.
func (j *job) check(t *testing.T, fault time.Time) (cutOff int) {
	t.Helper()
	var results []string
	site.Must(t, json.Unmarshal([]byte(j.finish(t, j.gateway, j.id, completed).GetResultJson()), &results))
	if len(results) != agents {
		t.Fatalf("%d results; want %d", len(results), agents)
	}
	written := j.written()
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, result := range results {
		if result != fmt.Sprint(resultMark, i) {
			t.Errorf("agent %d gave %q", i, result)
		}
		if written[i] > 1 || written[i] == 0 && !j.unsure[i] {
			t.Errorf("agent %d's command ran %d times", i, written[i])
		}
		if finished := j.finished[i]; !finished.IsZero() && finished.Before(fault) && j.asked[i].After(finished) {
			t.Errorf("agent %d had finished, and was asked again", i)
		}
		if j.unsure[i] {
			cutOff++
		}
	}
	return cutOff
}
