package vm

import (
	"crypto/sha256"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dop251/goja"

	"github.com/skein/skein/pkg/script"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// maxInput bounds a prompt, a schema, a command, and the args of a nested workflow.
const maxInput = 16 << 20

// globals are the functions and objects that a script is given. They read their arguments, and leave the calls to the realm.
type globals struct{ *realm }

func (g *globals) install() {
	fans := newFanOuts(g.realm)
	global := g.js.GlobalObject()
	for _, f := range []*goja.Object{
		g.promises.asyncFunction("agent", g.agent),
		g.promises.asyncFunction("parallel", fans.parallel),
		g.promises.asyncFunction("pipeline", fans.pipeline),
		g.promises.asyncFunction("workflow", g.workflow),
		g.promises.asyncFunction("exec", g.exec),
		g.promises.asyncFunction("checkpoint", g.checkpoint),
		g.promises.asyncFunction("worktree", g.worktree),
		g.function("setTimeout", g.setTimeout),
		g.procedure("clearTimeout", g.clearTimeout),
		g.procedure("phase", g.phase),
		g.logger("log", false),
	} {
		g.define(global, f.Get("name").String(), f)
	}
	console := g.js.NewObject()
	for _, name := range []string{"log", "info", "debug", "dir", "table", "trace", "warn", "error"} {
		g.define(console, name, g.logger(name, name == "warn" || name == "error"))
	}
	g.define(global, "console", console)

	g.js.SetTimeSource(func() time.Time { panic(g.js.NewTypeError("Date cannot read the clock: " + script.ClockAdvice)) })
	g.js.SetRandSource(func() float64 { panic(g.js.NewTypeError("Math.random() is not available: " + script.RandomAdvice)) })
}

func (g *globals) installBudget() {
	total := goja.Null()
	if g.budget > 0 {
		total = g.js.ToValue(g.budget)
	}
	budget := g.js.NewObject()
	fix := func(name string, value goja.Value) {
		_ = budget.DefineDataProperty(name, value, goja.FLAG_FALSE, goja.FLAG_FALSE, goja.FLAG_TRUE)
	}
	fix("total", total)
	fix("spent", g.function("spent", func(goja.FunctionCall) goja.Value { return g.js.ToValue(g.spent) }))
	fix("remaining", g.function("remaining", func(goja.FunctionCall) goja.Value {
		if g.budget == 0 {
			return goja.PositiveInf()
		}
		return g.js.ToValue(max(0, g.budget-g.spent))
	}))
	g.define(g.js.GlobalObject(), "budget", budget)
}

func (g *globals) agent(c goja.FunctionCall) goja.Value {
	agent := &scriptv1.Agent{Prompt: g.read.filledText("the prompt of agent()", c.Argument(0))}
	request := &scriptv1.Call{Kind: &scriptv1.Call_Agent{Agent: agent}}
	g.read.options("agent()", c.Argument(1), options{
		"label":  func(what string, v goja.Value) { request.Label = g.read.title(what, v) },
		"phase":  func(what string, v goja.Value) { request.Phase = g.read.title(what, v) },
		"stepId": func(what string, v goja.Value) { request.StepId = g.read.title(what, v) },
		"schema": func(what string, v goja.Value) {
			agent.SchemaJson = g.json.encode(what, g.read.plainObject(what, v), maxInput)
		},
		"model": func(what string, v goja.Value) { agent.Model = g.read.text(what, v) },
		"effort": func(what string, v goja.Value) {
			aliases := map[string]string{"med": "medium", "x-high": "xhigh"}
			agent.Effort = g.read.oneOf(what, v, []string{"low", "medium", "high", "xhigh", "max"}, aliases)
		},
		"executor": func(what string, v goja.Value) {
			agent.Executor = strings.ToLower(strings.TrimSpace(g.read.filledText(what, v)))
		},
		"agentType": func(what string, v goja.Value) { agent.AgentType = g.read.filledText(what, v) },
		"tools": func(what string, v goja.Value) {
			if agent.Tools = g.read.texts(what, v, g.read.filledText); len(agent.Tools) == 0 {
				g.throw("%s must name a tool: leave it out to allow all", what)
			}
		},
		"disallowedTools": func(what string, v goja.Value) { agent.DisallowedTools = g.read.texts(what, v, g.read.filledText) },
		"isolation": func(what string, v goja.Value) {
			agent.Isolation = g.read.oneOf(what, v, []string{"worktree", "remote"}, nil)
		},
		"workingDir": func(what string, v goja.Value) { agent.WorkingDir = g.read.filledText(what, v) },
		"timeoutMs":  func(what string, v goja.Value) { request.TimeoutMs = g.read.milliseconds(what, v) },
		"stallMs":    func(what string, v goja.Value) { request.StallMs = new(g.read.milliseconds(what, v)) },
	})
	if agent.Isolation != "" && agent.WorkingDir != "" {
		g.throw("agent() takes isolation or workingDir, not both")
	}
	return g.request(request)
}

func (g *globals) exec(c goja.FunctionCall) goja.Value {
	const what = "the command of exec()"
	exec := &scriptv1.Exec{Site: g.siteDigest()}
	if _, ok := asArray(c.Argument(0)); !ok {
		exec.Command = g.read.filledText(what, c.Argument(0))
	} else if exec.Argv = g.read.texts(what, c.Argument(0), g.read.text); len(exec.Argv) == 0 || exec.Argv[0] == "" {
		g.throw("%s must start with a program", what)
	}
	request := &scriptv1.Call{Kind: &scriptv1.Call_Exec{Exec: exec}}
	g.read.options("exec()", c.Argument(1), options{
		"label":      func(what string, v goja.Value) { request.Label = g.read.title(what, v) },
		"phase":      func(what string, v goja.Value) { request.Phase = g.read.title(what, v) },
		"timeoutMs":  func(what string, v goja.Value) { exec.TimeoutMs = g.read.milliseconds(what, v) },
		"repeatable": func(what string, v goja.Value) { exec.Repeatable = g.read.boolean(what, v) },
		"workingDir": func(what string, v goja.Value) { exec.WorkingDir = g.read.filledText(what, v) },
	})
	return g.request(request)
}

// siteDigest names the place that called the running function, by the text of that call and of those that led to it.
// The callers tell apart the uses of a helper, such as `const sh = (command) => exec(command)`.
// The run's args count too: whoever gives other args asks for the commands that follow from them.
func (g *globals) siteDigest() []byte {
	var frames [5]goja.StackFrame
	digest := sha256.New()
	digest.Write(g.argsDigest[:])
	for _, frame := range g.js.CaptureCallStack(len(frames), frames[:0])[1:] {
		text := g.program.Arguments(frame)
		if text == "" {
			break
		}
		digest.Write([]byte(text))
	}
	return digest.Sum(nil)[:8]
}

func (g *globals) checkpoint(c goja.FunctionCall) goja.Value {
	checkpoint := &scriptv1.Checkpoint{Question: g.read.filledText("the question of checkpoint()", c.Argument(0))}
	request := &scriptv1.Call{Kind: &scriptv1.Call_Checkpoint{Checkpoint: checkpoint}}
	g.read.options("checkpoint()", c.Argument(1), options{
		"label": func(what string, v goja.Value) { request.Label = g.read.title(what, v) },
		"phase": func(what string, v goja.Value) { request.Phase = g.read.title(what, v) },
		"choices": func(what string, v goja.Value) {
			choices := g.read.texts(what, v, g.read.filledText)
			if len(choices) == 0 || len(slices.Compact(slices.Sorted(slices.Values(choices)))) < len(choices) {
				g.throw("%s must hold at least one choice, and none twice", what)
			}
			checkpoint.Choices = choices
		},
	})
	return g.request(request)
}

func (g *globals) setTimeout(c goja.FunctionCall) goja.Value {
	if !isFunction(c.Argument(0)) {
		g.throw("setTimeout() takes a function, not %s", kindOf(c.Argument(0)))
	}
	delay := min(max(c.Argument(1).ToInteger(), 0), math.MaxInt32)
	made := g.open(&scriptv1.Call{Kind: &scriptv1.Call_Timer{Timer: &scriptv1.Timer{DelayMs: delay}}})
	made.timer = &timer{callback: c.Argument(0), arguments: slices.Clone(c.Arguments[min(2, len(c.Arguments)):])}
	made.timer.setBy = g.lanes.races.probe
	return g.js.ToValue(made.id)
}

func (g *globals) clearTimeout(c goja.FunctionCall) {
	if open := g.calls[uint32(c.Argument(0).ToInteger())]; open != nil && open.timer != nil && open.realm == g.realm {
		g.close(open)
		g.link.emit(&scriptv1.Event{Kind: &scriptv1.Event_ClearTimer{ClearTimer: open.id}})
	}
}
