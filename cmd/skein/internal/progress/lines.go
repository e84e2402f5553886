package progress

import (
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Lines turns events into plain lines, for a log. It keeps a few bytes for each call. The zero value is ready.
type Lines struct {
	attempt int32
	phases  map[string]bool
	asked   map[string]bool
	calls   map[uint32]callState
}

type callState struct {
	status  runnerv1.CallStatus
	waiting bool
}

// Append adds to out what the events have to say.
func (l *Lines) Append(out []byte, events []*runnerv1.RunEvent) []byte {
	for _, event := range events {
		if run := event.GetRun(); l.calls == nil || run.GetAttempt() > l.attempt {
			*l = Lines{
				attempt: run.GetAttempt(),
				phases:  map[string]bool{"": true}, asked: map[string]bool{}, calls: map[uint32]callState{},
			}
		}
		switch kind := event.GetKind().(type) {
		case *runnerv1.RunEvent_Run:
			out = l.appendPhase(out, kind.Run.GetCurrentPhase())
			for _, request := range kind.Run.GetRequests() {
				if !l.asked[request.GetId()] {
					l.asked[request.GetId()] = true
					out = fmt.Appendf(out, "asks     %s: %s\n", request.GetId(), report.Question(request))
				}
			}
		case *runnerv1.RunEvent_Call:
			out = l.appendCall(l.appendPhase(out, kind.Call.GetPhase()), kind.Call)
		case *runnerv1.RunEvent_Log:
			word := "log"
			if kind.Log.GetWarning() {
				word = "warning"
			}
			out = fmt.Appendf(out, "%-8s %s\n", word, cli.Indent(kind.Log.GetText(), "         "))
		}
	}
	return out
}

func (l *Lines) appendPhase(out []byte, title string) []byte {
	if l.phases[title] {
		return out
	}
	l.phases[title] = true
	return fmt.Appendf(out, "phase    %s\n", cli.Line(title))
}

func (l *Lines) appendCall(out []byte, call *runnerv1.Call) []byte {
	was, is := l.calls[call.GetId()], callState{call.GetStatus(), call.GetWaiting()}
	if was == is || is.status == runnerv1.CallStatus_CALL_STATUS_QUEUED || is.status == runnerv1.CallStatus_CALL_STATUS_CACHED {
		return out
	}
	l.calls[call.GetId()] = is
	say := func(word, note string) {
		out = fmt.Appendf(out, "%-8s #%d %s", word, call.GetId(), report.Label(call))
		if note != "" {
			out = fmt.Appendf(out, " (%s)", note)
		}
		out = append(out, '\n')
	}
	if is.status == runnerv1.CallStatus_CALL_STATUS_CANCELLED {
		if was.status != 0 {
			say("stopped", "")
		}
		return out
	}
	// A quick call may be heard of only once it has ended.
	if why := report.WhyLive(call); was.status == 0 && (why != "" || is.status == runnerv1.CallStatus_CALL_STATUS_RUNNING) {
		say("start", why)
	}
	switch {
	case is.status == runnerv1.CallStatus_CALL_STATUS_FAILED:
		say("failed", report.Clip(call.GetError(), 400))
	case is.status == runnerv1.CallStatus_CALL_STATUS_COMPLETED:
		note := report.Elapsed(call.GetStartTime(), call.GetEndTime(), time.Now())
		if call.GetKind() == runnerv1.CallKind_CALL_KIND_AGENT {
			note = report.Spend(call.GetUsage()) + ", " + note
		}
		if reuse := report.Reuse(call); reuse != "" {
			note += ", " + reuse
		}
		say("done", note)
		if tree := call.GetWorktree(); tree != nil {
			say("worktree", cli.Line(tree.GetPath()+", branch "+tree.GetBranch()))
		}
	case is.waiting:
		say("waiting", report.Clip(strings.TrimPrefix(call.GetActivity(), "waiting "), 200))
	}
	return out
}
