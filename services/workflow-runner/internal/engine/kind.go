package engine

import (
	"context"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// kind is one sort of call that a script can make.
type kind interface {
	// describe gives the sort that watchers are shown, or 0 to show nothing, and the text that opens the transcript.
	describe(*scriptv1.Call) (shown runnerv1.CallKind, prompt string)
	// key identifies the call's work. It needs mu. A *rejection makes the call throw, and any other error makes it null.
	key(*scriptv1.Call) (resume.Key, error)
	// admit takes calls that are to run live. It must not wait for their work, which ends with callTable.finish or the like.
	admit([]*call)
}

// checker is a kind whose records may need a look at the world before a call takes them.
type checker interface {
	// needsCheck is asked of each call that has claimed a record. It needs mu.
	needsCheck(*call) bool
	// check may do I/O, and change the call's plan. Several run at once, and the script waits for them.
	// It changes no record. Its error ends the attempt, unless it is ctx's.
	check(context.Context, *call) error
}

// rejection is why a call may not be made at all.
type rejection struct {
	message string
	// fatal passes through parallel() and pipeline().
	fatal bool
}

func (r *rejection) Error() string { return r.message }

// kinds are an attempt's.
type kinds struct {
	agents      *agents
	commands    *commands
	checkpoints *checkpoints
	timers      *timers
	held        *heldWorktrees
}

func newKinds(c *core, asking *approvals) *kinds {
	return &kinds{
		agents:      newAgents(c, asking),
		commands:    newCommands(c, asking),
		checkpoints: &checkpoints{core: c, approvals: asking},
		held:        newHeldWorktrees(c, asking),
		timers:      &timers{core: c, made: map[int64]int{}},
	}
}

func (k *kinds) of(sc *scriptv1.Call) kind {
	switch sc.GetKind().(type) {
	case *scriptv1.Call_Agent:
		return k.agents
	case *scriptv1.Call_Exec:
		return k.commands
	case *scriptv1.Call_Checkpoint:
		return k.checkpoints
	case *scriptv1.Call_Worktree:
		return k.held
	default:
		return k.timers
	}
}
