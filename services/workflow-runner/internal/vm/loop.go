package vm

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"
	"weak"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/script"
	"github.com/skein/skein/pkg/script/subprocess"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

func init() { subprocess.Enter(role, serve) }

// loop is a script's event loop. It takes turns: each hands the script one
// result, and lasts until its microtasks have drained.
type loop struct {
	link  *link
	lanes lanes
	quota quota

	budget, spent int64
	argsDigest    [sha256.Size]byte

	calls     map[uint32]*call // made and not yet settled
	callBytes int
	lastCall  uint32
	requested int                    // calls other than timers, and nested workflows
	arrived   []*scriptv1.Settlement // by order

	nested   nesting
	handoffs []func() // what one realm left for another to do in this turn

	unhandled map[*goja.Promise]rejection
	rejected  int

	// running is also read by the watchdog's goroutine.
	running atomic.Pointer[goja.Runtime]
	outcome *scriptv1.Outcome
	aborted bool // no more of the script may run

	ignoredOptions map[[2]string]bool // by function and name, those that have had their warning
	warned         map[string]bool
}

func serve(watchdog *subprocess.Watchdog) {
	l := &loop{link: newLink(watchdog), calls: map[uint32]*call{}, unhandled: map[*goja.Promise]rejection{}}
	l.ignoredOptions, l.warned = map[[2]string]bool{}, map[string]bool{}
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
		l.link.end(l.outcome)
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
	top.read.lenient = start.GetLenientOptions()
	l.budget, l.link.replaying = start.GetBudget(), start.GetReplaying()
	l.argsDigest = sha256.Sum256([]byte(start.GetArgsJson()))
	if start.GetReplaying() {
		l.link.watchdog.Hurry() // a replay waits for no model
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
	l.reportUnfinished()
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
		if next.GetDeferred() {
			next.ValueJson = l.fetch(next.GetCall())
		}
		l.turn(func() { l.settle(next) })
	case len(l.calls) > 0:
		l.link.reportIdle()
		l.receive()
	default:
		l.fail(&scriptv1.Problem{File: file, Message: "the script awaits a promise that can never settle: no call or timer is under way"})
	}
}

// fetch asks for a value that the runner left in the store until its turn came.
func (l *loop) fetch(call uint32) string {
	l.link.flush()
	l.link.send(&scriptv1.FromScript{Fetch: call})
	for {
		if message := l.receive(); message.FetchedJson != nil {
			return message.GetFetchedJson()
		}
	}
}

// reportUnfinished says what became of the work that is still open when the script has returned.
func (l *loop) reportUnfinished() {
	if l.outcome.GetProblem() != nil {
		return
	}
	for _, unstarted := range l.nested.waiting {
		l.reportFailure("workflow()", unstarted.caller.failures.refusal(unstarted.site, "the script returned without awaiting it", false))
	}
	l.nested.waiting = nil
	unawaited := (&prober{loop: l, races: &l.lanes.races}).unawaited()
	l.outcome.Unawaited = unawaited
}

func (l *loop) receive() *scriptv1.ToScript {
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
	return message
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
