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

func (g *globals) workflow(c goja.FunctionCall) goja.Value {
	if g.child {
		g.throw("workflow() goes one level deep, and this script was itself started by workflow()")
	}
	request := &scriptv1.NestedRequest{}
	if _, ok := c.Argument(0).(*goja.Object); !ok {
		request.Name = g.read.filledText("the name given to workflow()", c.Argument(0))
	} else {
		g.read.options("workflow({ scriptPath })", c.Argument(0), options{
			"scriptPath": func(what string, v goja.Value) { request.ScriptPath = g.read.filledText(what, v) },
		})
		if request.ScriptPath == "" {
			g.throw("workflow() takes a name or { scriptPath }")
		}
	}
	made := &nestedCall{caller: g.realm, lane: g.lanes.active(), site: g.site()}
	g.read.options("workflow()", c.Argument(2), options{
		"stepId": func(what string, v goja.Value) { made.stepID = g.read.title(what, v) },
	})
	made.argsJSON = g.nestedArgs(c.Argument(1))

	var promise *goja.Object
	promise, made.resolvers = g.promises.make()
	g.nested.last++
	g.requested++
	request.Id = g.nested.last
	g.nested.waiting = append(g.nested.waiting, made)
	g.link.emit(&scriptv1.Event{Kind: &scriptv1.Event_Nested{Nested: request}})
	g.limitOpenCalls()
	return promise
}

// nestedArgs decodes JSON text as the runner does, so that a workflow gets the same args from every caller.
func (g *globals) nestedArgs(v goja.Value) string {
	const what = "the args of workflow()"
	if goja.IsString(v) {
		text := strings.TrimSpace(g.read.text(what, v))
		if (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text)) {
			g.log(what+" were JSON text, and have been decoded", false)
			return text
		}
	}
	return g.json.encode(what, v, maxInput)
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
		c.finish("", c.caller.failures.refusal(c.site, reason, false))
		return
	}
	program, problem := n.compile(c.answer.GetSource())
	if problem != nil {
		c.finish("", &failure{message: script.Describe(problem), problem: problem})
		return
	}
	child := newRealm(c.caller.loop, program)
	child.read.lenient, c.answer = c.answer.GetSource().GetLenientOptions(), nil
	child.child, child.stepID = true, c.stepID
	child.start(c.lane, c.argsJSON, func(resultJSON string, f *failure) {
		child.returned = f == nil
		c.finish(resultJSON, f)
	})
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
				call1(c.reject, r.failures.errorOf(f))
			} else {
				call1(c.resolve, r.json.decode(resultJSON))
			}
		})
	})
}
