package progress

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// FrameEvery is how often a live tree changes with no event.
const FrameEvery = 100 * time.Millisecond

// Tree draws the run in at most width columns and height lines. When the calls do not all fit, those
// that wait, run or failed come before the rest, and each phase's own line counts them all.
func (v *View) Tree(width, height int, now time.Time) string {
	if v.Run == nil {
		return ""
	}
	width = min(width, 120)
	tallies, tokens := make([]tally, len(v.phases)), int64(0)
	for i, p := range v.phases {
		tallies[i] = count(p)
		tokens += tallies[i].tokens
	}
	tallies, hidden := fit(tallies, max((height-1)/2, 1))
	lines := []string{v.header(tokens, now)}
	if hidden > 0 {
		lines = append(lines, Faint(fmt.Sprintf("… %s not shown", plaintext.Count(hidden, "phase"))))
	}
	chosen := choose(tallies, height-len(lines)-len(tallies))

	labelWidth := 0
	for call := range chosen {
		labelWidth = max(labelWidth, ansi.StringWidth(report.Label(call)))
	}
	labelWidth = min(labelWidth, width*2/5)
	for _, t := range tallies {
		lines = append(lines, t.line(width, now, v.Run.IsLive()))
		calls := slices.DeleteFunc(slices.Clone(t.calls), func(call *runnerv1.Call) bool { return !chosen[call] })
		for i, call := range calls {
			branch := "├ "
			if i == len(calls)-1 {
				branch = "└ "
			}
			lines = append(lines, callLine(call, Faint(branch), labelWidth, width, now))
		}
	}
	lines = lines[:min(len(lines), max(height, 1))]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width, "…")
	}
	return strings.Join(lines, "\n")
}

// header takes the calls' tokens because the run's own total, which has earlier attempts too, comes less often.
func (v *View) header(callTokens int64, now time.Time) string {
	run := v.Run
	spent := report.Short(max(callTokens, model.TotalTokens(run.GetUsage()))) + " tokens"
	if cost := report.Cost(run.GetUsage()); cost != "" {
		spent += " · cost " + cost
	}
	if saved := run.GetReused().GetTokens(); saved > 0 {
		spent += " · " + report.Short(saved) + " reused"
	}
	return fmt.Sprintf("%s %s", Bold(report.Clip(run.GetName(), 32)), Faint(fmt.Sprintf("· %s · %s · %s",
		plaintext.EnumWord(run.GetStatus()), spent, report.Duration(run.WorkingTime(now)))))
}

// The claims of calls to a line of their own, strongest first.
const (
	running = iota
	waiting
	failed
	completed
	stopped
	queued
	reused
	states
)

func stateOf(call *runnerv1.Call) int {
	switch call.GetStatus() {
	case runnerv1.CallStatus_CALL_STATUS_RUNNING:
		if call.GetWaiting() {
			return waiting
		}
		return running
	case runnerv1.CallStatus_CALL_STATUS_FAILED:
		return failed
	case runnerv1.CallStatus_CALL_STATUS_COMPLETED:
		return completed
	case runnerv1.CallStatus_CALL_STATUS_CANCELLED:
		return stopped
	case runnerv1.CallStatus_CALL_STATUS_CACHED:
		return reused
	default:
		return queued
	}
}

// tally sums up a phase's calls.
type tally struct {
	*phase
	in         [states]int32
	tokens     int64
	start, end *timestamppb.Timestamp
}

func count(p *phase) tally {
	t := tally{phase: p}
	for _, call := range p.calls {
		t.in[stateOf(call)]++
		t.tokens += model.TotalTokens(call.GetUsage())
		if call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_CACHED {
			continue
		}
		if start := call.GetStartTime(); start != nil && (t.start == nil || start.AsTime().Before(t.start.AsTime())) {
			t.start = start
		}
		if end := call.GetEndTime(); end.AsTime().After(t.end.AsTime()) {
			t.end = end
		}
	}
	if t.open() {
		t.end = nil
	}
	return t
}

func (t tally) open() bool { return t.in[running]+t.in[waiting]+t.in[queued] > 0 }

// fit keeps at most limit phases, from the first that is open or else up to the last that was entered.
func fit(tallies []tally, limit int) (kept []tally, hidden int) {
	if len(tallies) <= limit {
		return tallies, 0
	}
	first := slices.IndexFunc(tallies, tally.open)
	if first < 0 {
		for i, t := range tallies {
			if t.entered {
				first = i - limit + 1
			}
		}
	}
	first = min(max(first, 0), len(tallies)-limit)
	return tallies[first : first+limit], len(tallies) - limit
}

