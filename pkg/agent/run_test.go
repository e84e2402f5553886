package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

func TestNothingActsOnWhatIsNotCommitted(t *testing.T) {
	b := newBench(t)
	b.On("task", use("read"), use("write", "write"), scripted.Say("got {tool}"))
	equal(t, "answer", b.run().Text, "got written")
	equal(t, "story", b.story(), "ask assistant COMMIT tool_start run:read tool COMMIT "+
		"ask assistant COMMIT tool_start SYNC run:write tool COMMIT tool_start SYNC run:write tool COMMIT ask assistant")
}

func TestAnyPrefixGoesOnWithoutRepeatingATurnOrAWrite(t *testing.T) {
	script := func(b *bench) {
		b.schema(`{"type":"object","required":["n"]}`)
		b.On("task", use("read", "write"), cutOff(`{"content":"hal"}`), use("write"), scripted.Say("prose"), scripted.Structured(`{}`), scripted.Structured(`{"n":1}`))
	}
	whole := newBench(t)
	script(whole)
	whole.run()

	for n := 1; n <= len(whole.messages); n++ {
		b := newBench(t)
		script(b)
		b.messages = slices.Clone(whole.messages[:n])
		turns, writes := 0, 0
		for _, m := range b.messages {
			if m.Role == agentv1.Role_ROLE_ASSISTANT {
				turns++
			} else if m.Writes {
				writes++
			}
		}
		outcome := b.run()
		equal(t, "answer", outcome.JSON, `{"n":1}`)
		equal(t, "repaired", outcome.Repaired, true)
		equal(t, "turns", turns+len(b.Requests("")), 6)
		equal(t, "writes", writes+strings.Count(b.story(), "run:write"), 2)
		if whole.messages[n-1].Writes {
			mentions(t, b.Requests("")[0].LastTool, "outcome is unknown")
		}
	}
}

func TestCallsLeftBehindByARestartAreSettledButNotRun(t *testing.T) {
	b := newBench(t)
	b.spec.MaxTurns = 1
	b.messages = append(b.messages,
		&agentv1.Message{Role: agentv1.Role_ROLE_ASSISTANT, ToolCalls: []*agentv1.ToolCall{{Id: "1", Name: "write"}, {Id: "2", Name: "write"}}},
		&agentv1.Message{Role: agentv1.Role_ROLE_TOOL_START, ToolCallId: "1", Writes: true},
		&agentv1.Message{Role: agentv1.Role_ROLE_RESTART, Text: "things changed"})
	equal(t, "answer", b.run().Text, "task")
	equal(t, "story", b.story(), "ask assistant")
	sent := b.last().Messages
	equal(t, "the started call", sent[2].Text, unknownOutcome)
	equal(t, "the other", sent[3].Text, notRun)
	mentions(t, sent[4].Text, "things changed")
}

func TestBadCallsAreExplainedAndNotRun(t *testing.T) {
	for want, reply := range map[string]scripted.Reply{
		"Your tools: read, write": use("erase"),
		"not valid JSON":          scripted.Use("write", `{"a":`),
		"Make a shorter call":     cutOff(`{"tool_calls":[{"id":"1","function":{"name":"write","arguments":"{}"}}]}`),
	} {
		b := newBench(t)
		b.On("task", reply, scripted.Say("{tool}"))
		mentions(t, b.run().Text, want)
		equal(t, "story", strings.Contains(b.story(), "run:"), false)
	}
}

func TestARefusalIsAToolResult(t *testing.T) {
	b := newBench(t)
	b.authorize = func(context.Context, *agentv1.Action) (Grant, error) {
		return Grant{Refusal: &agentv1.Refusal{Reason: "a rule denies it"}}, nil
	}
	b.On("task", use("write"), scripted.Say("{tool}"))
	mentions(t, b.run().Text, "a rule denies it")
	equal(t, "story", b.story(), "ask assistant COMMIT tool COMMIT ask assistant")
	equal(t, "refusal", b.messages[2].Refusal.GetReason(), "a rule denies it")
}

func TestFailures(t *testing.T) {
	for name, tc := range map[string]struct {
		reply      scripted.Reply
		says       string
		requests   int
		atEndpoint bool
	}{
		"a 400":             {scripted.Fail(400), "400", 1, true},
		"endless calls":     {use("read"), "limit of 4 turns", 4, false},
		"endless thinking":  {cutOff(`{"reasoning":"hm"}`), "output limit", 3, false},
		"too long a prompt": {scripted.Reply{Status: 400, Text: "prompt is too long"}, "does not fit", 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.spec.MaxTurns = 4
			b.On("task", tc.reply)
			outcome := b.run()
			mentions(t, outcome.Failure, tc.says)
			equal(t, "at the endpoint", outcome.AtEndpoint, tc.atEndpoint)
			equal(t, "requests", len(b.Requests("")), tc.requests)
		})
	}
}

func TestAStallRepeatsTheTurnOnly(t *testing.T) {
	b := newBench(t)
	b.spec.Stall = 500 * time.Millisecond
	b.tool("write_then_hang", func(context.Context) (tools.Result, error) {
		b.Once("task", scripted.Reply{Hang: true})
		return tools.Result{}, nil
	})
	b.On("task", use("write_then_hang"), scripted.Say("done"))
	equal(t, "answer", b.run().Text, "done")
	equal(t, "writes", strings.Count(b.story(), "run:"), 1)
}

