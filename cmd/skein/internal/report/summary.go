package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Headline is a run's state, agents, spend and time on one line.
func Headline(run *runnerv1.Run, now time.Time) string {
	state := plaintext.EnumWord(run.GetStatus())
	if run.GetFailureCount() > 0 && run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		state += " with " + plaintext.Count(run.GetFailureCount(), "failure")
	}
	line := fmt.Sprintf("%s %s: %s, %s", cli.Line(run.GetName()), state, Agents(run.GetAgents()), Spend(run.GetUsage()))
	if reused := run.GetReused(); reused.GetTurns() > 0 {
		line += fmt.Sprintf(", %s reused (%s)", plaintext.Count(reused.GetTurns(), "turn"), Saved(reused))
	}
	if run.GetEndTime() != nil || run.IsLive() {
		line += ", " + Duration(run.WorkingTime(now))
	}
	return line
}

// Troubles writes why a run stopped, up to limit of its failures, and what waits for an answer.
func Troubles(w io.Writer, run *runnerv1.Run, limit int) {
	cause := Cause(run)
	isPaused := run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSED
	listedBelow := isPaused && slices.ContainsFunc(run.GetRequests(), func(r *runnerv1.Request) bool {
		return r.GetAction() == nil && strings.HasSuffix(cause, ": "+r.GetQuestion())
	})
	if cause != "" && !listedBelow {
		fmt.Fprintf(w, "%s\n%s", cli.Text(cause), Caret(run.GetProblem()))
	}
	shown := run.GetFailures()[:min(limit, len(run.GetFailures()))]
	if len(shown) > 0 {
		fmt.Fprintf(w, "Failures (%d):\n", run.GetFailureCount())
	}
	for _, failure := range shown {
		label := Clip(cmp.Or(failure.GetLabel(), fmt.Sprintf("#%d", failure.GetCall())), 60)
		fmt.Fprintf(w, "  [%s] %s\n", label, Clip(failure.GetError(), 400))
	}
	if rest := int(run.GetFailureCount()) - len(shown); rest > 0 {
		fmt.Fprintf(w, "  and %d more\n", rest)
	}
	// The cause of a pause describes the first.
	if held := run.GetHeldCommands(); len(held) > 1 || len(held) == 1 && cause == "" {
		fmt.Fprintln(w, "Commands that may have had effects beyond the project, and so do not run again unasked:")
		for _, command := range held {
			label, text := Clip(command.GetLabel(), 60), Clip(command.GetCommand(), 200)
			fmt.Fprintf(w, "  #%d [%s] %s (%s)\n", command.GetCall(), label, text, cli.Line(command.GetReason()))
		}
	}
	for _, request := range run.GetRequests() {
		fmt.Fprintf(w, "Waiting for an answer (%s): %s\n", request.GetId(), Question(request))
	}
}

// Question is a request on one line, with nothing of the command or question left out.
func Question(request *runnerv1.Request) string {
	if action := request.GetAction(); action != nil {
		agent := cmp.Or(request.GetLabel(), "an agent")
		return cli.Line(fmt.Sprintf("allow %s to use %s: %s", agent, action.GetTool(), action.GetSummary()))
	}
	question := request.GetQuestion()
	if len(request.GetChoices()) > 0 {
		question += " [" + strings.Join(request.GetChoices(), " | ") + "]"
	}
	return cli.Line(question)
}

// Value writes JSON for reading: a string as it is, anything else indented.
func Value[T string | []byte](valueJSON T) string {
	var text string
	raw := []byte(valueJSON)
	if bytes.HasPrefix(raw, []byte(`"`)) && json.Unmarshal(raw, &text) == nil {
		return text
	}
	var indented bytes.Buffer
	if json.Indent(&indented, raw, "", "  ") != nil {
		return string(valueJSON)
	}
	return indented.String()
}
