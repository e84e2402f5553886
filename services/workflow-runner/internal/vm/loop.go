package vm

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/script"
	"github.com/skein/skein/pkg/script/subprocess"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// replayGCPercent trades size back for speed: a replay waits for no model, and frequent collections would take half its time.
const replayGCPercent = 150

func init() { subprocess.Enter(role, serve) }

// loop is a script's event loop. It takes turns: each hands the script one
// result, and lasts until its microtasks have drained.
type loop struct {
	link  *link
	lanes lanes
	quota quota

	budget, spent int64

	calls     map[uint32]*call // made and not yet settled
	callBytes int
	lastCall  uint32
	arrived   []*scriptv1.Settlement // by order

	nested   nesting
	handoffs []func() // what one realm left for another to do in this turn

	unhandled map[*goja.Promise]rejection
	rejected  int

	// running is also read by the watchdog's goroutine.
	running atomic.Pointer[goja.Runtime]
	outcome *scriptv1.Outcome
	aborted bool // no more of the script may run
}

func serve(watchdog *subprocess.Watchdog) {
	l := &loop{link: newLink(watchdog), calls: map[uint32]*call{}, unhandled: map[*goja.Promise]rejection{}}
	l.lanes.delivered = map[weak.Pointer[goja.Promise]]mark{}
	watchdog.OnLimit(func(cause string) {
		if runtime := l.running.Load(); runtime != nil {
			runtime.Interrupt(cause)
		}
	})
	source := l.link.receive().GetCompile()
	defer func() {
		if cause := recover(); cause != nil {
			message := clip(fmt.Sprintf("the JavaScript engine crashed: %v", cause), maxMessageText)
			l.outcome = &scriptv1.Outcome{Problem: &scriptv1.Problem{File: source.GetFile(), Message: message}}
		}
		l.link.send(&scriptv1.FromScript{Outcome: l.outcome})
	}()
	l.run(source)
}

func (l *loop) run(source *scriptv1.Source) {
	l.link.watchdog.Begin()
	program, problems := script.Compile(source)
	if len(problems) > 0 {
		l.fail(problems[0])
		return
	}
	l.link.send(&scriptv1.FromScript{Compiled: &scriptv1.Compiled{Meta: program.Meta}})
	// While the runner is still recording the run.
	top := newRealm(l, program)

	start := l.link.receive().GetStart()
	l.budget, l.link.replaying = start.GetBudget(), start.GetReplaying()
	if start.GetReplaying() {
		debug.SetGCPercent(replayGCPercent)
	}
	l.turn(func() {
		top.start(&lane{}, start.GetArgsJson(), func(resultJSON string, f *failure) {
			l.outcome = &scriptv1.Outcome{ResultJson: resultJSON}
			if f != nil {
				l.outcome = &scriptv1.Outcome{Problem: f.problem, Fatal: f.fatal}
			}
		})
	})
	for l.outcome == nil {
		l.step(source.GetFile())
	}
	l.reportUnhandled()
}

func (l *loop) step(file string) {
	l.link.askForClaims()
	switch {
	case l.link.claimsDue > 0:
		l.receive()
	case l.nested.ready():
		l.turn(l.nested.startNext)
	case len(l.nested.waiting) > 0:
		l.link.flush()
		l.receive()
	case len(l.arrived) > 0:
		next := l.arrived[0]
		l.arrived[0], l.arrived = nil, l.arrived[1:]
		l.turn(func() { l.settle(next) })
	case len(l.calls) > 0:
		l.link.reportIdle()
		l.receive()
	default:
		l.fail(&scriptv1.Problem{File: file, Message: "the script awaits a promise that can never settle: no call or timer is under way"})
	}
}

func (l *loop) receive() {
	message := l.link.receive()
	for _, source := range message.GetNested() {
		l.nested.accept(source)
	}
	settlements := message.GetSettlements()
	slices.SortStableFunc(settlements, func(a, b *scriptv1.Settlement) int { return cmp.Compare(a.GetOrder(), b.GetOrder()) })
	for _, s := range settlements {
		after, _ := slices.BinarySearchFunc(l.arrived, s.GetOrder(), func(e *scriptv1.Settlement, order int64) int {
			return cmp.Or(cmp.Compare(e.GetOrder(), order), -1)
		})
		l.arrived = slices.Insert(l.arrived, after, s)
	}
}

func (l *loop) turn(first func()) {
	l.link.watchdog.Begin()
	l.lanes.beginTurn()
	first()
	for len(l.handoffs) > 0 && l.outcome == nil {
		next := l.handoffs[0]
		l.handoffs = l.handoffs[1:]
		next()
	}
}

func (l *loop) fail(problem *scriptv1.Problem) { l.outcome = &scriptv1.Outcome{Problem: problem} }
