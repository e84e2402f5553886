package vm

import "github.com/dop251/goja"

// promises makes and awaits a realm's promises. A function object costs goja
// most of a kilobyte, and every promise and every then() comes with two, which
// would be the larger part of a lane's memory. None of them is kept here.
type promises struct {
	*interpreter
	class, prototype     *goja.Object
	then, promiseResolve native

	executor goja.Value
	made     resolvers // by the executor's last call
	// deadEnd is a prototype under which then() derives no new promise.
	deadEnd *goja.Object
	// intercepted is set by intercept.
	intercepted bool
}

// resolvers settle a promise.
type resolvers struct{ resolve, reject native }

// newPromises has awaited called for each promise that is about to get a reaction.
func newPromises(in *interpreter, awaited func(*goja.Promise)) *promises {
	p := &promises{interpreter: in}
	p.class, p.prototype = p.builtin("Promise"), p.builtin("Promise", "prototype")
	p.then = p.prototype.Get("then").Export().(native)
	p.promiseResolve = p.builtin("Promise", "resolve").Export().(native)
	p.executor = p.procedure("", func(c goja.FunctionCall) {
		p.made = resolvers{c.Argument(0).Export().(native), c.Argument(1).Export().(native)}
	})

	ignore := p.procedure("", func(goja.FunctionCall) {})
	species := p.js.ToValue(func(c goja.ConstructorCall) *goja.Object {
		p.invoke(c.Argument(0), ignore, ignore)
		return ignore
	})
	class := p.js.CreateObject(nil)
	_ = class.SetSymbol(goja.SymSpecies, species)
	p.deadEnd = p.js.CreateObject(nil)
	p.define(p.deadEnd, "constructor", class)

	// await, then() and the combinators all read a promise's constructor, and give no other sign.
	constructor := p.function("get constructor", func(c goja.FunctionCall) goja.Value {
		if promise, ok := c.This.Export().(*goja.Promise); ok {
			awaited(promise)
		}
		if p.intercepted {
			return goja.Undefined() // await then takes the promise for another class's, and calls its then()
		}
		return p.class
	})
	_ = p.prototype.DefineAccessorProperty("constructor", constructor, nil, goja.FLAG_TRUE, goja.FLAG_FALSE)
	return p
}

// relay connects a promise, whose own then() it is given, with the stand-in that is awaited in its place.
type relay func(promise *goja.Promise, then func(fulfilled, rejected goja.Value), standIn resolvers)

// intercept has each later wait, by await or then(), for a promise that wanted picks wait for a stand-in. Call it once.
func (p *promises) intercept(wanted func(*goja.Promise) bool, relay relay) {
	then := p.then
	p.intercepted, p.then = true, func(c goja.FunctionCall) goja.Value {
		if promise, ok := c.This.Export().(*goja.Promise); ok && wanted(promise) {
			standIn, settle := p.make()
			relay(promise, func(fulfilled, rejected goja.Value) {
				then(goja.FunctionCall{This: c.This, Arguments: []goja.Value{fulfilled, rejected}})
			}, settle)
			c.This = standIn
		}
		return then(c)
	}
	p.define(p.prototype, "then", p.function("then", p.then))
}

func (p *promises) make() (*goja.Object, resolvers) {
	promise := p.construct(p.class, p.executor)
	return promise, p.made
}

// onSettled awaits a value in the current lane. Neither reaction may throw.
func (p *promises) onSettled(value, fulfilled, rejected goja.Value) {
	p.react(p.promiseResolve(goja.FunctionCall{This: p.class, Arguments: []goja.Value{value}}).(*goja.Object), fulfilled, rejected)
}

// react is onSettled for a promise that no other lane can have settled.
func (p *promises) react(promise *goja.Object, fulfilled, rejected goja.Value) {
	// A frozen promise refuses both changes, and only costs more.
	prototype := promise.Prototype()
	_ = promise.SetPrototype(p.deadEnd)
	p.then(goja.FunctionCall{This: promise, Arguments: []goja.Value{fulfilled, rejected}})
	_ = promise.SetPrototype(prototype)
}

// asyncFunction turns what f throws into a rejection.
func (p *promises) asyncFunction(name string, f native) *goja.Object {
	return p.function(name, func(c goja.FunctionCall) (promise goja.Value) {
		if ex := p.js.Try(func() { promise = f(c) }); ex != nil {
			var settle resolvers
			promise, settle = p.make()
			call1(settle.reject, ex.Value())
		}
		return promise
	})
}
