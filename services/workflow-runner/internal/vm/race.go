package vm

import (
	"cmp"
	"strconv"

	"github.com/dop251/goja"
)

// A call that is still open when the script returns is work left undone, unless it lost a race.
//
// A call's own promise shows when it enters one. Any other promise, such as an async function's, does not
// say which calls it waits for. Then all the work that the lane has under way counts as being in the race,
// together with the calls that this work goes on to make.

// race is a Promise.race() or a Promise.any() over promises that are not calls' own.
type race struct {
	promise *goja.Promise
	// lastCall is the latest that was made before it.
	lastCall uint32
	// resumed says that the script has gone on from its result.
	resumed bool
}

func (r *realm) watchRaces() {
	for _, name := range []string{"race", "any"} {
		original := r.promiseClass.Get(name).Export().(native)
		r.define(r.promiseClass, name, r.function(name, func(c goja.FunctionCall) goja.Value {
			result := original(c)
			if promise, ok := result.Export().(*goja.Promise); ok && !r.markEntrants(c.Argument(0)) {
				r.lanes.active().race = &race{promise: promise, lastCall: r.lastCall}
			}
			return result
		}))
	}
}

// markEntrants marks the calls whose promises are in a list, and reports whether timers can account for the rest.
func (r *realm) markEntrants(list goja.Value) bool {
	array, ok := asArray(list)
	if !ok {
		return false
	}
	length, others := array.Get("length").ToInteger(), 0
	for i := range length {
		element, ok := array.Get(strconv.FormatInt(i, 10)).(*goja.Object)
		if !ok || tagOf(element) != "Promise" {
			continue
		}
		promise, _ := element.Export().(*goja.Promise)
		if c := r.byPromise[promise]; c != nil {
			c.raced = true
		} else if promise != nil && promise.State() == goja.PromiseStatePending {
			others++
		}
	}
	for id := r.lastCall; id > 0 && int64(r.lastCall-id) < length; id-- {
		if c := r.calls[id]; c != nil && c.timer != nil {
			others--
		}
	}
	return others <= 0
}

// originOf gives the first call in the line of work that a lane's new call continues.
// The code that goes on from a race's result begins a new line.
func (l *loop) originOf(in *lane, id uint32) uint32 {
	for ; in != nil; in = in.parent {
		if in.race != nil && !in.race.resumed && in.race.promise.State() != goja.PromiseStatePending {
			in.race.resumed, l.origin = true, 0
		}
	}
	return cmp.Or(l.origin, id)
}

// outraced gives the open calls that lost a race.
func (l *loop) outraced() (ids []uint32) {
	for _, c := range l.calls {
		lost := c.raced
		for in := c.lane; in != nil && !lost; in = in.parent {
			lost = in.race != nil && c.origin <= in.race.lastCall
		}
		if lost {
			ids = append(ids, c.id)
		}
	}
	return ids
}
