package runs

import (
	"cmp"

	"google.golang.org/genproto/googleapis/rpc/errdetails"

	"github.com/skein/skein/pkg/fspath"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// workspaceFor gives the folder that a run goes on in: the one that the caller names, else the run's own.
func workspaceFor(run *runnerv1.Run, movedTo string) (string, error) {
	if movedTo == "" && !fspath.Exists(run.GetWorkspace()) {
		return "", &Error{
			Kind:    Refused,
			Message: "the project's folder " + run.GetWorkspace() + " is gone; put it back, or resume the run in its new folder",
			Detail:  &errdetails.ErrorInfo{Reason: runnerv1.ReasonWorkspaceGone, Domain: "skein"},
		}
	}
	return cmp.Or(movedTo, run.GetWorkspace()), nil
}

// followProject has an attempt go on in its own workspace, if the last one worked in another. It needs the history and the definition.
func (p *preparation) followProject(from string) {
	if from == p.Run.GetWorkspace() {
		return
	}
	move := &journalv1.Move{From: from, To: p.Run.GetWorkspace()}
	p.Definition.Path, _ = resume.MovePath(move, p.Definition.GetPath())
	p.Resume.Move = move
	p.History.Apply(resume.MoveEntry(move))
	p.notice(false, "The project has moved here from %s.", from)
}
