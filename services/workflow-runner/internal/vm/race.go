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
	// It also gives up after this many other steps, as in an endless chain of promises.
	maxPostponed = 20 * maxFollowUps
)

// strand is a piece of waiting work: a combinator such as Promise.all(), a fan-out, or a stretch of what a probe set off.
type strand struct {
	isRace, isProbe bool
	// lost says that the strand is a decided race, or leads to one.
	lost bool
	// behind are the strands that lead to this one, and so share its fate.
	behind []*strand
}

func (s *strand) leadsTo(next *strand) {
	if next.lost {
		s.lose()
	} else {
		next.behind = append(next.behind, s)
	}
}

func (s *strand) lose() {
	if !s.lost {
		s.lost = true
		for _, earlier := range s.behind {
			earlier.lose()
		}
	}
}

// races finds the losers among a script's open calls.
type races struct {
	// begun says that the script has made a race. Without one there is no loser to look for.
	begun bool
	// current is the strand that a new reaction to a promise belongs to; nil for none.
	current *strand
	// probe is set while one is under way, and postponed is what it has left for later.
	probe     *strand
	postponed []func()
}

// watch has a realm's combinators put their reactions in a strand, and settle through it.
func (rs *races) watch(r *realm) {
	p := r.promises
	// A combinator that is called on this class takes from it the functions that settle its promise.
	class := r.js.ToValue(func(c goja.ConstructorCall) *goja.Object {
		promise, own := p.make()
		combinator := rs.current
		r.invoke(c.Argument(0), rs.through(r, combinator, own.resolve), rs.through(r, combinator, own.reject))
		return promise
	}).(*goja.Object)
	r.define(class, "resolve", r.function("resolve", func(c goja.FunctionCall) goja.Value {
		return p.promiseResolve(goja.FunctionCall{This: p.class, Arguments: c.Arguments})
	}))

	for name, isRace := range map[string]bool{"race": true, "any": true, "all": false, "allSettled": false} {
		original := p.class.Get(name).Export().(native)
		r.define(p.class, name, r.function(name, func(c goja.FunctionCall) goja.Value {
			if isSubclass := c.This != goja.Value(p.class); isSubclass {
				return original(c)
			}
			outer, combinator := rs.current, &strand{isRace: isRace}
			rs.reached(combinator)
			rs.current, rs.begun = combinator, rs.begun || isRace
			defer func() { rs.current = outer }()
			return original(goja.FunctionCall{This: class, Arguments: c.Arguments})
		}))
	}
}

// through gives a function that settles a promise by way of settle.
func (rs *races) through(r *realm, s *strand, settle native) goja.Value {
	return r.js.ToValue(func(c goja.FunctionCall) goja.Value {
		value := c.Argument(0)
		rs.settle(r, s, func() { call1(settle, value) })
		return goja.Undefined()
	})
}

// separateWaits has whatever a probe leaves waiting go on apart from the rest. Otherwise, after
// forgotten.then(() => shared), the race that shared itself leads to would seem to follow from the forgotten call too.
func (rs *races) separateWaits(r *realm) {
	if rs.probe == nil {
		return
	}
	r.promises.intercept(func(then func(fulfilled, rejected goja.Value), standIn resolvers) {
		waiter, wait := rs.current, &strand{}
		rs.current = nil
		then(rs.through(r, wait, standIn.resolve), rs.through(r, wait, standIn.reject))
		rs.current = waiter
	})
}

// settle ends a combinator or a fan-out. A probe postpones that, to tell what waits for it from what waits for its last entrant.
func (rs *races) settle(r *realm, s *strand, settle func()) {
	if rs.probe == nil {
		s.lost = s.isRace
		settle()
		return
	}
	rs.reached(s)
	rs.postponed = append(rs.postponed, func() {
		s.leadsTo(rs.beginProbe())
		r.drain(settle)
	})
}

func (rs *races) beginProbe() *strand {
	rs.probe = &strand{isProbe: true}
	rs.current = rs.probe
	return rs.probe
}

// reached is told of each strand that the script is about to go on with.
func (rs *races) reached(s *strand) {
	switch probe := rs.probe; {
	case probe == nil, probe == s:
	case s.isProbe:
		// An earlier probe waited for this one. It shares in what comes from here on, and not in what came before.
		rest := rs.beginProbe()
		probe.leadsTo(rest)
		s.leadsTo(rest)
	default:
		probe.leadsTo(s)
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
				probes[id] = rs.beginProbe()
				rs.playOut(l, c, lastMade+maxOpenCalls)
			}
		}
	}
	return slices.DeleteFunc(open, func(id uint32) bool { return probes[id] == nil || !probes[id].lost })
}

// playOut settles a call with a made-up result, and then the calls that this leads to, up to the id last.
func (rs *races) playOut(l *loop, first *call, last uint32) {
	next := l.lastCall + 1
	settleMadeUp(l, first, false)
	for count, steps := 0, 0; count < maxFollowUps && steps < maxPostponed && !l.aborted; {
		switch {
		case len(l.nested.waiting) > 0:
			l.nested.waiting[0].answer = &scriptv1.NestedSource{Rejection: scriptHasReturned}
			l.turn(l.nested.startNext)
			count++
		case next <= min(l.lastCall, last):
			if c := l.calls[next]; c != nil {
				settleMadeUp(l, c, count >= nullResults)
			}
			next, count = next+1, count+1
		case len(rs.postponed) > 0:
			settle := rs.postponed[0]
			rs.postponed = rs.postponed[1:]
			l.turn(settle)
			steps++
		default:
			return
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