func TestAnOutageKeepsTheCostOfALostReply(t *testing.T) {
	b := newBench(t)
	b.Once("task", scripted.Reply{Raw: `data: {"choices":[{"delta":{"content":"12345678"}}]}`}, scripted.Fail(402))
	_, err := b.try()
	if _, ok := errors.AsType[*model.Outage](err); !ok {
		t.Fatalf("error = %v, want an outage", err)
	}
	equal(t, "output tokens", b.messages[1].Usage.GetOutputTokens(), 2)
	equal(t, "answer afterwards", b.run().Text, "task")
	equal(t, "messages sent", len(b.last().Messages), 1)
}

func TestTheTimeLimitEndsARequestOrATool(t *testing.T) {
	for _, reply := range []scripted.Reply{{Hang: true}, use("forever")} {
		b := newBench(t)
		b.spec.MaxTime = 50 * time.Millisecond
		b.tool("forever", func(ctx context.Context) (tools.Result, error) {
			<-ctx.Done()
			return tools.Result{}, ctx.Err()
		})
		b.On("task", reply)
		mentions(t, b.run().Failure, "time limit")
	}
}

func TestWaitingIsNotWorkingTime(t *testing.T) {
	b := newBench(t)
	b.authorize = func(context.Context, *agentv1.Action) (Grant, error) {
		time.Sleep(time.Hour)
		return Grant{}, nil
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, clock := startClock(t.Context(), time.Minute)
		defer clock.stop()
		a := &agent{host: b, clock: clock}
		time.Sleep(40 * time.Second)
		a.observe(Activity{Waiting: true})
		time.Sleep(time.Hour)
		a.observe(Activity{})
		_, err := a.authorize(ctx, nil, nil)
		equal(t, "error", err, nil)
		resumed := time.Now()
		<-ctx.Done()
		equal(t, "time left", time.Since(resumed), 20*time.Second)
	})
}

func TestHalt(t *testing.T) {
	for name, tc := range map[string]struct {
		arrange func(b *bench, halt func())
		story   string
	}{
		"during a request": {func(b *bench, halt func()) {
			b.OnFunc("task", func(*scripted.Request) scripted.Reply { halt(); return use("write") })
		}, "ask assistant COMMIT"},
		"during a tool": {func(b *bench, halt func()) {
			b.tool("write_halt", func(context.Context) (tools.Result, error) { halt(); return tools.Result{}, nil })
			b.On("task", use("write_halt", "write"))
		}, "ask assistant COMMIT tool_start SYNC run:write_halt tool COMMIT"},
		"during an approval": {func(b *bench, halt func()) {
			b.authorize = func(ctx context.Context, _ *agentv1.Action) (Grant, error) {
				halt()
				<-ctx.Done()
				return Grant{}, ctx.Err()
			}
			b.On("task", use("write"))
		}, "ask assistant COMMIT"},
		"during a backoff": {func(b *bench, halt func()) {
			b.observe = func(activity Activity) {
				if activity.Waiting {
					halt()
				}
			}
			b.On("task", scripted.Reply{Status: 429, Header: map[string]string{"Retry-After": "300"}})
		}, "ask"},
	} {
		t.Run(name, func(t *testing.T) {
			b, halt := newBench(t), make(chan struct{})
			b.spec.Halt = halt
			tc.arrange(b, func() { close(halt) })
			_, err := b.try()
			equal(t, "error", err, ErrHalted)
			equal(t, "story", b.story(), tc.story)
		})
	}
}

func TestConcurrentCallsOverlapAndAreSentInOrder(t *testing.T) {
	b, second := newBench(t), make(chan struct{})
	b.tool("first", func(ctx context.Context) (tools.Result, error) {
		<-second
		return tools.Result{Text: tools.CallID(ctx)}, nil
	})
	b.tool("second", func(context.Context) (tools.Result, error) { close(second); return tools.Result{Text: "2"}, nil })
	b.On("task", use("first", "second", "write"), scripted.Say("done"))
	b.run()
	sent := b.last().Messages
	equal(t, "results", [3]string{sent[2].Text, sent[3].Text, sent[4].Text}, [3]string{sent[1].Calls[0].ID, "2", "written"})
	mentions(t, b.story(), "tool COMMIT tool_start SYNC run:write")
}

func TestAToolsErrorEndsItsNeighboursAndTheAgent(t *testing.T) {
	b, broken := newBench(t), errors.New("broken")
	b.tool("waits", func(ctx context.Context) (tools.Result, error) { <-ctx.Done(); return tools.Result{IsError: true}, nil })
	b.tool("breaks", func(context.Context) (tools.Result, error) { return tools.Result{}, broken })
	b.On("task", use("waits", "breaks", "write"))
	_, err := b.try()
	equal(t, "error", err, broken)
	equal(t, "the write ran", strings.Contains(b.story(), "SYNC"), false)
}

func TestAChatChangesCourseBetweenTurns(t *testing.T) {
	b := newBench(t)
	b.spec.MaxTurns = 2
	b.tool("stop", func(context.Context) (tools.Result, error) { return tools.Result{EndTurn: true}, nil })
	b.On("task", use("read"), use("stop"))
	equal(t, "failure", b.run().Failure, "")

	b.say("next")
	b.spec.BeforeRequest = func(spec *Spec) []*agentv1.Message {
		spec.System, spec.Tools = "new rules", spec.Tools[:1]
		return []*agentv1.Message{{Role: agentv1.Role_ROLE_NOTE, Text: "news"}}
	}
	equal(t, "answer", b.run().Text, "next")
	equal(t, "request", b.last().System+" "+strings.Join(b.last().ToolNames(), ","), "new rules read")
	mentions(t, b.last().Note, "news")
}
