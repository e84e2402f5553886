package export

import (
	"fmt"
	"maps"
	"slices"

	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// Adoption makes an exported run this store's own. It removes all that would let the file decide
// what a resume may do, or lead Skein to a file, a branch or a session of this machine.
type Adoption struct {
	ID, Workspace string
	Owner         *accessv1.Person
	// From is the workspace that the file names.
	From string

	// inWorktrees are the records whose work lies in a worktree, which an export does not carry.
	inWorktrees map[int64]bool
	// wrote says that a call changed the project's own folder.
	wrote bool
}

// Adopt changes a part in place.
func (a *Adoption) Adopt(part *journalv1.ExportPart) {
	switch kind := part.GetKind().(type) {
	case *journalv1.ExportPart_Run:
		a.adoptRun(kind.Run)
	case *journalv1.ExportPart_Definition:
		kind.Definition.Path = a.scriptPath(kind.Definition.GetPath())
	case *journalv1.ExportPart_History:
		a.adoptHistory(kind.History)
	case *journalv1.ExportPart_Event:
		if run := kind.Event.GetRun(); run != nil {
			a.adoptRun(run)
		}
		if call := kind.Event.GetCall(); call != nil {
			call.Worktree = nil
		}
	}
}

// scriptPath is empty for a script outside the project, so that its recorded source runs.
func (a *Adoption) scriptPath(path string) string {
	if moved, inside := resume.MovePath(&journalv1.Move{From: a.From, To: a.Workspace}, path); inside {
		return moved
	}
	return ""
}

func (a *Adoption) adoptRun(run *runnerv1.Run) {
	run.Id, run.Workspace, run.Owner, run.ScriptPath = a.ID, a.Workspace, a.Owner, a.scriptPath(run.GetScriptPath())
	run.ApprovalMode, run.ResumeName, run.KeptWorktrees = "", "", 0
	run.Checkout = nil
	run.ImportedAttempt = run.GetAttempt()
	// These two only tighten what the run's nested workflows may be.
	run.Origin = &runnerv1.Origin{Model: run.GetOrigin().RunsApprovedScripts(), NameOnly: run.GetOrigin().GetNameOnly()}
	run.Requests = slices.DeleteFunc(run.Requests, func(r *runnerv1.Request) bool { return r.GetAction() != nil || r.GetAllowRule() != "" })
}

func (a *Adoption) adoptHistory(entry *journalv1.Entry) {
	switch kind := entry.GetKind().(type) {
	case *journalv1.Entry_Attempt:
		// What is kept is named, so that a permission which is added to Policy later does not slip through.
		if was := kind.Attempt.GetPolicy(); was != nil {
			kind.Attempt.Policy = &runnerv1.Policy{
				Model: was.GetModel(), Caps: was.GetCaps(), Budget: was.GetBudget(), Reuse: was.Reuse, FindingsPath: was.GetFindingsPath(),
				Executor: was.GetExecutor(),
			}
		}
	case *journalv1.Entry_Answer:
		kind.Answer.Allow = nil
	case *journalv1.Entry_Record:
		record := kind.Record
		if a.inWorktrees == nil {
			a.inWorktrees = map[int64]bool{}
		}
		if delete(a.inWorktrees, record.GetId()); record.GetWorktree() != nil && record.GetState() != resume.Retired {
			a.inWorktrees[record.GetId()] = true
		}
		a.wrote = a.wrote || record.GetLastWrite() != nil && record.GetRoot() == ""
		record.Worktree = nil
	}
}

// Warnings says what a resume would need, and the file does not carry.
func (a *Adoption) Warnings(run *runnerv1.Run) (warnings []string) {
	if lost := len(a.inWorktrees); lost > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"An export carries no worktrees, so a resume makes the calls again whose changes were in one (%d of them).", lost))
	}
	if a.wrote && run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		warnings = append(warnings, "An export carries no files. A resume counts the run's edits as changed files if they are missing, "+
			"and so too what its commands built in folders that git ignores: have the resume run those calls again.")
	}
	return warnings
}

// Move ends the adopted history.
func (a *Adoption) Move() *journalv1.Move {
	return &journalv1.Move{From: a.From, To: a.Workspace, LostRecords: slices.Sorted(maps.Keys(a.inWorktrees))}
}
