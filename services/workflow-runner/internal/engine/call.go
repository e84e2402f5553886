package engine

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/replies"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

const (
	callQueued    = runnerv1.CallStatus_CALL_STATUS_QUEUED
	callRunning   = runnerv1.CallStatus_CALL_STATUS_RUNNING
	callCompleted = runnerv1.CallStatus_CALL_STATUS_COMPLETED
	callFailed    = runnerv1.CallStatus_CALL_STATUS_FAILED
	callCancelled = runnerv1.CallStatus_CALL_STATUS_CANCELLED
	callCached    = runnerv1.CallStatus_CALL_STATUS_CACHED
)

// call is one of the script's requests, from its claim until it settles.
type call struct {
	script *scriptv1.Call
	kind   kind
	// prompt opens the transcript.
	prompt string
	// view is what watchers see; nil for a timer.
	view  *runnerv1.Call
	claim resume.Call
	plan  resume.Plan
	// checking says that a check has the plan in hand, without mu.
	checking bool
	// record is set once the call has started, at position began.
	record *journalv1.Record
	began  int64
	// model is an agent's, once that is known.
	model string
	// stop ends an agent that has left the queue, for a cause.
	stop context.CancelCauseFunc
	// replies is set once an agent has started.
	replies *replies.Agent
	// remoteResultsStand spares a stale reader asking the web and MCP servers again.
	remoteResultsStand bool
}

func newCall(sc *scriptv1.Call, k kind) *call {
	shown, prompt := k.describe(sc)
	c := &call{script: sc, kind: k, prompt: prompt}
	if shown == runnerv1.CallKind_CALL_KIND_UNSPECIFIED {
		return c
	}
	c.view = &runnerv1.Call{
		Id: sc.GetId(), Kind: shown, Label: clip(sc.GetLabel()), Phase: clip(sc.GetPhase()), StepId: clip(sc.GetStepId()),
		Prompt: clip(prompt), DependsOn: sc.GetDependsOn(), AgentType: sc.GetAgent().GetAgentType(), QueueTime: timestamppb.Now(),
	}
	c.view.Isolated = sc.GetAgent().GetIsolation() == "worktree"
	if c.view.GetLabel() == "" {
		c.view.Label = fmt.Sprintf("%s-%d", plaintext.EnumWord(shown), sc.GetId())
	}
	return c
}

// opening is the first message of the call's transcript.
func (c *call) opening() *agentv1.Message {
	return &agentv1.Message{Role: agentv1.Role_ROLE_USER, Text: c.prompt, Time: c.record.GetStartTime()}
}

// showProgress copies a record's progress into what watchers see of its call.
func showProgress(view *runnerv1.Call, record *journalv1.Record) {
	view.Record, view.Model, view.Usage, view.Worktree = record.GetId(), record.GetModel(), record.GetUsage(), record.GetWorktree()
	view.Turns, view.ToolCalls, view.Refusals = record.GetTurns(), record.GetToolCalls(), int32(len(record.GetRefusals()))
	view.Repaired, view.Wrote = record.GetRepaired(), record.GetLastWrite() != nil
	view.Reused, view.MissCause = record.GetReused(), record.GetMissCause()
}

// budgeted is what a record counts toward the script's budget. Stored replies count, so that a script takes the same course with them.
func budgeted(record *journalv1.Record) int64 {
	return record.GetUsage().GetOutputTokens() + record.GetReused().GetOutputTokens()
}
