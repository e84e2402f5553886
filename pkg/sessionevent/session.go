package sessionevent

import (
	"github.com/skein/skein/pkg/plaintext"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// ModeChanged is a change of the approval mode, or of AfterPlan: the mode chosen for carrying a plan out.
type ModeChanged struct{ Previous, Next, AfterPlan string }

func (p ModeChanged) encode() *sessionv1.Event {
	return event(KindModeChanged, &sessionv1.EventData{Previous: p.Previous, Next: p.Next, PlanExecutionMode: p.AfterPlan})
}

// CurrentMode repeats a new approval mode in the form that editors know.
type CurrentMode struct{ Mode string }

func (p CurrentMode) encode() *sessionv1.Event {
	return update(KindCurrentMode, &sessionv1.Update{CurrentModeId: p.Mode})
}

// ModelChanged names the model for later turns.
type ModelChanged struct{ Previous, Next string }

func (p ModelChanged) encode() *sessionv1.Event {
	return event(KindModelChanged, &sessionv1.EventData{Previous: p.Previous, Next: p.Next})
}

// Renamed is a name that a person gave the session.
type Renamed struct{ Name string }

func (p Renamed) encode() *sessionv1.Event {
	return event(KindRenamed, &sessionv1.EventData{DisplayName: p.Name})
}

// ArtifactChanged is a deliverable that was written.
type ArtifactChanged struct{ Artifact *sessionv1.Artifact }

func (p ArtifactChanged) encode() *sessionv1.Event {
	return event(KindArtifactChanged, &sessionv1.EventData{Artifact: p.Artifact})
}

// The values of Task.Kind.
const (
	TaskAgent    = "agent"
	TaskWorkflow = "workflow"
)

// The values of Task.Status.
const (
	TaskRunning   = "running"
	TaskPausing   = "pausing"
	TaskPaused    = "paused"
	TaskCompleted = "completed"
	TaskFailed    = "failed"
	TaskCancelled = "cancelled"
)

// TaskChanged is the latest state of a subagent or a run. It is not stored.
type TaskChanged struct{ Task *sessionv1.Task }

func (p TaskChanged) encode() *sessionv1.Event {
	return event(KindTaskChanged, &sessionv1.EventData{Task: p.Task})
}

// Warning is something that the person should know, and that does not end the turn.
type Warning struct{ Text string }

func (p Warning) encode() *sessionv1.Event {
	return event(KindWarning, &sessionv1.EventData{Message: plaintext.Valid(p.Text)})
}

// Idle says that no turn runs or waits, and that no background work is left.
type Idle struct{}

func (Idle) encode() *sessionv1.Event { return event(KindIdle, &sessionv1.EventData{}) }

// Closed is the last event until the session is loaded again.
type Closed struct{}

func (Closed) encode() *sessionv1.Event { return event(KindClosed, &sessionv1.EventData{}) }

// ReplayComplete says that a stream has caught up, and is live from here. It is not stored.
type ReplayComplete struct{}

func (ReplayComplete) encode() *sessionv1.Event {
	return event(KindReplayComplete, &sessionv1.EventData{})
}
