package vm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dop251/goja"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// maxUnhandled bounds the rejections that are kept in case no handler ever comes.
const maxUnhandled = 1000

// failure is an error apart from any realm.
type failure struct {
	name, message string
	problem       *scriptv1.Problem
	// fatal passes through parallel() and pipeline().
	fatal bool
}

// refusal is the runner's rejection of the call made at site.
func (r *realm) refusal(site goja.StackFrame, reason string, fatal bool) *failure {
	return &failure{message: reason, problem: r.program.Locate([]goja.StackFrame{site}, reason), fatal: fatal}
}

// errorOf makes an Error that failureOf will know again.
func (r *realm) errorOf(f *failure) *goja.Object {
	object := r.construct(r.errorClass, r.js.ToValue(f.message))
	if f.name != "" {
		r.define(object, "name", r.js.ToValue(f.name))
	}
	r.origins[object] = f
	return object
}

// failureOf describes whatever a script threw.
func (r *realm) failureOf(thrown goja.Value) *failure {
	object, _ := thrown.(*goja.Object)
	if f, ok := r.origins[object]; ok {
		return f
	}
	f := &failure{}
	if object != nil && object.ClassName() == "Error" {
		_ = r.js.Try(func() { f.name, f.message = r.display(object.Get("name")), r.display(object.Get("message")) })
	} else {
		f.message = r.display(thrown)
	}
	// goja says this of null too, which is what a failed agent gives.
	if f.name == "TypeError" && strings.HasPrefix(f.message, "Cannot read property") && strings.HasSuffix(f.message, " of undefined") {
		f.message += " or null"
	}
	text := cmp.Or(f.message, f.name, "the script threw an empty string")
	if f.name != "" && f.name != "Error" && f.message != "" {
		text = f.name + ": " + f.message
	}
	// Throwing it again is the only way to read an error's stack.
	var stack []goja.StackFrame
	if object != nil {
		stack = r.js.Try(func() { panic(object) }).Stack()
	}
	f.problem = r.program.Locate(stack, clip(text, maxMessageText))
	return f
}

type rejection struct {
	realm  *realm
	serial int
}

func (r *realm) trackRejection(promise *goja.Promise, operation goja.PromiseRejectionOperation) {
	if operation == goja.PromiseRejectionHandle {
		delete(r.unhandled, promise)
	} else if len(r.unhandled) < maxUnhandled {
		r.rejected++
		r.unhandled[promise] = rejection{r, r.rejected}
	}
}

// reportUnhandled waits for the script's end, because a promise may be awaited long after it was rejected.
func (l *loop) reportUnhandled() {
	promises := slices.SortedFunc(maps.Keys(l.unhandled), func(a, b *goja.Promise) int {
		return l.unhandled[a].serial - l.unhandled[b].serial
	})
	for _, promise := range promises {
		if at, ok := l.unhandled[promise]; ok && !l.aborted {
			at.realm.drain(func() { l.reportFailure("unhandled rejection", at.realm.failureOf(promise.Result())) })
		}
	}
}
