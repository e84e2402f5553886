package vm

import (
	"fmt"
	"slices"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/script/subprocess"
)

// maxForkDepth stops endless recursion through fan-outs well before the stack
// would, because goja takes time quadratic in their depth to unwind them.
const maxForkDepth = 500

// fanOuts are a realm's parallel() and pipeline().
type fanOuts struct {
	*realm
	// One pair of reactions serves every lane.
	laneGave, laneThrew goja.Value
	// forking counts the fan-outs on the stack.
	forking int
}

func newFanOuts(r *realm) *fanOuts {
	ls := &r.lanes
	return &fanOuts{
		realm:     r,
		laneGave:  r.procedure("", func(c goja.FunctionCall) { ls.current.fan.gave(ls.current, c.Argument(0)) }),
		laneThrew: r.procedure("", func(c goja.FunctionCall) { ls.current.fan.threw(ls.current, c.Argument(0)) }),
	}
}

// fanOut is one parallel() or pipeline().
//
// All that happens before its last lane ends happens in the lanes themselves.
// Had the parent a reaction for each, it would follow every writer as it
// finished, and so would the siblings that are still at work.
type fanOut struct {
	*fanOuts
	strand strand
	name   string
	parent *lane
	items  []goja.Value // a pipeline's
	stages []goja.Value

	results []any
	left    int
	fatal   goja.Value // the first error that must pass through
	done    resolvers

	// What the parent had waited for at the fork, and what it takes at the join.
	forked, joined []uint32
	mark           mark
}

func (fs *fanOuts) parallel(c goja.FunctionCall) goja.Value {
	thunks := fs.read.elements("the argument of parallel()", c.Argument(0))
	for i, thunk := range thunks {
		if !isFunction(thunk) {
			fs.throw("parallel() takes functions, such as () => agent(...), and element %d is %s", i, kindOf(thunk))
		}
	}
	f := &fanOut{fanOuts: fs, name: "parallel"}
	return f.fork(len(thunks), func(l *lane) { f.await(l, thunks[l.index]) })
}

func (fs *fanOuts) pipeline(c goja.FunctionCall) goja.Value {
	f := &fanOut{fanOuts: fs, name: "pipeline", items: fs.read.elements("the first argument of pipeline()", c.Argument(0))}
	f.stages = slices.Clone(c.Arguments[1:])
	for i, stage := range f.stages {
		if !isFunction(stage) {
			fs.throw("stage %d of pipeline() must be a function, not %s", i+1, kindOf(stage))
		}
	}
	return f.fork(len(f.items), func(l *lane) { f.gave(l, f.items[l.index]) })
}

func (f *fanOut) fork(count int, begin func(*lane)) goja.Value {
	var promise *goja.Object
	promise, f.done = f.promises.make()
	f.parent = f.lanes.active()
	f.forked, f.results, f.left = f.parent.after, make([]any, count), count
	if count == 0 {
		f.join()
	}
	if f.forking++; f.forking > maxForkDepth {
		f.js.Interrupt(subprocess.OutOfStack)
	}
	for i := range count {
		l := &lane{parent: f.parent, phase: f.parent.phase, after: f.forked, fan: f, index: int32(i)}
		f.lanes.within(l, func() { begin(l) })
	}
	f.forking--
	return promise
}

// await calls a thunk or a stage, in its lane, and arranges for gave or threw to follow.
func (f *fanOut) await(l *lane, function goja.Value, arguments ...goja.Value) {
	ex := f.js.Try(func() {
		if value := f.invoke(function, arguments...); isAsync(function) {
			f.promises.react(value.ToObject(f.js), f.laneGave, f.laneThrew)
		} else {
			f.promises.onSettled(value, f.laneGave, f.laneThrew)
		}
	})
	if ex != nil {
		f.threw(l, ex.Value())
	}
}

func isAsync(function goja.Value) bool {
	tag := function.(*goja.Object).GetSymbol(goja.SymToStringTag)
	return tag != nil && tag.String() == "AsyncFunction"
}

func (f *fanOut) gave(l *lane, value goja.Value) {
	switch {
	case int(l.stage) == len(f.stages):
		f.end(l, value)
	case goja.IsNull(value):
		f.log(fmt.Sprintf("%s is null before stage %d, and skips the rest", f.label(l), l.stage+1), false)
		f.end(l, value)
	default:
		l.stage++
		f.await(l, f.stages[l.stage-1], value, f.items[l.index], f.js.ToValue(l.index))
	}
}

func (f *fanOut) threw(l *lane, thrown goja.Value) {
	if failure := f.failures.of(thrown); !failure.fatal {
		f.reportFailure(f.label(l), failure)
	} else if f.fatal == nil {
		f.fatal = thrown
	}
	f.end(l, goja.Null())
}

func (f *fanOut) label(l *lane) string { return fmt.Sprintf("%s[%d]", f.name, l.index) }

func (f *fanOut) end(l *lane, result goja.Value) {
	if goja.IsUndefined(result) {
		result = goja.Null()
	}
	f.lanes.races.reached(&f.strand)
	f.results[l.index] = result
	f.mark.raise(l.mark)
	if !slices.Equal(l.after, f.forked) {
		f.joined = supersede(f.joined, nil, l.after)
	}
	if f.left--; f.left == 0 {
		f.join()
	}
}

func (f *fanOut) join() {
	f.parent.mark.raise(f.mark)
	// Another lane may await this fan-out too, and then it waited for all of it.
	f.lanes.raiseWake(f.mark)
	if len(f.joined) > 0 {
		f.parent.after = supersede(f.parent.after, f.forked, f.joined)
	}
	f.lanes.races.settle(f.realm, &f.strand, func() {
		if f.fatal != nil {
			call1(f.done.reject, f.fatal)
		} else {
			call1(f.done.resolve, f.js.NewArray(f.results...))
		}
	})
}
