package runner_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

var seeds = flag.Int("seeds", 40, "how many generated scripts the resume property is checked on")

// world is the model, and knows on its own clock when each agent began and wrote.
type world struct {
	mu      sync.Mutex
	random  *rand.Rand
	clock   int
	attempt int
	failing bool
	// stopAt counts down to the request that hangs while the attempt is stopped.
	stopAt  int
	stopNow chan struct{}
	asked   []string
	// toldToWrite has the last attempt in which each writer may have written.
	toldToWrite map[string]int
	// wrote has the writers that saw their write succeed, and blankAgain those of them that then began anew.
	wrote      map[string]bool
	blankAgain []string
}

// answer gives the time at which the agent's latest start was first heard of. A writer carries that time in its calls' ids.
// It writes several times, so that others start between its first write and its last.
func (w *world) answer(r *scripted.Request) scripted.Reply {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.clock++
	w.asked = append(w.asked, r.Prompt)
	began, last := w.clock, r.Messages[len(r.Messages)-1]
	if r.Turn == 0 && w.wrote[r.Prompt] {
		w.blankAgain = append(w.blankAgain, r.Prompt)
	}
	if last.Role == "tool" {
		w.toldToWrite[r.Prompt], w.wrote[r.Prompt] = w.attempt, true
		_, _ = fmt.Sscanf(r.Messages[len(r.Messages)-2].Calls[0].ID, "call_%d", &began)
	}
	if w.stopAt--; w.stopAt == 0 {
		close(w.stopNow)
		return scripted.Reply{Hang: true}
	}
	reply := scripted.Say(strconv.Itoa(began))
	switch {
	case w.failing && w.random.IntN(6) == 0:
		reply = scripted.Fail(400)
	case strings.HasPrefix(r.Prompt, "write") && (r.Turn == 0 || w.random.IntN(3) > 0):
		w.toldToWrite[r.Prompt] = w.attempt
		reply = scripted.Use("write_file", map[string]string{"file_path": r.Prompt, "content": strconv.Itoa(w.clock)})
		reply.Calls[0].ID = fmt.Sprintf("call_%d_%d", began, w.clock)
	}
	reply.Delay = time.Duration(w.random.IntN(4)) * time.Millisecond
	if strings.HasPrefix(r.Prompt, "read") && w.random.IntN(4) == 0 {
		reply.Delay *= 20 // or the last of a fan-out to end would nearly always be a writer
	}
	return reply
}

// execution is a result that the script received.
type execution struct {
	began int
	// It started no earlier than the attempt `from`, and ended in `attempt`, after the writers in `after`.
	from, attempt int
	after         []string
}

func TestResumeServesNothingStaleAndRepeatsNothingValid(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			checkResumeProperty(newBench(t, fmt.Sprint("QWEN_CODE_MAX_WORKFLOW_CONCURRENCY=", 2+seed%7*2)), seed)
		})
	}
}

func checkResumeProperty(b *bench, seed uint64) {
	const attempts = 7
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), repeats: seed%3 == 0}
	w := &world{random: rand.New(rand.NewPCG(seed, 2)), toldToWrite: map[string]int{}, wrote: map[string]bool{}}
	root, known := g.script(3), map[string]execution{}
	var run outcome
	for attempt := 1; attempt <= attempts; attempt++ {
		// The last but one attempt finishes everything, so the last has nothing to do.
		eventful := attempt < attempts-1
		if eventful && run.GetRun().GetStatus() == completed && g.IntN(3) > 0 {
			g.edit(root)
		}
		before := answers(run)
		w = w.next(attempt, eventful && g.IntN(3) > 0, eventful && g.IntN(3) == 0)
		b.model.OnFunc("", w.answer)
		b.save("main", "await "+root.code())
		if attempt == 1 {
			run = b.stopOnCue(b.start("await "+root.code()), w)
		} else {
			b.check(run.tryResume())
			run = b.stopOnCue(run.id(), w)
		}

		w.mu.Lock()
		sites := map[string]relation{}
		root.relate(nil, nil, sites)
		if attempt == attempts && len(w.asked) > 0 {
			b.Errorf("resuming an unchanged, finished run asked for %q", w.asked)
		}
		if attempt == attempts && !maps.Equal(answers(run), before) {
			b.Errorf("resuming an unchanged, finished run gave %v, after %v", answers(run), before)
		}
		if len(w.blankAgain) > 0 {
			b.Errorf("%q started blank after they had written", w.blankAgain)
		}
		if !g.repeats {
			checkNothingRepeats(b, w, sites, known)
		}
		checkNothingStale(b, w, sites, run, known)
		w.mu.Unlock()
		if b.Failed() {
			b.Fatalf("in attempt %d of:\n%s", attempt, root.code())
		}
	}
	if run.want(completed, ""); int(run.GetRun().GetAgents().GetCached()) != g.sites {
		b.Fatalf("the last attempt reused %v of %d agents", run.GetRun().GetAgents(), g.sites)
	}
}

