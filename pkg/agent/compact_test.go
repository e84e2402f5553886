package agent

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const window = 12_000 // bytes

func overflow() scripted.Reply {
	return scripted.Reply{Status: 400, Text: "maximum context length exceeded"}
}

// crowd has the model make a number of calls whose results have the given size, within its window.
func crowd(b *bench, calls, resultSize int, summary scripted.Reply) (overflows *int) {
	made, overflows := 0, new(int)
	b.tool("long", func(context.Context) (tools.Result, error) {
		return tools.Result{Text: fmt.Sprintf("result %d %s", made, strings.Repeat("é", resultSize/2))}, nil
	})
	b.OnFunc("", func(r *scripted.Request) scripted.Reply {
		switch {
		case len(r.Body) > window:
			*overflows++
			return overflow()
		case r.System == summarySystem:
			return summary
		case made == calls:
			return scripted.Say("done")
		}
		made++
		return use("long")
	})
	return overflows
}

func checkRequests(t *testing.T, b *bench) {
	t.Helper()
	seen := map[string]bool{}
	for _, r := range b.Requests("") {
		if seen[string(r.Body)] {
			t.Errorf("a request of %d bytes was sent twice", len(r.Body))
		}
		seen[string(r.Body)] = true
		if r.System != summarySystem {
			equal(t, "the first message", r.Messages[0].Text, "task")
		}
	}

	// An agent that resumes before the last turn sends the very same request.
	final := string(b.last().Body)
	b.messages = b.messages[:len(b.messages)-1]
	b.run()
	equal(t, "the resumed request is the same", string(b.last().Body) == final, true)

	// So does one whose history was shortened.
	b.messages = append(b.messages, &agentv1.Message{Role: agentv1.Role_ROLE_USER, Text: "more"})
	shorter := Compacted(b.messages)
	equal(t, "it is shorter", len(shorter) > 0 && len(shorter) < len(b.messages), true)
	equal(t, "it cannot be shortened again", Compacted(shorter) == nil, true)
	b.run()
	final, b.messages = string(b.last().Body), shorter
	b.run()
	equal(t, "the shortened request is the same", string(b.last().Body) == final, true)
}

func TestLongResultsAreClippedWithoutARequest(t *testing.T) {
	b := newBench(t)
	crowd(b, 3, 30_000, scripted.Fail(500))
	equal(t, "answer", b.run().Text, "done")
	equal(t, "turns still in view", b.last().Turn, 3)
	mentions(t, b.last().LastTool, "result 3", "left out")
	equal(t, "the stored result is whole", len(b.messages[3].Text) > 30_000, true)
	checkRequests(t, b)
}

func TestManyTurnsAreSummarized(t *testing.T) {
	for want, summary := range map[string]scripted.Reply{"the gist": scripted.Say("the gist"), "Call: long": scripted.Fail(400)} {
		b := newBench(t)
		crowd(b, 40, 400, summary)
		equal(t, "answer", b.run().Text, "done")
		mentions(t, b.last().Messages[1].Text, want)
		mentions(t, b.last().LastTool, "result 40")
		for _, m := range b.messages {
			if m.Role == agentv1.Role_ROLE_SUMMARY {
				equal(t, "the summary is billed", m.Usage != nil, summary.Status == 0)
			}
		}
		checkRequests(t, b)
	}
}

func TestAKnownWindowIsNeverOverrun(t *testing.T) {
	b := newBench(t)
	config := b.Config().Models[0]
	config.ContextWindow = window / 4
	b.spec.Model = model.NewPool().Client(config)
	overflows := crowd(b, 40, 400, scripted.Say("the gist"))
	equal(t, "answer", b.run().Text, "done")
	equal(t, "overflows", *overflows, 0)
}

func TestCompactionGivesUp(t *testing.T) {
	b := newBench(t)
	b.On("", overflow())
	b.Once("task", use("read"))
	mentions(t, b.run().Failure, "does not fit")
	seen := map[string]bool{}
	for _, r := range b.Requests("") {
		if seen[string(r.Body)] {
			t.Errorf("sent twice: %s", r.Body)
		}
		seen[string(r.Body)] = true
	}
}

func TestAChatKeepsItsLatestMessage(t *testing.T) {
	b := newBench(t)
	b.On("task", scripted.Say(strings.Repeat("long ", 1000)))
	b.On("<record>", scripted.Say("the gist"))
	b.run()
	b.say("next")
	b.Once("next", overflow())
	equal(t, "answer", b.run().Text, "next")
	equal(t, "messages", len(b.last().Messages), 2)
	mentions(t, b.last().Messages[0].Text, "the gist")
}
