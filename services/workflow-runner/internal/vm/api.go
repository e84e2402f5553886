package vm

import (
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

func (r *realm) installAPI() {
	global := r.js.GlobalObject()
	for _, f := range []*goja.Object{
		r.asyncFunction("agent", r.agent),
		r.asyncFunction("parallel", r.parallel),
		r.asyncFunction("pipeline", r.pipeline),
		r.asyncFunction("workflow", r.workflow),
		r.asyncFunction("exec", r.exec),
		r.asyncFunction("checkpoint", r.checkpoint),
		r.asyncFunction("worktree", r.worktree),
		r.function("setTimeout", r.setTimeout),
		r.procedure("clearTimeout", r.clearTimeout),
		r.procedure("phase", r.phase),
		r.logger("log", false),
	} {
		r.define(global, f.Get("name").String(), f)
	}
	console := r.js.NewObject()
	for _, name := range []string{"log", "info", "debug", "dir", "table", "trace", "warn", "error"} {
		r.define(console, name, r.logger(name, name == "warn" || name == "error"))
	}
	r.define(global, "console", console)

	r.js.SetTimeSource(func() time.Time { panic(r.js.NewTypeError("Date cannot read the clock: " + script.ClockAdvice)) })
	r.js.SetRandSource(func() float64 { panic(r.js.NewTypeError("Math.random() is not available: " + script.RandomAdvice)) })
}

func (r *realm) installBudget() {
	total := goja.Null()
	if r.budget > 0 {
		total = r.js.ToValue(r.budget)
	}
	budget := r.js.NewObject()
	fix := func(name string, value goja.Value) {
		_ = budget.DefineDataProperty(name, value, goja.FLAG_FALSE, goja.FLAG_FALSE, goja.FLAG_TRUE)
	}
	fix("total", total)
	fix("spent", r.function("spent", func(goja.FunctionCall) goja.Value { return r.js.ToValue(r.spent) }))
	fix("remaining", r.function("remaining", func(goja.FunctionCall) goja.Value {
		if r.budget == 0 {
			return goja.PositiveInf()
		}
		return r.js.ToValue(max(0, r.budget-r.spent))
	}))
	r.define(r.js.GlobalObject(), "budget", budget)
}

func (r *realm) agent(c goja.FunctionCall) goja.Value {
	agent := &scriptv1.Agent{Prompt: r.filledText("the prompt of agent()", c.Argument(0))}
	request := &scriptv1.Call{Kind: &scriptv1.Call_Agent{Agent: agent}}
	r.readOptions("agent()", c.Argument(1), options{
		"label":  func(what string, v goja.Value) { request.Label = r.title(what, v) },
		"phase":  func(what string, v goja.Value) { request.Phase = r.title(what, v) },
		"stepId": func(what string, v goja.Value) { request.StepId = r.title(what, v) },
		"schema": func(what string, v goja.Value) {
			agent.SchemaJson = r.exportJSON(what, r.plainObject(what, v), maxInput)
		},
		"model": func(what string, v goja.Value) { agent.Model = r.text(what, v) },
		"effort": func(what string, v goja.Value) {
			agent.Effort = r.oneOf(what, v, []string{"low", "medium", "high", "xhigh", "max"}, map[string]string{"med": "medium", "x-high": "xhigh"})
		},
		"executor": func(what string, v goja.Value) {
			agent.Executor = strings.ToLower(strings.TrimSpace(r.filledText(what, v)))
		},
		"agentType": func(what string, v goja.Value) { agent.AgentType = r.filledText(what, v) },
		"tools": func(what string, v goja.Value) {
			if agent.Tools = r.texts(what, v, r.filledText); len(agent.Tools) == 0 {
				r.throw("%s must name a tool: leave it out to allow all", what)
			}
		},
		"disallowedTools": func(what string, v goja.Value) { agent.DisallowedTools = r.texts(what, v, r.filledText) },
		"isolation": func(what string, v goja.Value) {
			agent.Isolation = r.oneOf(what, v, []string{"worktree", "remote"}, nil)
		},
		"workingDir": func(what string, v goja.Value) { agent.WorkingDir = r.filledText(what, v) },
		"timeoutMs":  func(what string, v goja.Value) { request.TimeoutMs = r.milliseconds(what, v) },
		"stallMs":    func(what string, v goja.Value) { request.StallMs = new(r.milliseconds(what, v)) },
	})
	if agent.Isolation != "" && agent.WorkingDir != "" {
		r.throw("agent() takes isolation or workingDir, not both")
	}
	return r.request(request)
}

func (r *realm) exec(c goja.FunctionCall) goja.Value {
	const what = "the command of exec()"
	exec := &scriptv1.Exec{}
	if _, ok := asArray(c.Argument(0)); !ok {
		exec.Command = r.filledText(what, c.Argument(0))
	} else if exec.Argv = r.texts(what, c.Argument(0), r.text); len(exec.Argv) == 0 || exec.Argv[0] == "" {
		r.throw("%s must start with a program", what)
	}
	request := &scriptv1.Call{Kind: &scriptv1.Call_Exec{Exec: exec}}
	r.readOptions("exec()", c.Argument(1), options{
		"label":      func(what string, v goja.Value) { request.Label = r.title(what, v) },
		"phase":      func(what string, v goja.Value) { request.Phase = r.title(what, v) },
		"timeoutMs":  func(what string, v goja.Value) { exec.TimeoutMs = r.milliseconds(what, v) },
		"repeatable": func(what string, v goja.Value) { exec.Repeatable = r.boolean(what, v) },
		"workingDir": func(what string, v goja.Value) { exec.WorkingDir = r.filledText(what, v) },
	})
	return r.request(request)
}

func (r *realm) checkpoint(c goja.FunctionCall) goja.Value {
	checkpoint := &scriptv1.Checkpoint{Question: r.filledText("the question of checkpoint()", c.Argument(0))}
	request := &scriptv1.Call{Kind: &scriptv1.Call_Checkpoint{Checkpoint: checkpoint}}
	r.readOptions("checkpoint()", c.Argument(1), options{
		"label": func(what string, v goja.Value) { request.Label = r.title(what, v) },
		"phase": func(what string, v goja.Value) { request.Phase = r.title(what, v) },
		"choices": func(what string, v goja.Value) {
			choices := r.texts(what, v, r.filledText)
			if len(choices) == 0 || len(slices.Compact(slices.Sorted(slices.Values(choices)))) < len(choices) {
				r.throw("%s must hold at least one choice, and none twice", what)
			}
			checkpoint.Choices = choices
		},
	})
	return r.request(request)
}

func (r *realm) setTimeout(c goja.FunctionCall) goja.Value {
	if !isFunction(c.Argument(0)) {
		r.throw("setTimeout() takes a function, not %s", kindOf(c.Argument(0)))
	}
	delay := min(max(c.Argument(1).ToInteger(), 0), math.MaxInt32)
	made := r.open(&scriptv1.Call{Kind: &scriptv1.Call_Timer{Timer: &scriptv1.Timer{DelayMs: delay}}})
	made.timer = &timer{callback: c.Argument(0), arguments: slices.Clone(c.Arguments[min(2, len(c.Arguments)):])}
	return r.js.ToValue(made.id)
}

func (r *realm) clearTimeout(c goja.FunctionCall) {
	if open := r.calls[uint32(c.Argument(0).ToInteger())]; open != nil && open.timer != nil && open.realm == r {
		r.close(open)
		r.link.emit(&scriptv1.Event{Kind: &scriptv1.Event_ClearTimer{ClearTimer: open.id}})
	}
}
