package conversation

import (
	"fmt"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	workflowsHint = "[runId | p <runId>]"
	listedRuns    = 20
)

// workflowsCommand answers the person alone: the model sees neither the command nor the answer.
func (r *responder) workflowsCommand(rest string) error {
	var text string
	var err error
	switch words := strings.Fields(rest); {
	case len(words) == 0:
		text, err = r.listRuns()
	case len(words) == 1 && words[0] != "p":
		text, err = r.showRun(words[0])
	case len(words) == 2 && words[0] == "p":
		text, err = r.toggleRun(words[1])
	default:
		text = "Usage: `/workflows " + workflowsHint + "`"
	}
	if status.Code(err) == codes.NotFound {
		text, err = plaintext.CodeBlock(status.Convert(err).Message()), nil
	}
	if err == nil {
		r.emit(textUpdate("agent_message_chunk", uuid.NewString(), text))
	}
	return err
}

func (r *responder) listRuns() (string, error) {
	listed, err := r.gate.Runner.ListRuns(r.ctx, &runnerv1.ListRunsRequest{Workspace: r.gate.Workspace, PageSize: listedRuns})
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

func (r *responder) showRun(id string) (string, error) {
	run, err := r.session.manager.ownRun(r.ctx, r.gate.Workspace, id)
	if err != nil {
		return "", err
	}
	lines := []string{runLine(run)}
	for _, phase := range run.Phases {
		lines = append(lines, "  "+phase.Title+": "+progress(phase.Agents))
	}
	if !run.IsLive() {
		report, err := r.gate.Report(r.ctx, id)
		if err != nil {
			return "", err
		}
		lines = append(lines, "", report.Text())
	}
	return plaintext.CodeBlock(lines...), nil
}

func (r *responder) toggleRun(id string) (string, error) {
	run, err := r.session.manager.ownRun(r.ctx, r.gate.Workspace, id)
	if err != nil {
		return "", err
	}
	action := "resume"
	if run.IsLive() {
		action = "pause"
	}
	acted, err := r.session.Act(r.ctx, &sessionv1.RunWorkflowActionRequest{TaskId: id, Action: action})
	if err != nil {
		return "", err
	}
	if !acted.Changed {
		return plaintext.CodeBlock("Nothing changed: " + acted.GetReason()), nil
	}
	return fmt.Sprintf("`%s` is %s.", run.Id, acted.GetStatus()), nil
}
