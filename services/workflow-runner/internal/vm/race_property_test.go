package vm

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// work is an expression whose promise is pending, with the agents that it waits for.
type work struct {
	code string
	// certain are those that must be found. It gets to the others only later, by way of a promise
	// that may have settled by then, and a probe cannot see what settled that.
	certain, possible []string
}

// workMaker generates a script's expressions. Each agent that starts before the return has a prompt of its own.
type workMaker struct {
	*rand.Rand
	prompts []string
	shared  []work
}

var (
	// wrappers wait for one promise, and joiners for two at once. In followers, the second is waited for after the first.
	wrappers = []string{
		`%s.then(String)`, `%s.catch(String).finally(String)`, `(async () => %s)()`, `(async () => { await %s; await null })()`,
		`new Promise((done) => %s.then(done))`, `%s.then(() => agent('later'))`, `%s.then(sleep)`, `Promise.resolve(%s)`,
		`new Promise((done) => %s.then(() => setTimeout(done, 5)))`, `%s.then(() => parallel([() => agent('later'), sleep]))`,
		`%s.then(() => Promise.race([agent('later'), sleep()]))`, `pipeline([1], () => %s, () => agent('later'))`,
		`(async () => { try { await %s; throw 1 } catch { await exec('later') } })()`,
	}
	joiners = []string{
		`Promise.all([%s, %s])`, `Promise.allSettled([%s, %s])`, `Promise.race([%s, %s])`, `Promise.any([%s, %s])`,
		`parallel([() => %s, async () => %s])`, `pipeline([0, 1], (i) => i ? %s : %s, String)`,
	}
	followers = []string{`%s.then(() => %s)`, `(async () => { await %s; await %s })()`, `pipeline([1], () => %s.then(String), () => %s)`}
	lostRaces = []string{`await Promise.race([%s, agent('quick')])`, `await Promise.any([agent('quick'), %s])`}
)

func (m *workMaker) pick(forms []string, parts ...any) string {
	return fmt.Sprintf(forms[m.IntN(len(forms))], parts...)
}

func (m *workMaker) make(depth int) work {
	switch choice := m.IntN(3 + 6*min(depth, 1)); {
	case choice == 0:
		return work{code: "sleep()"}
	case choice == 1 && len(m.shared) > 0:
		return m.shared[m.IntN(len(m.shared))]
	case choice < 3:
		prompt := fmt.Sprint("a", len(m.prompts))
		m.prompts = append(m.prompts, prompt)
		return work{code: "agent('" + prompt + "')", certain: []string{prompt}}
	case choice < 5 || choice == 5 && len(m.shared) == 0:
		inner := m.make(depth - 1)
		return work{code: m.pick(wrappers, inner.code), certain: inner.certain, possible: inner.possible}
	case choice == 5:
		first, second := m.make(depth-1), m.shared[m.IntN(len(m.shared))]
		w := work{code: m.pick(followers, first.code, second.code), certain: first.certain}
		w.possible = slices.Concat(first.possible, second.certain, second.possible)
		return w
	}
	a, b := m.make(depth-1), m.make(depth-1)
	return work{m.pick(joiners, a.code, b.code), slices.Concat(a.certain, b.certain), slices.Concat(a.possible, b.possible)}
}

// script gives statements that start work and forget some of it, and the work that lost their races.
func (m *workMaker) script() (text string, lost work) {
	statements := []string{`const sleep = () => new Promise((wake) => setTimeout(wake, 1e6))`}
	for i := range 2 + m.IntN(6) {
		w := m.make(m.IntN(4))
		if m.IntN(3) == 0 {
			statements = append(statements, m.pick(lostRaces, w.code))
			lost.certain, lost.possible = append(lost.certain, w.certain...), append(lost.possible, w.possible...)
			continue
		}
		name := fmt.Sprint("p", i)
		statements, w.code = append(statements, "const "+name+" = "+w.code), name
		m.shared = append(m.shared, w)
	}
	return strings.Join(statements, ";\n") + ";\nreturn 1", lost
}

func TestGeneratedScriptsHaveTheirForgottenCallsListed(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			m := &workMaker{Rand: rand.New(rand.NewPCG(seed, 0))}
			script, lost := m.script()
			var h *host
			if nested := seed%2 == 1; nested {
				h = outliveWorkflow(t, script, m.Rand)
			} else {
				h = answerOnlyQuick(t, script)
			}
			h.wantResult(t, "1")
			for _, prompt := range m.prompts {
				listed := slices.Contains(h.outcome.GetUnawaited(), h.call(t, prompt).GetId())
				isLoser, mayBeLoser := slices.Contains(lost.certain, prompt), slices.Contains(lost.possible, prompt)
				if isLoser && listed || !isLoser && !mayBeLoser && !listed {
					t.Errorf("%s: listed = %v, in\n%s", prompt, listed, script)
				}
			}
		})
	}
}

// outliveWorkflow runs a script as a nested workflow, and settles some of what it leaves open before its caller returns.
func outliveWorkflow(t *testing.T, script string, random *rand.Rand) *host {
	h := &host{saved: map[string]string{"child": script}}
	p := launch(t, 0, `await workflow('child'); while (await agent('more') !== null); return 1`)
	send(t, p, &scriptv1.ToScript{Start: &scriptv1.Start{}})
	open, order := map[uint32]*scriptv1.Call{}, int64(0)
	settle := func(c *scriptv1.Call) *scriptv1.Settlement {
		delete(open, c.GetId())
		order++
		return answer(c, order)
	}
	for rounds := random.IntN(20); h.outcome == nil; {
		message := recv(t, p)
		for _, event := range message.GetEvents() {
			h.record(t, p, event)
			if c := event.GetCall(); c != nil {
				open[c.GetId()] = c
			}
		}
		h.outcome = message.GetOutcome()
		if !message.GetIdle() {
			continue
		}
		calls := slices.SortedFunc(maps.Values(open), func(a, b *scriptv1.Call) int { return cmp.Compare(a.GetId(), b.GetId()) })
		var settlements []*scriptv1.Settlement
		if i := indexOfPrompt(calls, "quick"); i >= 0 {
			settlements = append(settlements, settle(calls[i]))
		} else if i := indexOfPrompt(calls, "more"); i >= 0 {
			more := calls[i]
			if other := calls[random.IntN(len(calls))]; other != more {
				settlements = append(settlements, settle(other))
			}
			settlements = append(settlements, settle(more))
			if rounds--; rounds < 0 {
				settlements[len(settlements)-1].ValueJson = "null"
			}
		}
		send(t, p, &scriptv1.ToScript{Settlements: settlements})
	}
	return h
}

func BenchmarkRaceWithManyLosers(b *testing.B) {
	const script = `await Promise.race([agent('quick'), pipeline([...Array(10000).keys()], () => agent('loser'), () => agent('later'))])`
	for b.Loop() {
		if h := answerOnlyQuick(b, script); len(h.outcome.GetUnawaited()) > 0 {
			b.Fatalf("%d losers are listed", len(h.outcome.GetUnawaited()))
		}
	}
}
