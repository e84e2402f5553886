package engine

import (
	"context"
	"time"

	"github.com/skein/skein/pkg/agent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Worker chooses where an attempt's agents run, unless a call names a place of its own.
type Worker func(Scope) agent.Executor

// Host is all that the agent.Host offers which an attempt gives its agents.
type Host interface {
	agent.Host
	agent.Meter
	agent.ReplySource
	agent.JobKeeper
	agent.Fence
	// AuthorizeRemote is Authorize for an agent on another runner, whose commands outlive this process.
	// A write counts as running only while Heartbeat is called that often, and until its result or EndWrite.
	// If this process is lost before then, the other runner passes endMarker to filewatch.MarkEnd.
	AuthorizeRemote(ctx context.Context, action *agentv1.Action, heartbeat time.Duration) (_ agent.Grant, endMarker string, _ error)
	Heartbeat()
	EndWrite()
}

var _ Host = (*host)(nil)

// Scope is what the agents of an attempt share, wherever they run.
type Scope struct {
	RunID    string
	Attempt  int32
	Snapshot *configv1.Snapshot
	// Local runs agents in this process.
	Local agent.Executor
	// Allowed gives the allow rules beyond the snapshot's, to which approvals add.
	Allowed func() []string
	// Mode gives the approval mode, which a session may tighten during the attempt.
	Mode func() string
}

// Local is the Worker that runs agents in this process.
func Local(scope Scope) agent.Executor { return scope.Local }
