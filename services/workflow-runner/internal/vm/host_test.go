package vm

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"
	"time"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// host plays the runner. By default it settles the oldest open call whenever
// the script is idle, and an agent's answer is its prompt.
type host struct {
	args   string
	budget int64
	cpu    time.Duration
	saved  map[string]string
	// order lists prompts to settle before any other, in this order.
	order []string

	calls    []*scriptv1.Call
	logs     []string
	phases   []string
	failures []*scriptv1.LaneFailure
	cleared  []uint32
	outcome  *scriptv1.Outcome
}

func launch(t testing.TB, cpu time.Duration, text string) *Process {
	t.Helper()
	p, err := start(cmp.Or(cpu, maxCPU))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	send(t, p, &scriptv1.ToScript{Compile: &scriptv1.Source{File: "main.js", Text: text}})
	return p
}

func send(t testing.TB, p *Process, message *scriptv1.ToScript) {
	t.Helper()
	if err := p.Send(message); err != nil {
		t.Fatal(err)
	}
}

func recv(t testing.TB, p *Process) *scriptv1.FromScript {
	t.Helper()
	message, err := p.Recv()
	if err != nil {
		t.Fatal(err)
	}
	return message
}

func (h *host) run(t testing.TB, text string) *host {
	t.Helper()
	p := launch(t, h.cpu, text)
	defer p.Close()
	send(t, p, &scriptv1.ToScript{Start: &scriptv1.Start{ArgsJson: h.args, Budget: h.budget}})
	var open []*scriptv1.Call
	for position := int64(1); ; {
		message := recv(t, p)
		known := len(h.calls)
		for _, event := range message.GetEvents() {
			h.record(t, p, event)
		}
		open = append(open, h.calls[known:]...)
		if h.outcome = message.GetOutcome(); h.outcome != nil {
			return h
		}
		if !message.GetIdle() {
			continue
		}
		// The script says nothing after a result that leads to no event, so a
		// chosen order goes one call at a time, and the rest all at once.
		batch := open
		open = nil
		if len(h.order) > 0 {
			batch, open = h.chosen(batch)
		}
		var settlements []*scriptv1.Settlement
		for _, c := range batch {
			settlements = append(settlements, answer(c, position))
			position++
		}
		send(t, p, &scriptv1.ToScript{Settlements: settlements})
	}
}

// chosen takes the leading prompts of h.order that are open.
func (h *host) chosen(open []*scriptv1.Call) (batch, rest []*scriptv1.Call) {
	rest = open
	for len(h.order) > 0 {
		i := indexOfPrompt(rest, h.order[0])
		if i < 0 {
			return batch, rest
		}
		batch, h.order = append(batch, rest[i]), h.order[1:]
		rest = append(rest[:i:i], rest[i+1:]...)
	}
	return append(batch, rest...), nil
}

func indexOfPrompt(calls []*scriptv1.Call, prompt string) int {
	for i, c := range calls {
		if c.GetAgent().GetPrompt() == prompt {
			return i
		}
	}
	return -1
}

// answer goes by how the prompt starts.
func answer(c *scriptv1.Call, position int64) *scriptv1.Settlement {
	s := &scriptv1.Settlement{Call: c.GetId(), Order: position}
	prompt := c.GetAgent().GetPrompt()
	switch {
	case c.GetTimer() != nil:
	case c.GetExec() != nil:
		s.ValueJson = `{"exitCode":0,"stdout":"out","stderr":""}`
	case c.GetCheckpoint() != nil:
		s.ValueJson = `"yes"`
	case strings.HasPrefix(prompt, "fail"):
		s.ValueJson = "null"
	case strings.HasPrefix(prompt, "reject"), strings.HasPrefix(prompt, "fatal"):
		s.Rejection, s.Fatal = prompt, strings.HasPrefix(prompt, "fatal")
	default:
		text, _ := json.Marshal(prompt)
		s.ValueJson, s.OutputTokens = string(text), 10
		if strings.HasPrefix(prompt, "write") {
			s.WriteMark, s.LastWrite = position, position
		}
	}
	return s
}

func (h *host) record(t testing.TB, p *Process, event *scriptv1.Event) {
	switch e := event.GetKind().(type) {
	case *scriptv1.Event_Call:
		h.calls = append(h.calls, e.Call)
	case *scriptv1.Event_Log:
		h.logs = append(h.logs, e.Log.GetText())
	case *scriptv1.Event_Phase:
		h.phases = append(h.phases, e.Phase)
	case *scriptv1.Event_LaneFailure:
		h.failures = append(h.failures, e.LaneFailure)
	case *scriptv1.Event_ClearTimer:
		h.cleared = append(h.cleared, e.ClearTimer)
	case *scriptv1.Event_Nested:
		name := e.Nested.GetName() + e.Nested.GetScriptPath()
		source := &scriptv1.NestedSource{Request: e.Nested.GetId(), Rejection: "no workflow " + name}
		if text, ok := h.saved[name]; ok {
			source.Source, source.Rejection = &scriptv1.Source{File: name + ".js", Text: text}, ""
		}
		send(t, p, &scriptv1.ToScript{Nested: []*scriptv1.NestedSource{source}})
	}
}

func (h *host) call(t testing.TB, prompt string) *scriptv1.Call {
	t.Helper()
	i := indexOfPrompt(h.calls, prompt)
	if i < 0 {
		t.Fatalf("no call with the prompt %q; outcome: %v", prompt, h.outcome)
	}
	return h.calls[i]
}

func (h *host) wantResult(t testing.TB, want string) {
	t.Helper()
	if h.outcome.GetProblem() != nil || h.outcome.GetResultJson() != want {
		t.Fatalf("result = %s, problem = %v\nwant     %s", clip(h.outcome.GetResultJson(), 2000), h.outcome.GetProblem(), want)
	}
}

func (h *host) wantProblem(t testing.TB, part string) *scriptv1.Problem {
	t.Helper()
	if !strings.Contains(h.outcome.GetProblem().GetMessage(), part) {
		t.Fatalf("outcome = %s; want a problem that says %q", clip(h.outcome.String(), 2000), part)
	}
	return h.outcome.GetProblem()
}

func run(t testing.TB, text string) *host {
	t.Helper()
	return new(host).run(t, text)
}
