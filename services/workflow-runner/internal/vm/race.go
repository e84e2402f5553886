package vm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dop251/goja"
)

// A call that is still open when the script returns is work left undone, unless it lost a race.
//
// A call's own promise shows when it enters one. Any other promise, such as an async function's, does not say
// which calls it waits for. While such an entrant is pending, the awaited work that the lane had under way counts
// as being in the race, together with the calls that this work goes on to make. If there is more of that work
// than there are entrants, some of it may have been forgotten instead, and the run gets a warning.

// race is a Promise.race() or a Promise.any() over promises that are not calls' own.
type race struct {
	promise  *goja.Promise
	entrants []*goja.Promise
	// lastCall is the latest that was made before it.
	lastCall uint32
	// resumed says that the script has gone on from its result.
	resumed bool
	// earlier is the lane's race before this one, if that still had an entrant at work.
	earlier *race
}

func isPending(promise *goja.Promise) bool { return promise.State() == goja.PromiseStatePending }

func (r *race) pendingEntrants() (count int) {
	for _, entrant := range r.entrants {
		if isPending(entrant) {
			count++
		}
	}
	return count
}

func (r *realm) watchRaces() {
	for _, name := range []string{"race", "any"} {
		original := r.promiseClass.Get(name).Export().(native)
		r.define(r.promiseClass, name, r.function(name, func(c goja.FunctionCall) goja.Value {
			result := original(c)
			if promise, ok := result.Export().(*goja.Promise); ok {
				r.beginRace(promise, c.Argument(0))
			}
			return result
		}))
	}
}

func (r *realm) beginRace(promise *goja.Promise, list goja.Value) {
	begun := &race{promise: promise, lastCall: r.lastCall}
	if array, ok := asArray(list); ok {
		if begun.entrants = r.markEntrants(promise, array); len(begun.entrants) == 0 {
			return
		}
	}
	in := r.lanes.active()
	for begun.earlier = in.race; begun.earlier != nil && begun.earlier.isOver(); {
		begun.earlier = begun.earlier.earlier
	}
	in.race = begun
}

// isOver reports that no entrant is at work. Those of a Set or a generator are not known, so any may be.
func (r *race) isOver() bool {
	return len(r.entrants) > 0 && !slices.ContainsFunc(r.entrants, isPending)
}

// markEntrants marks the calls whose promises are in a race. It gives the other pending promises, unless timers account for them.
func (r *realm) markEntrants(race *goja.Promise, array *goja.Object) (others []*goja.Promise) {
	length, timers := array.Get("length").ToInteger(), 0
	for i := range length {
		element, ok := array.Get(strconv.FormatInt(i, 10)).(*goja.Object)
		if !ok || tagOf(element) != "Promise" {
			continue
		}
		promise, _ := element.Export().(*goja.Promise)
		switch c := r.byPromise[promise]; {
		case c != nil && (c.race == nil || isPending(c.race)):
			c.race = race
		case c == nil && promise != nil && isPending(promise):
			others = append(others, promise)
		}
	}
	for id := r.lastCall; id > 0 && int64(r.lastCall-id) < length; id-- {
		if c := r.calls[id]; c != nil && c.timer != nil {
			timers++
		}
	}
	if len(others) <= timers {
		return nil
	}
	return others
}

// originOf gives the first call in the line of work that a lane's new call continues.
// The code that goes on from a race's result begins a new line.
func (l *loop) originOf(in *lane, id uint32) uint32 {
	for ; in != nil; in = in.parent {
		if in.race != nil && !in.race.resumed && !isPending(in.race.promise) {
			in.race.resumed, l.origin = true, 0
		}
	}
	return cmp.Or(l.origin, id)
}

// outraced gives the open calls that lost a race, and warns if that is in doubt.
func (l *loop) outraced() (ids []uint32) {
	// The calls in each race's own lane. Those of a fan-out inside it are all behind one promise.
	presumed := map[*race]int{}
	for _, c := range l.calls {
		if c.race != nil && !isPending(c.race) {
			ids = append(ids, c.id)
		} else if lost, in := c.presumedRace(); lost != nil {
			if ids = append(ids, c.id); in == c.lane {
				presumed[lost]++
			}
		}
	}
	doubtful := 0
	for lost, calls := range presumed {
		if calls > lost.pendingEntrants() {
			doubtful += calls
		}
	}
	if doubtful > 0 {
		const doubt = "The script returned with %d of its calls open, which were stopped as losers of a race. " +
			"Any that it began outside the race and did not await is work left undone."
		warning := logEvent(fmt.Sprintf(doubt, doubtful), true)
		warning.GetLog().System = true // which puts it among the run's warnings
		l.link.emit(warning)
	}
	return ids
}

// presumedRace gives the decided race that may have a pending entrant waiting for the call, and that race's lane.
func (c *call) presumedRace() (*race, *lane) {
	if !c.awaited {
		return nil, nil
	}
	for in := c.lane; in != nil; in = in.parent {
		for r := in.race; r != nil && c.origin <= r.lastCall; r = r.earlier {
			if !isPending(r.promise) && !r.isOver() {
				return r, in
			}
		}
	}
	return nil, nil
}
