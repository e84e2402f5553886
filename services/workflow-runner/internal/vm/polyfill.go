package vm

import (
	"sync"

	"github.com/dop251/goja"
)

// polyfills add what goja lacks, and replace what it silently does otherwise than V8.
type polyfills struct {
	*interpreter
	warn           func(text string)
	warnedOfLocale bool
}

func (p *polyfills) install() {
	p.define(p.builtin("String", "prototype"), "localeCompare", p.function("localeCompare", p.localeCompare()))
	p.speedUpMatchAll(p.builtin("String", "prototype"))
	formatNumber := p.function("toLocaleString", p.formatNumber)
	p.define(p.builtin("Number", "prototype"), "toLocaleString", formatNumber)
	p.define(p.builtin("BigInt", "prototype"), "toLocaleString", formatNumber)
	for _, name := range []string{"toLocaleString", "toLocaleDateString", "toLocaleTimeString"} {
		p.warnOfIgnoredOptions(p.builtin("Date", "prototype"), name)
	}
	p.define(p.errorClass, "captureStackTrace", p.procedure("captureStackTrace", p.captureStackTrace))
	p.define(p.builtin("Array"), "fromAsync", p.function("fromAsync", func(c goja.FunctionCall) goja.Value {
		function, err := p.js.RunProgram(fromAsync())
		if err != nil {
			panic(err)
		}
		return p.invoke(function, c.Arguments...)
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

func (p *polyfills) captureStackTrace(c goja.FunctionCall) {
	target, ok := c.Argument(0).(*goja.Object)
	if !ok {
		p.throw("Error.captureStackTrace() takes an object, not %s", kindOf(c.Argument(0)))
	}
	message := target.Get("message")
	if message == nil {
		message = goja.Undefined()
	}
	here := p.construct(p.errorClass, message)
	if name := target.Get("name"); name != nil {
		p.define(here, "name", name)
	}
	p.define(target, "stack", here.Get("stack"))
}

func (p *polyfills) warnOfIgnoredOptions(prototype *goja.Object, name string) {
	original := prototype.Get(name).Export().(native)
	warned := false
	p.define(prototype, name, p.function(name, func(c goja.FunctionCall) goja.Value {
		if !warned && (!absent(c.Argument(0)) || !absent(c.Argument(1))) {
			warned = true
			p.warn("a date's " + name + "() ignores its locale and options here: use toISOString()")
		}
		return original(c)
	}))
}
func (p *polyfills) speedUpMatchAll(prototype *goja.Object) {
	original := prototype.Get("matchAll").Export().(native)
	p.define(prototype, "matchAll", p.function("matchAll", func(c goja.FunctionCall) goja.Value {
		c.This = searchable(p.js, c.This)
		return original(c)
	}))
}
