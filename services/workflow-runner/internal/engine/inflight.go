package engine

import (
	"time"

	"github.com/skein/skein/pkg/model"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	// probeTime is how long the first request goes alone, in the hope that it shows what one costs.
	probeTime = 2 * time.Second
	// Until then a reply is taken to be this long, and its tokens to cost this many times the input's.
	assumedOutput, assumedOutputPrice = 32_000, 5
)

// amount is a spend in the three measures that can be limited. In a limit, 0 is none.
type amount struct{ output, tokens, cost float64 }

func amountOf(usage *agentv1.Usage) amount {
	return amount{float64(usage.GetOutputTokens()), float64(model.TotalTokens(usage)), usage.GetCost()}
}

func (a amount) plus(b amount) amount {
	return amount{a.output + b.output, a.tokens + b.tokens, a.cost + b.cost}
}

func (a amount) reaches(limit amount) bool {
	reached := func(spent, limit float64) bool { return limit > 0 && spent >= limit }
	return reached(a.output, limit.output) || reached(a.tokens, limit.tokens) || reached(a.cost, limit.cost)
}

// inFlight counts the spend that the journal does not hold yet, so that a limit is passed by about
// one request however many agents run. Its methods need mu, and its zero value is ready.
type inFlight struct {
	// inputs are the estimates for the requests under way.
	inputs map[*call]amount
	// unrecorded is what tries have used whose turn is not in the transcript yet.
	unrecorded map[*call]amount
	// excess is the most that any request has used beyond the estimate of its input. It is nil until one has ended.
	excess *amount
	// first is when the first request went. While probing, others wait for it.
	first   time.Time
	probing bool
	// changed is closed when a request ends.
	changed chan struct{}
}

// used is what tries that have ended add to the journal's figures.
func (f *inFlight) used() (total amount) {
	for _, a := range f.unrecorded {
		total = total.plus(a)
	}
	return total
}

// hasRoom reports whether another request may go, although those under way may be as large as any so far.
func (f *inFlight) hasRoom(spent, limit amount) bool {
	if len(f.inputs) == 0 {
		return true
	}
	if f.probing = f.excess == nil && time.Since(f.first) < probeTime; f.probing {
		return false
	}
	for _, input := range f.inputs {
		excess := amount{assumedOutput, assumedOutput, assumedOutput * assumedOutputPrice * input.cost / max(input.tokens, 1)}
		if f.excess != nil {
			excess = *f.excess
		}
		spent = spent.plus(input).plus(excess)
	}
	return !spent.reaches(limit)
}

// next gives two channels, of which one is ready once hasRoom may have changed.
func (f *inFlight) next() (changed <-chan struct{}, probeOver <-chan time.Time) {
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	if f.probing {
		probeOver = time.After(probeTime - time.Since(f.first))
	}
	return f.changed, probeOver
}

func (f *inFlight) begin(c *call, estimate *agentv1.Usage) {
	if f.inputs == nil {
		f.inputs, f.unrecorded, f.first = map[*call]amount{}, map[*call]amount{}, time.Now()
	}
	f.inputs[c] = amountOf(estimate)
}

// end takes the usage of a call's request, which is nil if it cost nothing.
func (f *inFlight) end(c *call, usage *agentv1.Usage) {
	input, open := f.inputs[c]
	if !open {
		return
	}
	delete(f.inputs, c)
	if usage != nil {
		used, most := amountOf(usage), amount{}
		if f.excess != nil {
			most = *f.excess
		}
		f.excess = &amount{max(most.output, used.output), max(most.tokens, used.tokens-input.tokens), max(most.cost, used.cost-input.cost)}
		f.unrecorded[c] = f.unrecorded[c].plus(used)
	}
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// recorded says that the journal's figures now hold all that the call has used.
func (f *inFlight) recorded(c *call) { delete(f.unrecorded, c) }
