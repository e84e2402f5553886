package vm

import (
	"cmp"
	"fmt"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/script/subprocess"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// maxOpenCalls is twice the most agents that a run may have.
const maxOpenCalls = 200_000

// call is a request that the runner has yet to settle.
type call struct {
	id    uint32
	size  int32
	realm *realm
	lane  *lane
	after []uint32
	site  goja.StackFrame

	timer   *timer // or else:
	promise *goja.Promise
	resolvers
	// complete, if set, adds to the result what JSON cannot carry.
	complete func(goja.Value)
	// sample is a result of the usual shape, for a probe.
	sample string
}

type timer struct {
	callback  goja.Value
	arguments []goja.Value
	// setBy is the probe that set it, if any did.
	setBy *strand
}

// request makes a call and gives the promise of its result.
func (r *realm) request(request *scriptv1.Call) goja.Value { return r.requestThen(request, nil) }

func (r *realm) requestThen(request *scriptv1.Call, complete func(goja.Value)) goja.Value {
	promise, settle := r.promises.make()
	c := r.open(request)
	c.promise, c.resolvers, c.complete = promise.Export().(*goja.Promise), settle, complete
	c.sample = sampleResult(request)
	r.requested++
	return promise
}

func (r *realm) open(request *scriptv1.Call) *call {
	in := r.lanes.active()
	r.lastCall++
	c := &call{id: r.lastCall, realm: r, lane: in, after: in.after, site: r.site()}
	r.calls[c.id] = c

	follows := in.follows()
	request.Id, request.DependsOn = c.id, in.after
	request.Follows, request.FollowsWrite, request.FollowsCall = follows.position, follows.lastWrite, follows.call
	request.SettledWriteAttempt = r.lanes.all.attempt
	request.Phase, request.StepId = cmp.Or(request.Phase, in.phase), cmp.Or(request.StepId, r.stepID)
	c.size = int32(r.link.emit(&scriptv1.Event{Kind: &scriptv1.Event_Call{Call: request}}))
	r.callBytes += int(c.size)
	r.limitOpenCalls()
	return c
}

// limitOpenCalls counts what the runner holds on the script's behalf. The script's
// own memory says little about that, since its calls can all share one long prompt.
func (r *realm) limitOpenCalls() {
	switch {
	case len(r.calls)+len(r.nested.waiting) > maxOpenCalls:
		r.js.Interrupt(fmt.Sprintf("the script has more than %d calls under way: look for a loop without an await", maxOpenCalls))
	case r.callBytes > subprocess.MaxMemory:
		r.js.Interrupt(subprocess.OutOfMemory + " for the prompts of calls under way")
	}
}

func (l *loop) close(c *call) {
	delete(l.calls, c.id)
	l.callBytes -= int(c.size)
}

func (l *loop) settle(s *scriptv1.Settlement) {
	c := l.calls[s.GetCall()]
	if c == nil { // a timer that was cleared meanwhile
		return
	}
	l.close(c)
	l.spent += s.GetOutputTokens()
	l.lanes.settled(c, mark{s.GetWriteMark(), s.GetLastWrite(), c.id, s.GetWriteAttempt()})
	l.lanes.races.deliver(c, func() {
		if c.timer != nil {
			c.realm.fire(c, s)
		} else {
			c.realm.deliver(c, s)
		}
	})
}

func (r *realm) deliver(c *call, s *scriptv1.Settlement) {
	if s.GetRejection() != "" {
		call1(c.reject, r.failures.errorOf(r.failures.refusal(c.site, s.GetRejection(), s.GetFatal())))
		return
	}
	result := makeSearchable(r.js, r.json.decode(s.GetValueJson()))
	if c.complete != nil {
		c.complete(result)
	}
	call1(c.resolve, result)
}

// fire runs a timer's callback. A refused timer has no promise to reject, so it ends the script.
func (r *realm) fire(c *call, s *scriptv1.Settlement) {
	if s.GetRejection() != "" {
		r.outcome = &scriptv1.Outcome{Problem: r.failures.refusal(c.site, s.GetRejection(), false).problem, Fatal: s.GetFatal()}
		return
	}
	r.lanes.within(c.lane, func() {
		if ex := r.js.Try(func() { r.invoke(c.timer.callback, c.timer.arguments...) }); ex != nil {
			r.reportFailure("setTimeout", r.failures.of(ex.Value()))
		}
	})
}