// choose picks the calls that get a line: of those that ended the latest, of the others the earliest.
func choose(tallies []tally, room int) map[*runnerv1.Call]bool {
	var byState [states][]*runnerv1.Call
	for _, t := range tallies {
		for _, call := range t.calls {
			state := stateOf(call)
			byState[state] = append(byState[state], call)
		}
	}
	chosen := map[*runnerv1.Call]bool{}
	take := func(state, limit int) {
		calls := byState[state]
		n := max(min(limit, len(calls), room-len(chosen)), 0)
		if state == completed || state == failed {
			calls = calls[len(calls)-n:]
		}
		for _, call := range calls[:n] {
			chosen[call] = true
		}
	}
	// A screen full of running agents must not hide that others wait or have failed.
	take(waiting, room/4)
	take(failed, room/4)
	for state := range states {
		take(state, room)
	}
	return chosen
}

func (t tally) line(width int, now time.Time, live bool) string {
	title := report.Clip(cmp.Or(t.title, "Agents"), width/3)
	if !t.entered {
		return Faint("· " + title)
	}
	mark := Paint(ansi.Green, "✓")
	switch {
	case t.open() && live:
		mark = Spinner(now)
	case t.in[failed] > 0:
		mark = Paint(ansi.Red, "✗")
	case t.open() || t.in[stopped] > 0:
		mark = Faint("■")
	}
	left := mark + " " + Bold(title)
	if len(t.calls) == 0 {
		return left
	}
	left += fmt.Sprintf("  %d/%d", t.in[completed]+t.in[reused]+t.in[failed], len(t.calls))
	if t.in[failed] > 0 {
		left += Paint(ansi.Red, fmt.Sprintf("  %d failed", t.in[failed]))
	}
	left += "  " + Faint(report.Tally(
		report.Part{N: t.in[running], State: "running"}, report.Part{N: t.in[waiting], State: "waiting"},
		report.Part{N: t.in[reused], State: "reused"}, report.Part{N: t.in[stopped], State: "stopped"},
		report.Part{N: t.in[queued], State: "queued"},
	))
	return withFigures(left, width, t.tokens, report.Elapsed(t.start, t.end, now))
}

func callLine(call *runnerv1.Call, branch string, labelWidth, width int, now time.Time) string {
	elapsed := report.Elapsed(call.GetStartTime(), call.GetEndTime(), now)
	var mark, note string
	switch stateOf(call) {
	case running:
		mark, note = Spinner(now), report.Clip(cmp.Or(call.GetActivity(), "thinking"), width)
		if why := cmp.Or(report.Clip(call.GetMissCause(), width/3), plaintext.EnumWord(call.GetLiveReason())); why != "" {
			note = Faint("("+why+") ") + note
		}
	case waiting:
		mark, note = Paint(ansi.Yellow, "◷"), Paint(ansi.Yellow, report.Clip(call.GetActivity(), width))
	case failed:
		mark, note = Paint(ansi.Red, "✗"), Paint(ansi.Red, report.Clip(call.GetError(), width))
	case completed:
		if note = cmp.Or(report.Reuse(call), report.WhyLive(call)); note == "" && call.GetKind() != runnerv1.CallKind_CALL_KIND_EXEC {
			note = report.Clip(call.GetResult(), width)
		}
		mark, note = Paint(ansi.Green, "✓"), Faint(note)
		if call.GetRefusals() > 0 {
			mark, note = Paint(ansi.Yellow, "!"), Paint(ansi.Yellow, plaintext.Count(call.GetRefusals(), "tool call")+" refused")
		}
	case stopped:
		mark, note = Faint("■"), Faint("stopped")
	case queued:
		mark, note = Faint("·"), Faint("queued")
	case reused:
		mark, note, elapsed = Faint("✓"), Faint("reused"), ""
	}
	label := pad(elide(report.Label(call), labelWidth), labelWidth)
	return withFigures(branch+mark+" "+label+"  "+note, width, model.TotalTokens(call.GetUsage()), elapsed)
}

// withFigures puts tokens and time at the right edge.
func withFigures(left string, width int, tokens int64, elapsed string) string {
	spent := ""
	if tokens > 0 {
		spent = report.Short(tokens)
	}
	figures := fmt.Sprintf(" %6s %6s", spent, elapsed)
	return pad(left, width-len(figures)) + Faint(figures)
}
