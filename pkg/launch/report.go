package launch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// TrailerHeading parts a run's result from the facts that follow it.
const TrailerHeading = "--- workflow run ---"

// How much of each thing a model is shown, in characters or entries.
const (
	maxResult   = 100_000
	maxError    = 4000
	maxFailure  = 400
	maxFailures = 10
	maxLogLines = 20
	maxArgs     = 300
)

// Report words a run that has stopped.
type Report struct {
	Run *runnerv1.Run

	gate         Gate
	result, args string
	logs         []*runnerv1.LogLine
}

// Report reads a run's outcome.
func (g Gate) Report(ctx context.Context, id string) (*Report, error) {
	got, err := g.Runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
	if err != nil {
		return nil, withoutFraming(err)
	}
	r := &Report{Run: got.Run, gate: g, result: got.ResultJson, args: got.ArgsJson}
	if r.failed() {
		view, err := g.Runner.GetRunView(ctx, &runnerv1.GetRunViewRequest{Id: id})
		if err != nil {
			return nil, withoutFraming(err)
		}
		r.logs = view.Logs[max(0, len(view.Logs)-maxLogLines):]
	}
	return r, nil
}

// Completed reports whether the script returned.
func (r *Report) Completed() bool { return r.Run.Status == runnerv1.RunStatus_RUN_STATUS_COMPLETED }

func (r *Report) failed() bool { return r.Run.Status == runnerv1.RunStatus_RUN_STATUS_FAILED }

// Text is the tool's result for a run in the foreground.
func (r *Report) Text() string {
	run := r.Run
	lines := []string{r.headline(), "", TrailerHeading}
	lines = append(lines, identity(run)...)
	agents := run.GetAgents()
	lines = append(lines,
		fmt.Sprintf("agents: %d dispatched, %d completed, %d cached, %d failed, %d cancelled",
			agents.GetDispatched(), agents.GetCompleted(), agents.GetCached(), agents.GetFailed(), agents.GetCancelled()),
		fmt.Sprintf("tokens: %d in, %d out", run.GetUsage().GetInputTokens(), run.GetUsage().GetOutputTokens()))
	if reused := run.GetReused(); reused.GetTurns() > 0 {
		lines = append(lines, fmt.Sprintf("reused: %d turns, %d tokens", reused.GetTurns(), reused.GetTokens()))
	}
	if run.FailureCount > 0 {
		lines = append(lines, fmt.Sprintf("failures (%d):", run.FailureCount))
		lines = append(lines, r.failures()...)
	}
	if len(run.Warnings) > 0 {
		lines = append(append(lines, "warnings:"), r.warnings()...)
	}
	if advice := r.heldAdvice(); advice != "" {
		lines = append(lines, advice)
	}
	if run.Status == runnerv1.RunStatus_RUN_STATUS_CANCELLED {
		return strings.Join(lines, "\n")
	}
	if call := r.resumeCall(false); call != "" {
		lines = append(lines, "resume: "+call)
	} else if !r.Completed() {
		lines = append(lines, OnlyStarter+".")
	}
	if r.failed() && !r.gate.NameOnly && r.modelWroteIt() {
		lines = append(lines, r.gate.authoringHint())
	}
	if len(r.logs) > 0 {
		lines = append(lines, "", "last log lines:")
		for _, line := range r.logs {
			lines = append(lines, plaintext.ClipRunes(line.Text, maxFailure))
		}
	}
	return strings.Join(lines, "\n")
}

// Started is the tool's result for a run in the background.
func Started(run *runnerv1.Run) string {
	lines := append([]string{"The workflow runs in the background. A task notification will bring its result."}, identity(run)...)
	return strings.Join(append(lines, "status: "+plaintext.EnumWord(run.GetStatus())), "\n")
}

func identity(run *runnerv1.Run) []string {
	lines := []string{"runId: " + run.Id}
	if run.ScriptPath != "" {
		lines = append(lines, "script: "+run.ScriptPath)
	}
	return append(lines, "journal: "+showCommand(run))
}

func showCommand(run *runnerv1.Run) string { return "skein show " + run.Id }

