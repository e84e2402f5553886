package vm

import (
	"sync"

	"github.com/dop251/goja"
)

// installPolyfills adds what goja lacks, and replaces what it silently does otherwise than V8.
func (r *realm) installPolyfills() {
	r.define(r.builtin("String", "prototype"), "localeCompare", r.function("localeCompare", r.localeCompare()))
	r.speedUpMatchAll(r.builtin("String", "prototype"))
	formatNumber := r.function("toLocaleString", r.formatNumber)
	r.define(r.builtin("Number", "prototype"), "toLocaleString", formatNumber)
	r.define(r.builtin("BigInt", "prototype"), "toLocaleString", formatNumber)
	for _, name := range []string{"toLocaleString", "toLocaleDateString", "toLocaleTimeString"} {
		r.warnOfIgnoredOptions(r.builtin("Date", "prototype"), name)
	}
	r.define(r.errorClass, "captureStackTrace", r.procedure("captureStackTrace", r.captureStackTrace))
	r.define(r.builtin("Array"), "fromAsync", r.function("fromAsync", func(c goja.FunctionCall) goja.Value {
		function, err := r.js.RunProgram(fromAsync())
		if err != nil {
			panic(err)
		}
		return r.invoke(function, c.Arguments...)
	}))
}

var fromAsync = sync.OnceValue(func() *goja.Program {
	return goja.MustCompile("<Array.fromAsync>", `(async function (items, map, self) {
		const iterable = items[Symbol.asyncIterator] ?? items[Symbol.iterator];
		const all = [];
		for await (const item of iterable ? items : Array.from(items)) {
			all.push(map === undefined ? item : await map.call(self, item, all.length));
		}
		return all;
	})`, true)
})

func (r *realm) captureStackTrace(c goja.FunctionCall) {
	target, ok := c.Argument(0).(*goja.Object)
	if !ok {
		r.throw("Error.captureStackTrace() takes an object, not %s", kindOf(c.Argument(0)))
	}
	message := target.Get("message")
	if message == nil {
		message = goja.Undefined()
	}
	here := r.construct(r.errorClass, message)
	if name := target.Get("name"); name != nil {
		r.define(here, "name", name)
	}
	r.define(target, "stack", here.Get("stack"))
}

func (r *realm) warnOfIgnoredOptions(prototype *goja.Object, name string) {
	original := prototype.Get(name).Export().(native)
	warned := false
	r.define(prototype, name, r.function(name, func(c goja.FunctionCall) goja.Value {
		if !warned && (!absent(c.Argument(0)) || !absent(c.Argument(1))) {
			warned = true
			r.log("a date's "+name+"() ignores its locale and options here: use toISOString()", true)
		}
		return original(c)
	}))
}
