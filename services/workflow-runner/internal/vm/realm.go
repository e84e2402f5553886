package vm

import (
	"errors"
	"fmt"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/skein/skein/pkg/script"
	"github.com/skein/skein/pkg/script/subprocess"
)

const (
	maxCallDepth = 10_000
	maxResult    = 64 << 20
)

// native is a function as goja calls it. Unlike a goja.Callable it throws by
// panicking, and never drains microtasks in the middle of another job.
type native = func(goja.FunctionCall) goja.Value

// realm is one script's globals: the run's own, or those of a workflow() that it calls.
type realm struct {
	*loop
	js      *goja.Runtime
	program *script.Program
	child   bool
	stepID  string // for the calls that name none

	// Built-ins as they were before the script could replace them.
	errorClass              *goja.Object
	apply, parse, stringify native
	promises

	task    func()
	runTask goja.Callable

	// One pair of reactions serves every lane.
	laneGave, laneThrew goja.Value
	forking             int // fan-outs on the stack

	origins map[*goja.Object]*failure // of the errors that the script did not make

	warnedOfLocale bool
	lenientOptions bool
}

func newRealm(l *loop, program *script.Program) *realm {
	js := goja.New()
	r := &realm{loop: l, js: js, program: program, origins: map[*goja.Object]*failure{}}
	js.SetMaxCallStackSize(maxCallDepth)
	js.SetParserOptions(parser.WithDisableSourceMaps)
	js.SetAsyncContextTracker(&l.lanes)
	js.SetPromiseRejectionTracker(r.trackRejection)

	r.errorClass = r.builtin("Error")
	r.apply = r.builtin("Function", "prototype", "call").Export().(native)
	r.parse = r.builtin("JSON", "parse").Export().(native)
	r.stringify = r.builtin("JSON", "stringify").Export().(native)

	r.runTask, _ = goja.AssertFunction(r.procedure("", func(goja.FunctionCall) { r.task() }))
	r.laneGave = r.procedure("", func(c goja.FunctionCall) { r.lanes.current.fan.gave(r.lanes.current, c.Argument(0)) })
	r.laneThrew = r.procedure("", func(c goja.FunctionCall) { r.lanes.current.fan.threw(r.lanes.current, c.Argument(0)) })

	r.preparePromises()
	r.watchRaces()
	r.installAPI()
	r.installPolyfills()
	return r
}

// start runs the script in a lane, and calls done when it has returned or thrown.
func (r *realm) start(in *lane, argsJSON string, done func(resultJSON string, f *failure)) {
	threw := func(thrown goja.Value) { done("", r.failureOf(thrown)) }
	returned := func(result goja.Value) {
		var text string
		if ex := r.js.Try(func() { text = r.exportJSON("the script's result", result, maxResult) }); ex != nil {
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
		r.define(r.js.GlobalObject(), "args", r.fromJSON(argsJSON))
		r.installBudget()
		r.lanes.within(in, func() {
			r.onSettled(r.invoke(body),
				r.procedure("", func(c goja.FunctionCall) { returned(c.Argument(0)) }),
				r.procedure("", func(c goja.FunctionCall) { threw(c.Argument(0)) }))
		})
	})
}

// drain runs a task, and then the realm's microtasks until none is left.
func (r *realm) drain(task func()) {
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

func (r *realm) builtin(path ...string) *goja.Object {
	object := r.js.GlobalObject()
	for _, name := range path {
		object = object.Get(name).ToObject(r.js)
	}
	return object
}

// define adds a property as built-ins have them: replaceable, and not enumerated.
func (r *realm) define(object *goja.Object, name string, value goja.Value) {
	_ = object.DefineDataProperty(name, value, goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE)
}

// function names f, or stack traces would show its Go name.
func (r *realm) function(name string, f native) *goja.Object {
	object := r.js.ToValue(f).(*goja.Object)
	_ = object.DefineDataProperty("name", r.js.ToValue(name), goja.FLAG_FALSE, goja.FLAG_TRUE, goja.FLAG_FALSE)
	return object
}

func (r *realm) procedure(name string, f func(goja.FunctionCall)) *goja.Object {
	return r.function(name, func(c goja.FunctionCall) goja.Value {
		f(c)
		return goja.Undefined()
	})
}

// asyncFunction turns what f throws into a rejection.
func (r *realm) asyncFunction(name string, f native) *goja.Object {
	return r.function(name, func(c goja.FunctionCall) (promise goja.Value) {
		if ex := r.js.Try(func() { promise = f(c) }); ex != nil {
			var settle resolvers
			promise, settle = r.newPromise()
			call1(settle.reject, ex.Value())
		}
		return promise
	})
}

func call1(f native, argument goja.Value) goja.Value {
	return f(goja.FunctionCall{This: goja.Undefined(), Arguments: []goja.Value{argument}})
}

func (r *realm) invoke(function goja.Value, arguments ...goja.Value) goja.Value {
	return r.apply(goja.FunctionCall{This: function, Arguments: append([]goja.Value{goja.Undefined()}, arguments...)})
}

func (r *realm) construct(class *goja.Object, argument goja.Value) *goja.Object {
	object, err := r.js.New(class, argument)
	if err != nil {
		panic(err)
	}
	return object
}
