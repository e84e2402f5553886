// Package agent is the loop that a run's agents and a session's conversation share:
// ask the model, run its tools, and repeat until it answers.
package agent

import (
	"context"
	"time"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/proc"
	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Host stores, permits and shows an agent's work. Its methods are called from Run's
// goroutine, except that concurrent tools call Append, one at a time, from theirs.
type Host interface {
	// Append queues a message for the store, in order. It never blocks on I/O.
	Append(*agentv1.Message)
	// Commit returns once all that was appended is committed, and with sync, on disk.
	Commit(ctx context.Context, sync bool) error
	// Admit runs before every model request, retries too. Its error ends Run.
	Admit(ctx context.Context) error
	// Authorize may block on a person. Its context also ends on Spec.Halt.
	Authorize(ctx context.Context, call *agentv1.ToolCall, action *agentv1.Action) (Grant, error)
	// Observe is told of progress, and must be cheap.
	Observe(Activity)
}

// Meter is a Host that limits spend, and so must know of requests in flight. Concurrent tools call it too.
type Meter interface {
	// Reserve runs in place of Admit, with an estimate of the request's input. It may wait for other
	// requests to end. The estimate is nil for a stored reply, which is no request.
	Reserve(ctx context.Context, estimate *agentv1.Usage) error
	// Spent ends a request that Reserve let through. The usage is nil if it cost nothing.
	Spent(*agentv1.Usage)
}

// Fence is a Host whose work may pass to another process while this one is frozen.
type Fence interface {
	// MayStart runs just before a command that may write starts. It fails if the work has passed on.
	MayStart(ctx context.Context) error
}

// Fenced gives the context for such a command.
func Fenced(ctx context.Context, mayStart func(context.Context) error) context.Context {
	return proc.WithStartCheck(ctx, func() error { return mayStart(ctx) })
}

// Grant is the decision on a tool call.
type Grant struct {
	// Writes means that the call may change something, and so must never be repeated.
	Writes bool
	// Refusal, if set, keeps the call from running.
	Refusal *agentv1.Refusal
}

// Activity is what an agent is doing now.
type Activity = model.Activity

// ErrHalted ends a Run whose Spec.Halt was closed.
var ErrHalted = model.ErrHalted

// Spec describes an agent. A limit of 0 is none.
type Spec struct {
	Model *model.Client
	// ModelID is Model's id, for the caller's records.
	ModelID string
	Effort  string
	// Identity names the agent in traces.
	Identity telemetry.Identity

	System string
	Tools  []tools.Tool
	Env    *tools.Env
	// Project holds the hooks, the limits of the agent's type, and the instructions of subfolders.
	Project Project
	// AgentID names the agent to hooks, if it is no call of a script.
	AgentID string
	// Schema, if set, makes the answer a structured one.
	Schema *Schema
	// Stored, if set, offers replies that stand in for requests. To look them up, the Host must be a ReplySource.
	Stored *agentv1.StoredReplies

	MaxTurns int
	// MaxTime does not count waits for approval or for the endpoint.
	MaxTime time.Duration
	Stall   time.Duration
	// Halt is closed to pause: a request or tool in flight finishes and is saved,
	// waits end, and Run returns ErrHalted.
	Halt <-chan struct{}

	// BeforeRequest, if set, runs before each turn. It may change the spec's Model, Effort,
	// System, Tools and Env. Run appends the user messages and notes that it returns.
	BeforeRequest func(*Spec) []*agentv1.Message

	// root is the working folder that System ends by naming, if a Kit wrote it.
	root string
	// choice is the model and the effort as they were asked for, before any setting resolved them.
	choice string
	// guessedModel is set for an id that no setting names. If the endpoint does
	// not know it, the fault is this agent's and not the whole run's.
	guessedModel bool
}

// Outcome is how an agent ended.
type Outcome struct {
	// Text is the answer, or after a failure the model's last words.
	Text string
	// JSON is the validated structured answer, with its keys in the model's order.
	JSON string
	// Repaired means that earlier tries at the structured answer were sent back.
	Repaired bool
	// Failure is the agent's own fault; empty on success.
	Failure string
	// Doubt says why an answer may not be a whole one. It is to be listed beside the result.
	Doubt string
	// AtEndpoint means that the fault was a rejected request, stalls, or replies in the
	// wrong form, so that going on from the last turn makes sense.
	AtEndpoint bool
	// Warnings are about the set-up, for the user.
	Warnings []string
}
