// Package crash_test kills the real binary, and checks what a resume does next.
package crash_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

var kills = flag.Int("kills", 20, "at how many random moments the crash test kills Skein")

const (
	items    = 5
	commands = 2
	script   = `
		const plan = await agent('plan')
		const checked = await pipeline([0, 1, 2, 3, 4], (i) => agent('fix ' + i + ' by ' + plan), (fixed, i) => agent('check ' + i + ' after ' + fixed))
		return [checked.length, await agent('sum of ' + checked.join(', '))]`
)

// witness is the model. It knows a turn to be committed once anything has acted on it.
type witness struct {
	t      *testing.T
	mu     sync.Mutex
	random *rand.Rand
	// reached is the latest turn that each agent asked for, and answers the prompts whose answer another prompt holds.
	reached  map[string]int
	answered map[string]bool
	// unknown are the commands that an agent was told may not have run.
	unknown map[string]bool
	ranLog  string
	// requested is signalled on each request.
	requested chan struct{}
}

var answerPattern = regexp.MustCompile(`<(plan|fix \d|check \d)>`)

func (w *witness) answer(r *scripted.Request) scripted.Reply {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case w.requested <- struct{}{}:
	default:
	}
	name := regexp.MustCompile(`^\w+( \d)?`).FindString(r.Prompt)
	step := fmt.Sprintf("%s.%d", name, r.Turn)
	ran, _ := os.ReadFile(w.ranLog)
	// A request of a process that has just been killed proves nothing.
	if (r.Turn < w.reached[name] || w.answered[name] || strings.Contains(string(ran), step+"\n")) && stillWanted(r) {
		w.t.Errorf("the committed turn %s was requested again", step)
	}
	w.reached[name] = max(w.reached[name], r.Turn)
	for _, used := range answerPattern.FindAllStringSubmatch(r.Prompt, -1) {
		w.answered[used[1]] = true
	}
	if strings.Contains(r.LastTool, "unknown") {
		w.unknown[fmt.Sprintf("%s.%d", name, r.Turn-1)] = true
	}

	reply := scripted.Say("<" + name + ">")
	if strings.HasPrefix(name, "sum") {
		reply = scripted.Say(r.Prompt)
	} else if strings.HasPrefix(name, "fix") && r.Turn < commands {
		reply = scripted.Use("run_shell_command", map[string]string{"command": "echo " + step + " >> ran.log"})
	}
	reply.Delay = time.Duration(w.random.IntN(8)) * time.Millisecond
	return reply
}

func stillWanted(r *scripted.Request) bool {
	select {
	case <-r.Context.Done():
		return false
	case <-time.After(time.Second):
		return true
	}
}

func TestKillingAtRandomMomentsLosesAndRepeatsNothing(t *testing.T) {
	left := *kills
	for seed := uint64(0); left > 0 && !t.Failed(); seed++ {
		left -= crashUntilDone(t, seed, left)
	}
}

// crashUntilDone returns how many times it killed the run.
func crashUntilDone(t *testing.T, seed uint64, most int) (killed int) {
	s, random := site.New(t), rand.New(rand.NewPCG(seed, 0))
	ranLog := s.Write("ran.log", "") // kills may cut off every command before it writes
	w := &witness{
		t: t, random: rand.New(rand.NewPCG(seed, 1)), ranLog: ranLog, requested: make(chan struct{}, 1),
		reached: map[string]int{}, answered: map[string]bool{}, unknown: map[string]bool{},
	}
	s.Model.OnFunc("", w.answer)
	process := s.StartScript(script, "--approval-mode", "yolo")
	id := process.RunID()
	for killed < most {
		// Counting requests spreads the kills over the run on a machine of any speed; none means during start-up.
		for range random.IntN(8) {
			select {
			case <-w.requested:
			case <-process.Ended():
			}
		}
		// A command starts only after a commit and a tick of the clock that dates files, so the range reaches well past those.
		time.Sleep(time.Duration(random.IntN(30_000)) * time.Microsecond)
		if process.Signal(syscall.SIGKILL); process.Wait().Code >= 0 {
			break
		}
		killed++
		process = s.Start("resume", id, "--json")
	}
	process.Wait().Want(0).WantResult(`[5,"sum of <check 0>, <check 1>, <check 2>, <check 3>, <check 4>"]`)

	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range items * commands {
		step := fmt.Sprintf("fix %d.%d", i/commands, i%commands)
		if times := strings.Count(s.Read("ran.log"), step+"\n"); times > 1 || times == 0 && !w.unknown[step] {
			t.Errorf("seed %d: the command %s ran %d times", seed, step, times)
		}
	}
	return killed
}

func TestAKilledRunListsAsInterruptedAndLeavesNoProcess(t *testing.T) {
	s := site.New(t)
	if err := syscall.Mkfifo(s.Path("alive"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.Model.On("work", scripted.Use("run_shell_command", map[string]string{"command": "(sleep 600 & sleep 600) > alive"}))
	process := s.StartScript(`return agent('work')`, "--approval-mode", "yolo")
	id := process.RunID()
	alive, err := os.Open(s.Path("alive"))
	if err != nil {
		t.Fatal(err)
	}
	defer alive.Close()
	s.Run("resume", id).Want(1, "still running")

	process.Signal(syscall.SIGKILL)
	process.Wait()
	if _, err := io.ReadAll(alive); err != nil { // ends when the last process that holds it has
		t.Fatal(err)
	}
	s.Run("runs").Want(0, id+".*interrupted")

	s.Model.On("work", scripted.Say("{tool}"))
	s.Run("resume", id).Want(0, "outcome is unknown")
}
