package progress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func runEvent(attempt int32) *runnerv1.RunEvent {
	return &runnerv1.RunEvent{Kind: &runnerv1.RunEvent_Run{Run: &runnerv1.Run{Name: "main", Attempt: attempt, Status: runnerv1.RunStatus_RUN_STATUS_RUNNING}}}
}

func callEvent(call *runnerv1.Call) *runnerv1.RunEvent {
	return &runnerv1.RunEvent{Kind: &runnerv1.RunEvent_Call{Call: call}}
}

func TestAnyRunFitsAnyScreen(t *testing.T) {
	t.Parallel()
	words := rapid.SampledFrom([]string{"", "a", "世界🧶", "two\nlines", "\x1b[2Jwipe", "tab\tbed", strings.Repeat("long ", 60), "b", "c", "d"})
	rapid.Check(t, func(t *rapid.T) {
		events := []*runnerv1.RunEvent{runEvent(1)}
		for range rapid.IntRange(0, 80).Draw(t, "calls") {
			text := words.Draw(t, "text")
			events = append(events, callEvent(&runnerv1.Call{
				Id: rapid.Uint32Range(1, 60).Draw(t, "id"), Status: runnerv1.CallStatus(rapid.Int32Range(1, 6).Draw(t, "status")),
				Phase: words.Draw(t, "phase"), Waiting: rapid.Bool().Draw(t, "waiting"), Label: text, Activity: text, Error: text, Result: text,
			}))
		}
		var view View
		view.Apply(events)
		width, height := rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(1, 50).Draw(t, "height")
		tree := view.Tree(width, height, time.Now())
		lines := strings.Split(tree, "\n")
		if len(lines) > height || strings.Contains(tree, "\x1b[2J") {
			t.Fatalf("too tall, or an escape code got through: %q", tree)
		}
		for _, line := range lines {
			if ansi.StringWidth(line) > width {
				t.Fatalf("too wide: %q", line)
			}
		}
	})
}

func crowd(n uint32) *View {
	events := []*runnerv1.RunEvent{runEvent(1)}
	for id := range n {
		call := &runnerv1.Call{Id: id + 1, Label: fmt.Sprint("agent ", id+1), Phase: "Sweep", Status: runnerv1.CallStatus_CALL_STATUS_RUNNING}
		switch id + 1 {
		case 500:
			call.Status, call.Error = runnerv1.CallStatus_CALL_STATUS_FAILED, "rejected"
		case 900:
			call.Waiting, call.Activity = true, "rate limited"
		}
		events = append(events, callEvent(call))
	}
	view := &View{}
	view.Apply(events)
	return view
}

func TestACrowdHidesNoTrouble(t *testing.T) {
	t.Parallel()
	view := crowd(1000)
	tree := ansi.Strip(view.Tree(80, 22, time.Now()))
	for _, want := range []string{"1/1000  1 failed  998 running, 1 waiting", "agent 500  rejected", "agent 900  rate limited"} {
		if !strings.Contains(tree, want) {
			t.Errorf("want %q in:\n%s", want, tree)
		}
	}
	view.Apply([]*runnerv1.RunEvent{runEvent(2)})
	if tree := view.Tree(80, 22, time.Now()); strings.Contains(tree, "Sweep") {
		t.Errorf("a new attempt shows the last one's calls:\n%s", tree)
	}
}

func BenchmarkTree(b *testing.B) {
	view := crowd(10_000)
	for b.Loop() {
		view.Tree(80, 22, time.Now())
	}
}

func TestLinesSayEachThingOnce(t *testing.T) {
	t.Parallel()
	const running, failed = runnerv1.CallStatus_CALL_STATUS_RUNNING, runnerv1.CallStatus_CALL_STATUS_FAILED
	var lines Lines
	got := string(lines.Append(nil, []*runnerv1.RunEvent{
		runEvent(2),
		callEvent(&runnerv1.Call{Id: 1, Label: "old", Phase: "Fix", Status: runnerv1.CallStatus_CALL_STATUS_CACHED}),
		callEvent(&runnerv1.Call{Id: 2, Label: "slow", Phase: "Fix", Status: running}),
		callEvent(&runnerv1.Call{Id: 2, Label: "slow", Phase: "Fix", Status: running, Activity: "read_file a"}),
		callEvent(&runnerv1.Call{Id: 2, Label: "slow", Phase: "Fix", Status: running, Waiting: true, Activity: "rate limited"}),
		callEvent(&runnerv1.Call{Id: 3, Label: "quick\none", Status: failed, Error: "no", LiveReason: runnerv1.LiveReason_LIVE_REASON_NEW}),
		{Kind: &runnerv1.RunEvent_Log{Log: &runnerv1.LogLine{Text: "a\ndone     #9 forged"}}},
	}))
	const want = `phase    Fix
start    #2 slow
waiting  #2 slow (rate limited)
start    #3 quick one (new)
failed   #3 quick one (no)
log      a
         done     #9 forged
`
	if got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}
