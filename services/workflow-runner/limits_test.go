package runner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// busy scripts agents that make ten different calls, slowly enough for their requests to overlap.
func (b *bench) busy(usage scripted.Usage) {
	var turns []scripted.Reply
	for i := range 10 {
		turns = append(turns, scripted.Use("glob", map[string]string{"pattern": fmt.Sprint("*", i)}))
	}
	turns = append(turns, scripted.Say("done"))
	for i := range turns {
		turns[i].Usage, turns[i].Delay = &usage, 10*time.Millisecond
	}
	b.model.On("busy", turns...)
}

const eightBusyAgents = `return (await parallel([...Array(8).keys()].map((i) => () => agent('busy ' + i)))).length`

func TestTheBudgetStopsRunningAgents(t *testing.T) {
	b := newBench(t)
	b.busy(scripted.Usage{Input: 100, Output: 10})
	o := b.run(eightBusyAgents, func(r *runnerv1.StartRunRequest) { r.Policy.Budget = 145 }).want(failed, "budget of 145")
	if spent := o.GetRun().GetUsage().GetOutputTokens(); spent != 150 {
		t.Errorf("spent %d output tokens, want 150", spent)
	}
	o.resume(func(r *runnerv1.ResumeRunRequest) { r.Policy.Budget = 10_000 }).want(completed, "8")
	if got, want := len(b.model.Requests("")), 8*11-15; got != want {
		t.Errorf("the resume made %d requests, want the %d that were left", got, want)
	}
}

func TestACapIsPassedByOneRequestAtMost(t *testing.T) {
	for name, caps := range map[string]*runnerv1.Caps{"cost": {MaxCost: 20}, "tokens": {MaxTotalTokens: 20_000}} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.settings(`{"skein": {"prices": {"scripted": {"input": 1000, "output": 1000}}}}`)
			b.busy(scripted.Usage{Input: 2500, Output: 500})
			b.run(eightBusyAgents, func(r *runnerv1.StartRunRequest) { r.Policy.Caps = caps }).want(paused, "its cap is 20")
			if requests := len(b.model.Requests("")); requests != 7 {
				t.Errorf("%d requests of 3 each under a cap of 20, want 7", requests)
			}
		})
	}
}

func TestAGenerousCapLetsAgentsRunTogether(t *testing.T) {
	b, together := newBench(t), make(chan struct{})
	b.model.On("held", scripted.Reply{Text: "done", Hold: together})
	id := b.start(`await agent('first'); return (await parallel([1, 2, 3].map((i) => () => agent('held ' + i)))).length`,
		func(r *runnerv1.StartRunRequest) { r.Policy.Budget = 100 })
	b.model.Wait("held", 3)
	close(together)
	b.wait(id).want(completed, "3")
}

func TestAnAgentThatTimesOutGivesNullAndGoesOnAtAResume(t *testing.T) {
	b := newBench(t)
	b.model.On("slow", shell("echo once >> log.txt"), scripted.Reply{Hang: true})
	o := b.run(`return [await agent('slow', { timeoutMs: 2000 }), await agent('next', { timeoutMs: 60000 })]`).want(completed, `[null,"next"]`)
	if cause := o.GetRun().GetFailures()[0].GetError(); !strings.Contains(cause, "timeoutMs of 2s") {
		t.Errorf("failure = %q", cause)
	}
	b.model.On("slow", shell("echo twice >> log.txt"), scripted.Say("late"))
	o.resume().want(completed, `["late","next"]`)
	if log := b.read("log.txt"); log != "once\n" {
		t.Errorf("log = %q", log)
	}
}

func TestOneAgentIsCancelled(t *testing.T) {
	b := newBench(t, "QWEN_CODE_MAX_WORKFLOW_CONCURRENCY=1")
	b.model.On("running", scripted.Reply{Hang: true})
	id := b.start(`return parallel(['running', 'queued', 'spared'].map((prompt) => () => agent(prompt)))`)
	b.model.Wait("running", 1)
	cancel := func(call uint32) (*runnerv1.CancelCallResponse, error) {
		return b.CancelCall(b.Context(), &runnerv1.CancelCallRequest{Id: id, Call: call})
	}
	if call := must(cancel(2)).GetCall(); call.GetStatus() != runnerv1.CallStatus_CALL_STATUS_FAILED {
		t.Errorf("call = %v", call)
	}
	_, err := cancel(2)
	b.wantError(err, codes.FailedPrecondition, "agent #2 is failed")
	_, err = cancel(9)
	b.wantError(err, codes.NotFound, "no such call")

	// Another process reaches the run through its owner.
	must(b.process(false).CancelCall(b.Context(), &runnerv1.CancelCallRequest{Id: id, Call: 1}))
	b.wait(id).want(completed, `[null,null,"spared"]`).live("running", "spared")
	_, err = cancel(3)
	b.wantError(err, codes.FailedPrecondition, "completed")
}

func TestASuspectAnswerIsListedInEveryAttempt(t *testing.T) {
	b := newBench(t)
	b.model.On("review", scripted.Structured(map[string]string{"item": strings.Repeat("A finding. ", 80)}), scripted.Structured(`{"items":[]}`))
	first := b.run(`return agent('review', { schema: { type: 'object', required: ['items'] } })`)
	for _, o := range []outcome{first, first.resume().live()} {
		failures := o.want(completed, `{"items":[]}`).GetRun().GetFailures()
		if !slices.ContainsFunc(failures, func(f *runnerv1.Failure) bool { return f.GetKind() == runnerv1.FailureKind_FAILURE_KIND_SUSPECT }) {
			t.Errorf("failures = %v, want a suspect answer", failures)
		}
	}
}
