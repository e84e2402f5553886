package vm

import (
	"errors"
	"fmt"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/script"
	"github.com/skein/skein/pkg/script/subprocess"
)

const maxResult = 64 << 20

// realm is one script's globals: the run's own, or those of a workflow() that it calls. It runs the script and makes its calls.
type realm struct {
	*loop
	*interpreter
	program *script.Program
	child   bool
	stepID  string // for the calls that name none
	// returned says that a nested workflow has given its result. What it left open goes on while its caller does.
	returned bool

	read     *argumentReader
	json     *jsonCodec
	failures *failures
	promises *promises

	task    func()
	runTask goja.Callable
}

func newRealm(l *loop, program *script.Program) *realm {
	in := newInterpreter()
	r := &realm{
		loop: l, interpreter: in, program: program,
		read:     &argumentReader{interpreter: in, link: l.link, warned: l.ignoredOptions},
		failures: newFailures(in, program), promises: newPromises(in, l.lanes.awaited),
	}
	r.json = newJSONCodec(in, r.failures)
	in.js.SetAsyncContextTracker(&l.lanes)
	in.js.SetPromiseRejectionTracker(r.trackRejection)
	r.runTask, _ = goja.AssertFunction(r.procedure("", func(goja.FunctionCall) { r.task() }))

	l.lanes.races.watch(r)
	(&globals{r}).install()
	(&polyfills{interpreter: in, warn: l.warn}).install()
	return r
}

// start runs the script in a lane, and calls done when it has returned or thrown.
func (r *realm) start(in *lane, argsJSON string, done func(resultJSON string, f *failure)) {
	threw := func(thrown goja.Value) { done("", r.failures.of(thrown)) }
	returned := func(result goja.Value) {
		var text string
		if ex := r.js.Try(func() { text = r.json.encode("the script's result", result, maxResult) }); ex != nil {
			threw(ex.Value())
			return
		}
		done(text, nil)
	}
	r.running.Store(r.js)
	body, err := r.js.RunProgram(r.program.Code)
	if err == nil && r.program.MetaLiteral != "" {
		var meta goja.Value
		meta, err = r.js.RunString("(" + r.program.MetaLiteral + ")")
		r.define(r.js.GlobalObject(), "meta", meta)
	}
	if err != nil {
		r.abort(err)
		return
	}
	r.drain(func() {
		r.define(r.js.GlobalObject(), "args", r.json.decode(argsJSON))
		(&globals{r}).installBudget()
		r.lanes.within(in, func() {
			r.promises.onSettled(r.invoke(body),
				r.procedure("", func(c goja.FunctionCall) { returned(c.Argument(0)) }),
				r.procedure("", func(c goja.FunctionCall) { threw(c.Argument(0)) }))
		})
	})
}

// drain runs a task, and then the realm's microtasks until none is left.
func (r *realm) drain(task func()) {
	r.lanes.races.separateWaits(r)
	r.task = task
	r.running.Store(r.js)
	if _, err := r.runTask(goja.Undefined()); err != nil {
		r.abort(err)
	}
}

// abort ends the run on an error that no script can catch.
func (r *realm) abort(err error) {
	r.aborted = true
	if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		r.fail(r.program.Locate(overflow.Stack(), subprocess.OutOfStack))
	} else if stopped, ok := errors.AsType[*goja.InterruptedError](err); ok {
		r.fail(r.program.Locate(stopped.Stack(), fmt.Sprint(stopped.Value())))
	} else {
		r.fail(r.program.Locate(nil, clip(err.Error(), maxMessageText)))
	}
}
