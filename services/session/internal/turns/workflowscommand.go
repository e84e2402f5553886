package turns

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/runs"
)

const listedRuns = 20

// workflowsCommand is /workflows.
type workflowsCommand struct {
	ctx     context.Context
	gate    launch.Gate
	tracker *runs.Tracker
}

func (w workflowsCommand) run(rest string) (text string, err error) {
	switch words := strings.Fields(rest); {
	case len(words) == 0:
		text, err = w.listRuns()
	case len(words) == 1 && words[0] != "p":
		text, err = w.showRun(words[0])
	case len(words) == 2 && words[0] == "p":
		text, err = w.toggleRun(words[1])
	default:
		text = "Usage: `/workflows " + command.WorkflowsHint + "`"
	}
	if status.Code(err) == codes.NotFound {
		text, err = plaintext.CodeBlock(status.Convert(err).Message()), nil
	}
	return text, err
}

func (w workflowsCommand) listRuns() (string, error) {
	listed, err := w.gate.Runner.ListRuns(w.ctx, &runnerv1.ListRunsRequest{Workspace: w.gate.Workspace, PageSize: listedRuns})
	if err != nil || len(listed.Runs) == 0 {
		return "This project has no runs yet.", err
	}
	var lines []string
	for _, run := range listed.Runs {
		lines = append(lines, runLine(run))
	}
	return plaintext.CodeBlock(lines...), nil
}

func runLine(run *runnerv1.Run) string {
	return fmt.Sprintf("%s  %-11s %s  %s", run.Id, plaintext.EnumWord(run.GetStatus()), progress(run.Agents), plaintext.OneLine(run.Name))
}

func progress(agents *runnerv1.AgentCounts) string {
	text := fmt.Sprintf("%d/%d agents", agents.GetCompleted()+agents.GetCached(), agents.GetDispatched())
	if failed := agents.GetFailed(); failed > 0 {
		text += fmt.Sprintf(", %d failed", failed)
	}
	return text
}

func (w workflowsCommand) showRun(id string) (string, error) {
	run, err := runs.Find(w.ctx, w.gate.Runner, w.gate.Workspace, id)
	if err != nil {
		return "", err
	}
	lines := []string{runLine(run)}
	for _, phase := range run.Phases {
		lines = append(lines, "  "+phase.Title+": "+progress(phase.Agents))
	}
	if !run.IsLive() {
		report, err := w.gate.Report(w.ctx, id)
		if err != nil {
			return "", err
		}
		lines = append(lines, "", report.Text())
	}
	return plaintext.CodeBlock(lines...), nil
}

func (w workflowsCommand) toggleRun(id string) (string, error) {
	run, err := runs.Find(w.ctx, w.gate.Runner, w.gate.Workspace, id)
	if err != nil {
		return "", err
	}
	action := runs.ActionResume
	if run.IsLive() {
		action = runs.ActionPause
	}
	acted, err := runs.Act(w.ctx, w.tracker, &sessionv1.RunWorkflowActionRequest{TaskId: id, Action: action})
	if err != nil {
		return "", err
	}
	if !acted.Changed {
		return plaintext.CodeBlock("Nothing changed: " + acted.GetReason()), nil
	}
	return fmt.Sprintf("`%s` is %s.", run.Id, acted.GetStatus()), nil
}
