package vm

import (
	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

const maxCallDepth = 10_000

// native is a function as goja calls it. Unlike a goja.Callable it throws by
// panicking, and never drains microtasks in the middle of another job.
type native = func(goja.FunctionCall) goja.Value

// interpreter is a goja runtime, with the means to make and call its functions.
type interpreter struct {
	js *goja.Runtime
	// Built-ins as they were before the script could replace them.
	errorClass       *goja.Object
	apply, stringify native
}

func newInterpreter() *interpreter {
	in := &interpreter{js: goja.New()}
	in.js.SetMaxCallStackSize(maxCallDepth)
	in.js.SetParserOptions(parser.WithDisableSourceMaps)
	in.errorClass = in.builtin("Error")
	in.apply = in.builtin("Function", "prototype", "call").Export().(native)
	in.stringify = in.builtin("JSON", "stringify").Export().(native)
	return in
}

func (in *interpreter) builtin(path ...string) *goja.Object {
	object := in.js.GlobalObject()
	for _, name := range path {
		object = object.Get(name).ToObject(in.js)
	}
	return object
}

// define adds a property as built-ins have them: replaceable, and not enumerated.
func (in *interpreter) define(object *goja.Object, name string, value goja.Value) {
	_ = object.DefineDataProperty(name, value, goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE)
}

// function names f, or stack traces would show its Go name.
func (in *interpreter) function(name string, f native) *goja.Object {
	object := in.js.ToValue(f).(*goja.Object)
	_ = object.DefineDataProperty("name", in.js.ToValue(name), goja.FLAG_FALSE, goja.FLAG_TRUE, goja.FLAG_FALSE)
	return object
}

func (in *interpreter) procedure(name string, f func(goja.FunctionCall)) *goja.Object {
	return in.function(name, func(c goja.FunctionCall) goja.Value {
		f(c)
		return goja.Undefined()
	})
}

func call1(f native, argument goja.Value) goja.Value {
	return f(goja.FunctionCall{This: goja.Undefined(), Arguments: []goja.Value{argument}})
}

func (in *interpreter) invoke(function goja.Value, arguments ...goja.Value) goja.Value {
	return in.apply(goja.FunctionCall{This: function, Arguments: append([]goja.Value{goja.Undefined()}, arguments...)})
}

func (in *interpreter) construct(class *goja.Object, argument goja.Value) *goja.Object {
	object, err := in.js.New(class, argument)
	if err != nil {
		panic(err)
	}
	return object
}

func (in *interpreter) throw(format string, args ...any) {
	panic(in.js.NewTypeError(append([]any{format}, args...)...))
}

// display shows any value in a log line, and never throws.
func (in *interpreter) display(v goja.Value) (text string) {
	if object, ok := v.(*goja.Object); ok && object.ClassName() != "Error" && object.ClassName() != "RegExp" && tagOf(v) == "" {
		var encoded goja.Value
		if in.js.Try(func() { encoded = call1(in.stringify, v) }) == nil && goja.IsString(encoded) {
			return encoded.String()
		}
	}
	if in.js.Try(func() { text = v.String() }) != nil {
		return "[object]"
	}
	return text
}

// site is where the script called the function that is running.
func (in *interpreter) site() goja.StackFrame {
	var frames [2]goja.StackFrame
	in.js.CaptureCallStack(len(frames), frames[:0])
	return frames[1]
}
