package report

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

func TestTheCaretIsUnderItsColumn(t *testing.T) {
	t.Parallel()
	for _, before := range []string{"", "\t\t", "'世界' + ", "\x1b[1m", strings.Repeat("minified;", 500), strings.Repeat("界", 101)} {
		problem := &scriptv1.Problem{Line: 7, Column: int32(len([]rune(before))) + 1, Excerpt: before + "@" + strings.Repeat("x", 300)}
		excerpt, caret, _ := strings.Cut(Caret(problem), "\n")
		lead, _, found := strings.Cut(excerpt, "@")
		if !found || ansi.StringWidth(lead) != strings.Index(caret, "^") || ansi.StringWidth(excerpt) > 80 {
			t.Errorf("after %.20q:\n%s\n%s", before, excerpt, caret)
		}
	}
}

func TestNothingIsSaidTwice(t *testing.T) {
	t.Parallel()
	call := &runnerv1.Call{LiveReason: runnerv1.LiveReason_LIVE_REASON_INTERRUPTED, LiveDetail: "interrupted last time"}
	if got := WhyLive(call); got != call.GetLiveDetail() {
		t.Errorf("why = %q", got)
	}
	var troubles strings.Builder
	Troubles(&troubles, &runnerv1.Run{
		Status: runnerv1.RunStatus_RUN_STATUS_PAUSED, Error: "a checkpoint waits for an answer: Ship?", Requests: []*runnerv1.Request{{Question: "Ship?"}},
	}, 1)
	if strings.Count(troubles.String(), "Ship?") != 1 {
		t.Errorf("troubles = %q", troubles.String())
	}
}