func (r *Report) headline() string {
	switch {
	case r.Completed():
		return r.value()
	case r.Run.Status == runnerv1.RunStatus_RUN_STATUS_CANCELLED, r.Run.Error == "":
		return "Workflow " + plaintext.EnumWord(r.Run.GetStatus()) + "."
	}
	return "Workflow " + plaintext.EnumWord(r.Run.GetStatus()) + ": " + r.cause()
}

func (r *Report) cause() string {
	if problem := r.Run.Problem; problem.GetLine() > 0 {
		return plaintext.ClipRunes(describeProblem(problem), maxError)
	}
	return plaintext.ClipRunes(r.Run.Error, maxError)
}

func (r *Report) value() string {
	if r.result == "" {
		return "(workflow returned no value)"
	}
	text := r.result
	var indented bytes.Buffer
	if strings.HasPrefix(text, `"`) {
		_ = json.Unmarshal([]byte(r.result), &text) // the runner gives valid JSON
	} else if len(text) <= maxResult && json.Indent(&indented, []byte(text), "", "  ") == nil && indented.Len() <= maxResult {
		text = indented.String()
	}
	if clipped := plaintext.ClipRunes(text, maxResult); clipped != text {
		return fmt.Sprintf("%s\n(cut off: this is the start of %d bytes, and `%s --json` gives all of it)",
			clipped, len(text), showCommand(r.Run))
	}
	return text
}

func (r *Report) failures() []string {
	shown := r.Run.Failures[:min(len(r.Run.Failures), maxFailures)]
	var lines []string
	for _, failure := range shown {
		line := fmt.Sprintf("[%s] %s", plaintext.OneLine(failure.Label), plaintext.ClipRunes(plaintext.OneLine(failure.Error), maxFailure))
		if failure.AllowRule != "" && !strings.Contains(line, failure.AllowRule) {
			line += " (the user could allow it with " + plaintext.ClipRunes(failure.AllowRule, maxFailure) + ")"
		}
		lines = append(lines, line)
	}
	if more := int(r.Run.FailureCount) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

func (r *Report) warnings() (lines []string) {
	for _, warning := range r.Run.Warnings[:min(len(r.Run.Warnings), maxFailures)] {
		lines = append(lines, plaintext.ClipRunes(plaintext.OneLine(warning), maxFailure))
	}
	return lines
}

// heldAdvice puts the choice about held commands in the tool's terms; empty if there are none.
func (r *Report) heldAdvice() string {
	var numbers []string
	for _, held := range r.Run.HeldCommands {
		numbers = append(numbers, fmt.Sprintf(`"#%d"`, held.Call))
	}
	if len(numbers) == 0 {
		return ""
	}
	return "held: ask the user whether these commands may run a second time. If so, resume with fresh: [" +
		strings.Join(numbers, ", ") + "]; if not, with keep: true."
}

// modelWroteIt tells a generated script from a saved one, which has a name that leads to it.
func (r *Report) modelWroteIt() bool { return r.Run.GetOrigin().GetModel() && r.Run.ResumeName == "" }

// OnlyStarter says why a model cannot resume a run under the lock.
const OnlyStarter = "No name leads to this run's script, and only named workflows may run here (tools.workflowNameOnly), " +
	"so only whoever started the run can retry it"

// resumeCall is empty when the model has no call that would pass the gate.
func (r *Report) resumeCall(background bool) string {
	field, target := "scriptPath", r.Run.ScriptPath
	if r.gate.NameOnly {
		field, target = "name", r.Run.ResumeName
	}
	if target == "" {
		return ""
	}
	parts := []string{field + ": " + plaintext.Quote(target), "resumeFromRunId: " + plaintext.Quote(r.Run.Id)}
	note := ""
	if plaintext.ClipRunes(r.args, maxArgs) != r.args {
		note = " (its args are too long to repeat; without `args`, the run keeps them)"
	} else if r.args != "" {
		parts = append(parts, "args: "+r.args)
	}
	if background {
		parts = append(parts, "run_in_background: true")
	}
	return "Workflow({ " + strings.Join(parts, ", ") + " })" + note
}
