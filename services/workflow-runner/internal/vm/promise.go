package vm

import "github.com/dop251/goja"

// promises makes and awaits a realm's promises. A function object costs goja
// most of a kilobyte, and every promise and every then() comes with two, which
// would be the larger part of a lane's memory. None of them is kept here.
type promises struct {
	promiseClass         *goja.Object
	then, promiseResolve native

	executor goja.Value
	made     resolvers // by the executor's last call
	// deadEnd is a prototype under which then() derives no new promise.
	deadEnd *goja.Object
}

// resolvers settle a promise.
type resolvers struct{ resolve, reject native }

func (r *realm) preparePromises() {
	r.promiseClass = r.builtin("Promise")
	r.then = r.builtin("Promise", "prototype", "then").Export().(native)
	r.promiseResolve = r.builtin("Promise", "resolve").Export().(native)
	r.executor = r.procedure("", func(c goja.FunctionCall) {
		r.made = resolvers{c.Argument(0).Export().(native), c.Argument(1).Export().(native)}
	})

	ignore := r.procedure("", func(goja.FunctionCall) {})
	species := r.js.ToValue(func(c goja.ConstructorCall) *goja.Object {
		r.invoke(c.Argument(0), ignore, ignore)
		return ignore
	})
	class := r.js.CreateObject(nil)
	_ = class.SetSymbol(goja.SymSpecies, species)
	r.deadEnd = r.js.CreateObject(nil)
	r.define(r.deadEnd, "constructor", class)

	// await, then() and the combinators all read a promise's constructor, and give no other sign.
	constructor := r.function("get constructor", func(c goja.FunctionCall) goja.Value {
		if promise, ok := c.This.Export().(*goja.Promise); ok {
			r.lanes.awaited(promise)
			if open := r.byPromise[promise]; open != nil {
				open.awaited = true
			}
		}
		return r.promiseClass
	})
	_ = r.builtin("Promise", "prototype").DefineAccessorProperty("constructor", constructor, nil, goja.FLAG_TRUE, goja.FLAG_FALSE)
}

func (r *realm) newPromise() (*goja.Object, resolvers) {
	promise := r.construct(r.promiseClass, r.executor)
	return promise, r.made
}

// onSettled awaits a value in the current lane. Neither reaction may throw.
func (r *realm) onSettled(value, fulfilled, rejected goja.Value) {
	r.react(r.promiseResolve(goja.FunctionCall{This: r.promiseClass, Arguments: []goja.Value{value}}).(*goja.Object), fulfilled, rejected)
}

// react is onSettled for a promise that no other lane can have settled.
func (r *realm) react(promise *goja.Object, fulfilled, rejected goja.Value) {
	// A frozen promise refuses both changes, and only costs more.
	prototype := promise.Prototype()
	_ = promise.SetPrototype(r.deadEnd)
	r.then(goja.FunctionCall{This: promise, Arguments: []goja.Value{fulfilled, rejected}})
	_ = promise.SetPrototype(prototype)
}
