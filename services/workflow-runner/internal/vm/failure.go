package vm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/script"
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

// failures turns a realm's errors into failures, and back.
type failures struct {
	*interpreter
	program *script.Program
	// origins are those of the errors that the script did not make.
	origins map[*goja.Object]*failure
}

func newFailures(in *interpreter, program *script.Program) *failures {
	return &failures{interpreter: in, program: program, origins: map[*goja.Object]*failure{}}
}

// refusal is the runner's rejection of the call made at site.
func (fs *failures) refusal(site goja.StackFrame, reason string, fatal bool) *failure {
	return &failure{message: reason, problem: fs.program.Locate([]goja.StackFrame{site}, reason), fatal: fatal}
}

// errorOf makes an Error that `of` will know again.
func (fs *failures) errorOf(f *failure) *goja.Object {
	object := fs.construct(fs.errorClass, fs.js.ToValue(f.message))
	if f.name != "" {
		fs.define(object, "name", fs.js.ToValue(f.name))
	}
	fs.origins[object] = f
	return object
}

// of describes whatever a script threw.
func (fs *failures) of(thrown goja.Value) *failure {
	object, _ := thrown.(*goja.Object)
	if f, ok := fs.origins[object]; ok {
		return f
	}
	f := &failure{}
	if object != nil && object.ClassName() == "Error" {
		_ = fs.js.Try(func() { f.name, f.message = fs.display(object.Get("name")), fs.display(object.Get("message")) })
	} else {
		f.message = fs.display(thrown)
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
		stack = fs.js.Try(func() { panic(object) }).Stack()
	}
	f.problem = fs.program.Locate(stack, clip(text, maxMessageText))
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
			at.realm.drain(func() { l.reportFailure("unhandled rejection", at.realm.failures.of(promise.Result())) })
		}
	}
}
