// Package report turns runs into words and JSON for people and programs.
package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// Short writes a count in at most six columns.
func Short(n int64) string {
	switch {
	case n < 1000:
		return strconv.FormatInt(n, 10)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	}
}

// Cost has no currency sign, as prices in the settings name none. It is empty without prices.
func Cost(usage *agentv1.Usage) string {
	switch cost := usage.GetCost(); {
	case cost == 0:
		return ""
	case cost < 1:
		return fmt.Sprintf("%.4f", cost)
	default:
		return fmt.Sprintf("%.2f", cost)
	}
}

// Spend is tokens and cost in a few words.
func Spend(usage *agentv1.Usage) string {
	text := Short(model.TotalTokens(usage)) + " tokens"
	if usage.GetEstimated() {
		text = "about " + text
	}
	if cost := Cost(usage); cost != "" {
		text += ", cost " + cost
	}
	return text
}

// Elapsed is the time from start to end, or to now while there is no end. It is empty before the start.
func Elapsed(start, end *timestamppb.Timestamp, now time.Time) string {
	if start == nil {
		return ""
	}
	if end != nil {
		now = end.AsTime()
	}
	return Duration(max(now.Sub(start.AsTime()), 0))
}

// Duration writes a length of time in a few characters.
func Duration(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(d.Seconds()))
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", int(d.Minutes()), int(d.Seconds())%60)
	default:
		return fmt.Sprintf("%dh%02dm", int(d.Hours()), int(d.Minutes())%60)
	}
}

// Clip makes text safe for a terminal and fits it on one line of at most width columns.
func Clip(text string, width int) string {
	if text = cli.Line(text); len(text) <= width {
		return text
	}
	return ansi.Truncate(text, width, "…")
}

// Label names a call. The label that the runner makes up for one says little, so the prompt follows it.
func Label(call *runnerv1.Call) string {
	label := call.GetLabel()
	if label == plaintext.EnumWord(call.GetKind())+"-"+strconv.Itoa(int(call.GetId())) {
		label += " " + call.GetPrompt()
	}
	return Clip(label, 60)
}

// WhyLive says why a resume did not reuse the call's result. It is empty on a first attempt.
func WhyLive(call *runnerv1.Call) string {
	reason, detail := plaintext.EnumWord(call.GetLiveReason()), cli.Line(call.GetLiveDetail())
	if detail == "" || strings.Contains(detail, reason) {
		return cmp.Or(detail, reason)
	}
	return reason + ": " + detail
}

// Agents counts a run's or a phase's agents by how they ended.
func Agents(counts *runnerv1.AgentCounts) string {
	parts := Tally(
		Part{counts.GetCompleted(), "completed"}, Part{counts.GetCached(), "reused"}, Part{counts.GetFailed(), "failed"},
		Part{counts.GetCancelled(), "stopped"}, Part{counts.GetRunning(), "running"}, Part{counts.GetQueued(), "queued"},
	)
	text := plaintext.Count(counts.GetDispatched(), "agent")
	if counts.GetCompleted() != counts.GetDispatched() && parts != "" {
		text += " (" + parts + ")"
	}
	return text
}

// Part is how many things are in one state.
type Part struct {
	N     int32
	State string
}

// Tally lists the parts that are not empty.
func Tally(parts ...Part) string {
	var words []string
	for _, part := range parts {
		if part.N > 0 {
			words = append(words, fmt.Sprintf("%d %s", part.N, part.State))
		}
	}
	return strings.Join(words, ", ")
}

// Caret draws a problem's line with a mark under its column. It is empty for a problem with no place.
func Caret(problem *scriptv1.Problem) string {
	if problem.GetLine() == 0 || problem.GetExcerpt() == "" {
		return ""
	}
	line := []rune(strings.TrimRight(problem.GetExcerpt(), "\r\n"))
	at := min(max(int(problem.GetColumn())-1, 0), len(line))
	visible := func(part []rune) string { return strings.ReplaceAll(cli.Text(string(part)), "\t", "    ") }

	// A long line would wrap and leave the caret pointing at nothing.
	const context = 64
	before := visible(line[:at])
	if excess := ansi.StringWidth(before) - context; excess > 0 {
		before = ansi.TruncateLeft(before, excess+context/3, "…")
	}
	width := ansi.StringWidth(before)
	after := ansi.Truncate(visible(line[at:]), context+6-width, "…")
	return fmt.Sprintf("%5d | %s%s\n      | %s^\n", problem.GetLine(), before, after, strings.Repeat(" ", width))
}
