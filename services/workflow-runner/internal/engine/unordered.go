package engine

import (
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// recentChanges keeps the last answer to which files changed, since many calls ask the same between two writes.
type recentChanges struct {
	question changesQuestion
	files    resume.Changes
}

type changesQuestion struct {
	folder           string
	since, lastWrite int64
}

// decide finishes the plan of a call that came after another lane's writer ran again, from the files that have changed.
func (cl *claimer) decide(c *call) error {
	if c.plan.ChangesSince == 0 {
		return nil
	}
	cl.mu.Lock()
	question := changesQuestion{folder: cl.workspace(), since: c.plan.ChangesSince, lastWrite: cl.calls.ledger.LastWrite()}
	cl.mu.Unlock()
	if c.claim.InWorktree {
		question.folder = c.plan.Record.GetRoot()
	}
	if question != cl.recent.question {
		cl.recent = recentChanges{question: question}
		if fspath.Exists(question.folder) { // what a call saw in a worktree that is gone is history
			cl.recent.files = filewatch.ChangedSince(cl.life.ctx, question.folder, cl.setup.Home, time.Unix(0, question.since))
		}
	}
	if err := cl.life.ctx.Err(); err != nil {
		return err
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	c.plan = cl.calls.ledger.Decide(c.plan, c.claim, cl.recent.files)
	return nil
}