// next is a world of its own for each attempt, so that a request which outlives its attempt is not counted in the next.
func (w *world) next(attempt int, failing, stopping bool) *world {
	w.mu.Lock()
	defer w.mu.Unlock()
	next := &world{
		random: rand.New(rand.NewPCG(w.random.Uint64(), 3)), clock: w.clock + 1000, attempt: attempt, failing: failing,
		stopNow: make(chan struct{}), toldToWrite: maps.Clone(w.toldToWrite), wrote: maps.Clone(w.wrote),
	}
	if stopping {
		next.stopAt = 1 + w.random.IntN(12)
	}
	return next
}

func (b *bench) stopOnCue(id string, w *world) outcome {
	ended := make(chan struct{})
	var stopper sync.WaitGroup
	stopper.Go(func() {
		select {
		case <-w.stopNow:
			_, _ = b.CancelRun(b.Context(), &runnerv1.CancelRunRequest{Id: id, Interrupt: true})
		case <-ended:
		}
	})
	defer stopper.Wait()
	defer close(ended)
	return b.wait(id)
}

// answers gives each site's result, unless it was null.
func answers(run outcome) map[string]int {
	found := map[string]int{}
	for _, line := range run.GetLogs() {
		var got struct {
			Site   string
			Answer *string
		}
		if json.Unmarshal([]byte(line.GetText()), &got) == nil && got.Answer != nil {
			found[got.Site] = must(strconv.Atoi(*got.Answer))
		}
	}
	return found
}

// checkNothingStale holds each result against the files: it began after the last write of every writer before it.
func checkNothingStale(b *bench, w *world, sites map[string]relation, run outcome, known map[string]execution) {
	for _, prompt := range w.asked {
		known[prompt] = execution{from: max(1, known[prompt].from)}
	}
	for name, began := range answers(run) {
		site := sites[name]
		for _, writer := range site.before {
			if wrote, _ := strconv.Atoi(b.read(writer)); wrote > began {
				b.Errorf("%s got a result from time %d, but %q wrote at %d", name, began, writer, wrote)
			}
		}
		if last := known[site.prompt]; slices.Contains(w.asked, site.prompt) {
			if !strings.HasPrefix(site.prompt, "write") {
				last.from = w.attempt // a reader takes one turn, so it was not continued
			}
			known[site.prompt] = execution{began: began, from: last.from, attempt: w.attempt, after: site.before}
		}
	}
}

// checkNothingRepeats wants a reason for each request about a call whose result the script has had.
func checkNothingRepeats(b *bench, w *world, sites map[string]relation, known map[string]execution) {
	for _, site := range sites {
		last := known[site.prompt]
		if last.began == 0 || !slices.Contains(w.asked, site.prompt) {
			continue
		}
		mayBeStale := slices.ContainsFunc(slices.Concat(site.before, site.beside), func(writer string) bool {
			wrote := w.toldToWrite[writer]
			return writer != site.prompt && (wrote > last.attempt || wrote >= last.from && !slices.Contains(last.after, writer))
		})
		if !mayBeStale {
			b.Errorf("%q ran again, although its result from attempt %d was valid", site.prompt, last.attempt)
		}
	}
}
