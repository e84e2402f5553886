package vm

import (
	"encoding/json"
	"strings"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/script"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// nesting holds the workflow() calls that wait for their source. They start in
// the order in which they were made, however the sources arrive.
type nesting struct {
	waiting  []*nestedCall
	last     uint32
	compiled map[[2]string]*script.Program // by file and text
}

type nestedCall struct {
	caller   *realm
	lane     *lane
	site     goja.StackFrame
	argsJSON string
	stepID   string
	answer   *scriptv1.NestedSource
	resolvers
}

func (r *realm) workflow(c goja.FunctionCall) goja.Value {
	if r.child {
		r.throw("workflow() goes one level deep, and this script was itself started by workflow()")
	}
	request := &scriptv1.NestedRequest{}
	if _, ok := c.Argument(0).(*goja.Object); !ok {
		request.Name = r.filledText("the name given to workflow()", c.Argument(0))
	} else {
		r.readOptions("workflow({ scriptPath })", c.Argument(0), options{
			"scriptPath": func(what string, v goja.Value) { request.ScriptPath = r.filledText(what, v) },
		})
		if request.ScriptPath == "" {
			r.throw("workflow() takes a name or { scriptPath }")
		}
	}
	made := &nestedCall{caller: r, lane: r.lanes.active(), site: r.site()}
	r.readOptions("workflow()", c.Argument(2), options{
		"stepId": func(what string, v goja.Value) { made.stepID = r.title(what, v) },
	})
	made.argsJSON = r.nestedArgs(c.Argument(1))

	var promise *goja.Object
	promise, made.resolvers = r.newPromise()
	r.nested.last++
	request.Id = r.nested.last
	r.nested.waiting = append(r.nested.waiting, made)
	r.link.emit(&scriptv1.Event{Kind: &scriptv1.Event_Nested{Nested: request}})
	r.limitOpenCalls()
	return promise
}

// nestedArgs decodes JSON text as the runner does, so that a workflow gets the same args from every caller.
func (r *realm) nestedArgs(v goja.Value) string {
	const what = "the args of workflow()"
	if goja.IsString(v) {
		text := strings.TrimSpace(r.text(what, v))
		if (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text)) {
			r.log(what+" were JSON text, and have been decoded", false)
			return text
		}
	}
	return r.exportJSON(what, v, maxInput)
}

func (n *nesting) accept(answer *scriptv1.NestedSource) {
	if i := len(n.waiting) - 1 - int(n.last-answer.GetRequest()); i >= 0 {
		n.waiting[i].answer = answer
	}
}

func (n *nesting) ready() bool { return len(n.waiting) > 0 && n.waiting[0].answer != nil }

func (n *nesting) startNext() {
	c := n.waiting[0]
	n.waiting[0], n.waiting = nil, n.waiting[1:]
	if reason := c.answer.GetRejection(); reason != "" {
		c.finish("", c.caller.refusal(c.site, reason, false))
		return
	}
	program, problem := n.compile(c.answer.GetSource())
	if problem != nil {
		c.finish("", &failure{message: script.Describe(problem), problem: problem})
		return
	}
	child := newRealm(c.caller.loop, program)
	child.lenientOptions, c.answer = c.answer.GetSource().GetLenientOptions(), nil
	child.child, child.stepID = true, c.stepID
	child.start(c.lane, c.argsJSON, c.finish)
}

func (n *nesting) compile(source *scriptv1.Source) (*script.Program, *scriptv1.Problem) {
	key := [2]string{source.GetFile(), source.GetText()}
	if program, ok := n.compiled[key]; ok {
		return program, nil
	}
	program, problems := script.Compile(source)
	if len(problems) > 0 {
		return nil, problems[0]
	}
	if n.compiled == nil {
		n.compiled = map[[2]string]*script.Program{}
	}
	n.compiled[key] = program
	return program, nil
}

// finish settles the caller's promise, once the child's microtasks have drained.
func (c *nestedCall) finish(resultJSON string, f *failure) {
	r := c.caller
	r.handoffs = append(r.handoffs, func() {
		r.lanes.raiseWake(c.lane.follows())
		r.drain(func() {
			if f != nil {
				call1(c.reject, r.errorOf(f))
			} else {
				call1(c.resolve, r.fromJSON(resultJSON))
			}
		})
	})
}
