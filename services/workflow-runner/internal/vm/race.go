package vm

import (
	"maps"
	"slices"

	"github.com/dop251/goja"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// A call that is still open when the script returns is work left undone, unless it lost a race: a Promise.race()
// or a Promise.any() that was decided while one of its entrants still waited for the call.
//
// A promise does not say what it waits for, so that is found out by trying. Once the script's result is fixed, and
// with nothing more reaching the runner, each open call gets a made-up result. If that leads on to a decided race,
// the call was a loser. If it leads nowhere, as after forEach(async …), it was forgotten.

const (
	// The calls that a probe leads to are given null at first, as failed agents are. Then they throw, which ends most loops.
	nullResults = 10
	// A probe gives up after maxFollowUps of them, and all probes together after maxOpenCalls.
	maxFollowUps = 1000
)

// strand is a piece of waiting work: a combinator such as Promise.all(), a fan-out, or what one probe set off.
// Strands that wait for each other are merged, so that all the calls behind one entrant share its fate.
type strand struct {
	merged *strand
	// promise is a combinator's.
	promise *goja.Promise
	// isRace says that it is a race which no probe has reached yet, and decided that it was over before the first one did.
	isRace, decided bool
	// lost says that the strand has led to a decided race.
	lost bool
}

func (s *strand) root() *strand {
	for s.merged != nil {
		if s.merged.merged != nil {
			s.merged = s.merged.merged
		}
		s = s.merged
	}
	return s
}

func (s *strand) isSettled() bool {
	return s.promise != nil && s.promise.State() != goja.PromiseStatePending
}

// races finds the losers among a script's open calls.
type races struct {
	// begun says that the script has made a race. Without one there is no loser to look for.
	begun bool
	// current is the strand that a new reaction to a promise belongs to; nil for none.
	current *strand
	// probe is set while one is under way, and ofTimer says that it began with a timer.
	probe   *strand
	ofTimer bool
}

// watch has a realm's combinators put their reactions in a strand.
func (rs *races) watch(p *promises) {
	for name, isRace := range map[string]bool{"race": true, "any": true, "all": false, "allSettled": false} {
		original := p.class.Get(name).Export().(native)
		p.define(p.class, name, p.function(name, func(c goja.FunctionCall) goja.Value {
			if rs.probe != nil {
				return original(c)
			}
			outer, combinator := rs.current, &strand{isRace: isRace}
			rs.current, rs.begun = combinator, rs.begun || isRace
			defer func() { rs.current = outer }()
			result := original(c)
			combinator.promise, _ = result.Export().(*goja.Promise)
			return result
		}))
	}
}

// reached is told of each strand that the script is about to go on with.
func (rs *races) reached(s *strand) {
	if rs.probe == nil {
		return
	}
	if s.isRace {
		s.isRace, s.decided = false, s.isSettled()
	}
	switch probe, other := rs.probe.root(), s.root(); {
	case s.decided:
		probe.lost = true
	case rs.ofTimer && s.isSettled():
		// One deadline may be in many races, which does not make them wait for each other.
	case probe != other:
		other.merged, probe.lost = probe, probe.lost || other.lost
	}
}

// losers gives the open calls that lost a race. No more of the script can run in earnest after it.
func (rs *races) losers(l *loop) (ids []uint32) {
	if !rs.begun {
		return nil
	}
	outcome, lastMade := l.outcome, l.lastCall
	l.outcome, l.link.muted = nil, true
	defer func() { l.outcome = outcome }()

	open, probes := slices.Sorted(maps.Keys(l.calls)), map[uint32]*strand{}
	// Timers go last, so that a timeout does not end the work which a call's probe has yet to go through.
	for _, timers := range []bool{false, true} {
		for _, id := range open {
			if c := l.calls[id]; c != nil && (c.timer != nil) == timers && !l.aborted {
				rs.probe, rs.ofTimer = &strand{}, timers
				rs.current, probes[id] = rs.probe, rs.probe
				playOut(l, c, lastMade+maxOpenCalls)
			}
		}
	}
	return slices.DeleteFunc(open, func(id uint32) bool { return probes[id] == nil || !probes[id].root().lost })
}

// playOut settles a call with a made-up result, and then the calls that this leads to, up to the id last.
func playOut(l *loop, first *call, last uint32) {
	next := l.lastCall + 1
	settleMadeUp(l, first, false)
	for count := 0; count < maxFollowUps && !l.aborted; count++ {
		switch {
		case len(l.nested.waiting) > 0:
			l.nested.waiting[0].answer = &scriptv1.NestedSource{Rejection: scriptHasReturned}
			l.turn(l.nested.startNext)
		case next > min(l.lastCall, last):
			return
		default:
			if c := l.calls[next]; c != nil {
				settleMadeUp(l, c, count >= nullResults)
			}
			next++
		}
	}
}

const scriptHasReturned = "the script has returned"

func settleMadeUp(l *loop, c *call, throws bool) {
	settlement := &scriptv1.Settlement{Call: c.id, ValueJson: "null"}
	if c.complete = nil; throws && c.timer == nil {
		settlement.Rejection = scriptHasReturned
	}
	l.turn(func() { l.settle(settlement) })
}
