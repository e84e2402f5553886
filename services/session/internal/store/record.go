package store

import (
	"time"

	"github.com/skein/skein/services/session/internal/plan"
)

// Record is a session's row.
type Record struct {
	ID        string
	ParentID  string
	Workspace string
	Updated   time.Time
	LastEvent uint32
	// Damage is set if the state cannot be relied on. State then stands in for it, so that the session can be listed, read and deleted.
	Damage error
	State
}

// State is all that a session needs, besides its transcript, to go on in another process.
// Its slices are replaced and never changed in place, so a copy is a snapshot.
type State struct {
	Name    string    `json:"name,omitempty"`
	Created time.Time `json:"created"`
	Mode    string    `json:"mode,omitempty"`
	Shared  bool      `json:"shared,omitempty"`
	Closed  bool      `json:"closed,omitempty"`
	Model   string    `json:"model,omitempty"`

	OwnerName string `json:"ownerName,omitempty"`
	OwnerRole string `json:"ownerRole,omitempty"`

	ApprovalMode string `json:"approvalMode,omitempty"`
	// BeforePlan is the mode that plan mode replaced, and AfterPlan the one chosen to follow it.
	BeforePlan string   `json:"beforePlan,omitempty"`
	AfterPlan  string   `json:"afterPlan,omitempty"`
	Allow      []string `json:"allow,omitempty"`
	// NameOnly is the lock, as it was decided when the process OpenedBy opened the session.
	NameOnly    bool   `json:"nameOnly,omitempty"`
	OpenedBy    string `json:"openedBy,omitempty"`
	BannerShown bool   `json:"bannerShown,omitempty"`

	Plan plan.State `json:"plan"`
	// Runs have started, and the model has not been told how they ended.
	Runs []string `json:"runs,omitempty"`
	// Resting runs have stopped, and may be resumed or retried from anywhere.
	Resting []RestingRun `json:"resting,omitempty"`
	// Notices wait for the next turn.
	Notices []Notice `json:"notices,omitempty"`
	// Prompts are the latest that came with an id of the client's own.
	Prompts []Receipt `json:"prompts,omitempty"`
	// Busy holds from the event after BusyFrom until the session is idle. With no owner, it means that work was cut off.
	Busy     bool   `json:"busy,omitempty"`
	BusyFrom uint32 `json:"busyFrom,omitempty"`
}

// RestingRun names the attempt that stopped.
type RestingRun struct {
	ID      string `json:"id"`
	Attempt int32  `json:"attempt"`
	// Ended is false for a run that was paused or cut off, whose result is still to come.
	Ended bool `json:"ended,omitempty"`
}

// Receipt lets a prompt that is sent twice be recognized, and answered as it was the first time.
type Receipt struct {
	PromptID string `json:"id"`
	// Checksum is of the text.
	Checksum uint32 `json:"checksum"`
	After    uint32 `json:"after"`
}

// Notice is news of background work that ended.
type Notice struct {
	TaskID string `json:"taskId"`
	// Summary is for people, Text for the model.
	Summary string `json:"summary"`
	Text    string `json:"text"`
	// Quiet news starts no turn of its own.
	Quiet bool `json:"quiet,omitempty"`
}
