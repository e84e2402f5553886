package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/tools"
)

func beside(text string, reply scripted.Reply) scripted.Reply {
	reply.Text = text
	return reply
}

func TestSilenceGivesTheReportOrFails(t *testing.T) {
	long, silence := strings.Repeat("A fault. ", 30), scripted.Say("")
	for name, tc := range map[string]struct {
		turns    []scripted.Reply
		answer   string
		doubtful bool
	}{
		"a report beside the last call": {[]scripted.Reply{beside("Three faults.", use("read")), silence}, "Three faults.", true},
		"a long one":                    {[]scripted.Reply{beside(long, use("read")), silence}, long, false},
		"a long one that was to go on":  {[]scripted.Reply{beside(long+"I'll check.", use("read")), silence}, long + "I'll check.", true},
		"an announcement":               {[]scripted.Reply{beside("Fine. Let me read main.go first.", use("read")), silence}, "", false},
		"an answer when asked again":    {[]scripted.Reply{beside("Looking.", use("read")), silence, scripted.Say("None.")}, "None.", false},
		"a long report further back":    {[]scripted.Reply{beside(long, use("read")), use("write"), silence}, long, true},
		"a remark further back":         {[]scripted.Reply{beside("Let me look.", use("read")), use("write"), silence}, "", false},
		"words that introduce the call": {[]scripted.Reply{beside("Now the tests:", use("read")), silence}, "", false},
		"no words at all":               {[]scripted.Reply{silence}, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.On("task", tc.turns...)
			outcome := b.run()
			equal(t, "failed", outcome.Failure != "", tc.answer == "")
			equal(t, "doubtful", outcome.Doubt != "", tc.doubtful)
			if tc.answer != "" {
				equal(t, "answer", outcome.Text, tc.answer)
			}
		})
	}
}

func TestAStubAfterLongRejectedAnswersIsDoubted(t *testing.T) {
	long := strings.Repeat("A real finding. ", 50)
	wrong, prose := scripted.Structured(map[string]any{"item": long}), scripted.Say(long)
	stub, whole := scripted.Structured(`{"items":["test"]}`), scripted.Structured(map[string]any{"items": []string{long}})
	for name, tc := range map[string]struct {
		turns    []scripted.Reply
		doubtful bool
	}{
		"a stub":                       {[]scripted.Reply{wrong, stub}, true},
		"a stub after prose, twice":    {[]scripted.Reply{prose, prose, stub}, true},
		"a correction":                 {[]scripted.Reply{wrong, whole}, false},
		"reasoning, and then a result": {[]scripted.Reply{prose, stub}, false},
		"short all along":              {[]scripted.Reply{scripted.Structured(`{}`), stub}, false},
	} {
		b := newBench(t)
		b.schema(`{"type":"object","required":["items"]}`)
		b.On("task", tc.turns...)
		outcome := b.run()
		equal(t, name+": failure", outcome.Failure, "")
		equal(t, name+": doubtful", outcome.Doubt != "", tc.doubtful)
	}
}

func TestCallsThatGoRoundAreToldAndThenEnded(t *testing.T) {
	for length, requests := range map[int]int{1: 10, 2: 12, 5: 18} {
		b := newBench(t)
		b.OnFunc("task", func(*scripted.Request) scripted.Reply {
			return scripted.Use("read", map[string]int{"n": len(b.Requests("")) % length})
		})
		mentions(t, b.run().Failure, "repeating the same calls")
		equal(t, fmt.Sprint("requests in a cycle of ", length), len(b.Requests("")), requests)
		equal(t, "warnings to the model", strings.Count(string(b.last().Body), "You are repeating"), 1)
	}
}

func TestACallWhoseResultChangesIsNoLoop(t *testing.T) {
	b, polls := newBench(t), 0
	b.tool("poll", func(context.Context) (tools.Result, error) {
		polls++
		return tools.Result{Text: fmt.Sprint(polls/4, " jobs done")}, nil
	})
	b.On("task", append(slices.Repeat([]scripted.Reply{use("poll")}, 30), scripted.Say("done"))...)
	equal(t, "answer", b.run().Text, "done")
	equal(t, "notes", strings.Count(b.story(), "note"), 0)
}

func TestAfterFiveBadAnswersAnAgentGoesOnWhereItWas(t *testing.T) {
	b := newBench(t)
	b.schema(findings)
	b.On("task", slices.Concat([]scripted.Reply{use("read")}, slices.Repeat([]scripted.Reply{scripted.Structured(`{}`)}, 6),
		[]scripted.Reply{scripted.Structured(`{"findings":"[{\"line\":1}]"}`)})...)
	equal(t, "it can go on", b.run().AtEndpoint, true)
	equal(t, "answer", b.run().JSON, `{"findings":[{"line":1}]}`)
	equal(t, "reads", strings.Count(b.story(), "run:read"), 1)
}

func TestAMalformedCallIsToldAndTriedAgain(t *testing.T) {
	malformed := scripted.Reply{Status: 500, Text: `error parsing tool call: raw='{"a":]', err=invalid character ']'`}
	b := newBench(t)
	b.On("task", scripted.Say("done"))
	b.Once("task", malformed, malformed, malformed, malformed)
	outcome := b.run()
	mentions(t, outcome.Failure, "3 malformed tool calls", "invalid character")
	mentions(t, b.last().Note, "could not be parsed")
	equal(t, "it can go on", outcome.AtEndpoint, true)
	equal(t, "answer", b.run().Text, "done")
	equal(t, "requests", len(b.Requests("")), 5)
}
