package engine

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

func viewOf(sc *scriptv1.Call) *runnerv1.Call {
	var kind runnerv1.CallKind

	switch sc.GetKind().(type) {
	case *scriptv1.Call_Agent:
		kind = runnerv1.CallKind_CALL_KIND_AGENT
	case *scriptv1.Call_Exec:
		kind = runnerv1.CallKind_CALL_KIND_EXEC
	case *scriptv1.Call_Checkpoint:
		kind = runnerv1.CallKind_CALL_KIND_CHECKPOINT
	default:
		return nil
	}
	label := plaintext.ClipBytes(sc.GetLabel(), previewBytes)
	if label == "" {
		label = fmt.Sprintf("%s-%d", plaintext.EnumWord(kind), sc.GetId())
	}
	return &runnerv1.Call{
		Id: sc.GetId(), Kind: kind, Label: label, Phase: plaintext.ClipBytes(sc.GetPhase(), previewBytes), StepId: plaintext.ClipBytes(sc.GetStepId(), previewBytes),
		Prompt: plaintext.ClipBytes(promptOf(sc), previewBytes), DependsOn: sc.GetDependsOn(), AgentType: sc.GetAgent().GetAgentType(), QueueTime: timestamppb.Now(),
	}
}

// promptOf opens a call's transcript.
func promptOf(sc *scriptv1.Call) string {
	return cmp.Or(sc.GetAgent().GetPrompt(), sc.GetCheckpoint().GetQuestion(), sc.GetExec().GetCommand(), strings.Join(sc.GetExec().GetArgv(), " "))
}

// mirror shows a record's progress in its call.
func mirror(view *runnerv1.Call, record *journalv1.Record) {
	view.Record, view.Model, view.Usage, view.Worktree = record.GetId(), record.GetModel(), record.GetUsage(), record.GetWorktree()
	view.Turns, view.ToolCalls, view.Refusals = record.GetTurns(), record.GetToolCalls(), int32(len(record.GetRefusals()))
	view.Repaired, view.Wrote = record.GetRepaired(), record.GetLastWrite() != nil
}

// explain says why a resumed run's call is live.
func (a *Attempt) explain(c *call) {
	if a.tally.run.GetAttempt() == 1 {
		return
	}
	c.view.LiveReason, c.view.Continued = c.plan.Reason, c.plan.Step != ledger.Afresh
	switch c.plan.Reason {
	case runnerv1.LiveReason_LIVE_REASON_NEW:
		c.view.LiveDetail = "new to this attempt"
		return
	case runnerv1.LiveReason_LIVE_REASON_FAILED:
		c.view.LiveDetail = "failed last time"
	case runnerv1.LiveReason_LIVE_REASON_INTERRUPTED:
		c.view.LiveDetail = "interrupted last time"
	case runnerv1.LiveReason_LIVE_REASON_REFUSED:
		c.view.LiveDetail = "refused last time, and may now run: " + plaintext.ClipBytes(c.plan.Allowed[0].GetAction().GetSummary(), previewBytes)
	case runnerv1.LiveReason_LIVE_REASON_FORCED:
		c.view.LiveDetail = "forced to run afresh"
	default:
		c.view.LiveDetail = "stale after another version of the script changed files"
		if !c.plan.Record.GetSuperseded() {
			c.view.LiveDetail = fmt.Sprintf("stale after %q changed files", a.writers[c.script.GetFollowsCall()])
		}
	}
	if c.script.GetAgent() != nil {
		a.tally.run.Agents.Respawned++
	}
}
