package runs

import (
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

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
