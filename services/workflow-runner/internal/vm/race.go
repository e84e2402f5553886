package vm

import "github.com/dop251/goja"

// A call that is still open when the script returns is work left undone, unless it lost a race: a Promise.race()
// or a Promise.any() that was decided while one of its entrants still waited for the call.
//
// A promise does not say what it waits for, so that is found out by trying. Once the script's result is fixed, and
// with nothing more reaching the runner, each open call gets a made-up result. If that leads on to a decided race,
// the call was a loser. If it leads nowhere, as after forEach(async …), it was forgotten.
// Such a try is a probe. A call that a nested workflow left open may instead get its real result, and that is its probe.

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
	// probes has the probe of each call, other than a timer, that has had one. settledBy has the same by the call's promise.
	probes    map[uint32]*strand
	settledBy map[*goja.Promise]*strand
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
	if rs.probe == nil || r.promises.intercepted {
		return
	}
	wasOpen := func(promise *goja.Promise) bool {
		return promise.State() == goja.PromiseStatePending || rs.settledBy[promise] != nil
	}
	r.promises.intercept(wasOpen, func(promise *goja.Promise, then func(fulfilled, rejected goja.Value), standIn resolvers) {
		waiter, wait := rs.current, &strand{}
		// After `const a = agent(…), b = agent(…); await b; await a`, a has its probe before anything waits for it.
		if earlier := rs.settledBy[promise]; earlier != nil {
			earlier.leadsTo(wait)
		}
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

// deliver runs the task that gives the script a call's result, and all that follows from it.
func (rs *races) deliver(c *call, task func()) {
	if rs.probe != nil || !c.realm.returned {
		c.realm.drain(task)
		return
	}
	rs.beginProbeOf(c)
	c.realm.drain(task)
	for len(rs.postponed) > 0 && !c.realm.aborted {
		rs.takePostponed()()
	}
	rs.probe, rs.current = nil, nil
}

func (rs *races) takePostponed() (next func()) {
	next, rs.postponed = rs.postponed[0], rs.postponed[1:]
	return next
}

func (rs *races) beginProbeOf(c *call) *strand {
	probe := rs.beginProbe()
	if c.timer != nil {
		if c.timer.setBy != nil {
			c.timer.setBy.leadsTo(probe)
		}
		return probe
	}
	if rs.probes == nil {
		rs.probes, rs.settledBy = map[uint32]*strand{}, map[*goja.Promise]*strand{}
	}
	rs.probes[c.id], rs.settledBy[c.promise] = probe, probe
	return probe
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
