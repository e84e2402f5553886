package vm

import (
	"slices"
	"weak"

	"github.com/dop251/goja"
)

const maxDependencies = 32

// mark sums up the writers that something follows, in independent maxima.
type mark struct {
	position  int64 // of their write marks
	lastWrite int64
	call      uint32 // that made lastWrite
	attempt   int64  // where the attempt began that made lastWrite
}

// loosely is what to follow of writers that something only may have waited for: a record
// is stale if one of them wrote again in a later attempt, and not for having run beside them.
func (m mark) loosely() mark { return mark{m.attempt, m.attempt, m.call, m.attempt} }

func (m *mark) raise(to mark) {
	m.position, m.attempt = max(m.position, to.position), max(m.attempt, to.attempt)
	if to.lastWrite > m.lastWrite {
		m.lastWrite, m.call = to.lastWrite, to.call
	}
}

// lane is the script's body, one thunk of a parallel() or one item of a pipeline().
type lane struct {
	parent *lane
	mark   mark
	phase  string
	// after holds the latest calls that the lane waited for, ascending. Lanes
	// and calls share these slices, so one is replaced and never changed.
	after []uint32
	// woken is the last waking that the lane took in.
	woken int

	// Its place in a fan-out; the body has none.
	fan   *fanOut
	index int32
	stage int32
}

func (l *lane) follows() (m mark) {
	for ; l != nil; l = l.parent {
		m.raise(l.mark)
	}
	return m
}

// supersede gives the calls of after, less those that are behind the added ones, plus the added ones.
func supersede(after, behind, added []uint32) []uint32 {
	next := make([]uint32, 0, len(added))
	for _, id := range after {
		if !slices.Contains(behind, id) {
			next = append(next, id)
		}
	}
	next = append(next, added...)
	slices.Sort(next)
	next = slices.Compact(next)
	return next[max(0, len(next)-maxDependencies):]
}

// lanes knows which lane is running, and what woke it. It is the
// goja.AsyncContextTracker of every realm.
type lanes struct {
	// current is nil in the engine's own jobs, such as one promise adopting another.
	current *lane
	last    *lane

	// Every lane that resumes in this turn follows wake, and depends on waker.
	wake   mark
	waker  *call
	waking int

	// all sums up every writer that has settled.
	all mark
	// delivered has what each call's promise woke, for the lanes that await it later.
	delivered map[weak.Pointer[goja.Promise]]mark

	races races
}

func (ls *lanes) beginTurn() { ls.wake, ls.waker = mark{}, nil }

// raiseWake adds to what the lanes that resume from now on in this turn follow.
func (ls *lanes) raiseWake(to mark) {
	ls.wake.raise(to)
	ls.waking++
}

// settled records that a call's result is about to be delivered.
func (ls *lanes) settled(c *call, wrote mark) {
	if c.timer == nil {
		ls.waker = c
	}
	c.lane.mark.raise(wrote)
	ls.raiseWake(c.lane.follows())
	ls.awaken(c.lane)
	ls.all.raise(wrote)
	if c.timer == nil {
		ls.delivered[weak.Make(c.promise)] = ls.wake
	}
}

// awaited is told of each promise that is about to get a reaction. One that has already
// settled wakes nobody, and the engine does not say what settled it, unless a call did.
func (ls *lanes) awaited(promise *goja.Promise) {
	if promise.State() == goja.PromiseStatePending || ls.all == (mark{}) {
		return
	}
	behind, known := ls.delivered[weak.Make(promise)]
	if !known {
		behind = ls.all.loosely()
	}
	ls.wake.raise(behind)
}

func (ls *lanes) awaken(l *lane) {
	ls.last = l
	l.mark.raise(ls.wake)
	if l.woken == ls.waking {
		return
	}
	l.woken = ls.waking
	// It may go on to settle a promise that the next lane awaits.
	ls.wake.raise(l.follows().loosely())
	if ls.waker != nil {
		l.after = supersede(l.after, ls.waker.after, []uint32{ls.waker.id})
	}
}

// active is the lane that a call belongs to. A hand-made thenable runs in no
// lane, and counts as part of the one that ran before it.
func (ls *lanes) active() *lane {
	if ls.current != nil {
		return ls.current
	}
	return ls.last
}

// within runs f in a lane. An uncatchable panic skips the restore, but also ends the script.
func (ls *lanes) within(l *lane, f func()) {
	outer := ls.current
	ls.current, ls.last = l, l
	f()
	ls.current = outer
}

// stranded is the context of a reaction that belongs to a strand. Most have only a lane.
type stranded struct {
	lane   *lane
	strand *strand
}

func (ls *lanes) Grab() any {
	if ls.races.current != nil {
		return stranded{ls.current, ls.races.current}
	}
	return ls.current
}

func (ls *lanes) Resumed(grabbed any) {
	if context, ok := grabbed.(stranded); ok {
		ls.races.reached(context.strand)
		grabbed = context.lane
	}
	if ls.current = grabbed.(*lane); ls.current != nil {
		ls.awaken(ls.current)
	}
}

func (ls *lanes) Exited() { ls.current = nil }
