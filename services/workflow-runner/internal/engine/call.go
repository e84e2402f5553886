package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// maxOtherCalls bounds the commands, checkpoints and timers of an attempt, as the agent cap does its agents.
const maxOtherCalls = 100_000

// call is one of the script's requests, from its claim until it settles.
type call struct {
	script *scriptv1.Call
	// view is what watchers see; nil for a timer.
	view  *runnerv1.Call
	claim ledger.Call
	plan  ledger.Plan
	// record is set once the call has started, at position began.
	record *journalv1.Record
	began  int64
	model  string
	timer  *time.Timer
}

// claim returns a call's settlement if the journal holds it. Otherwise the call is held, or has failed.
func (a *Attempt) claim(sc *scriptv1.Call) *scriptv1.Settlement {
	if a.closed {
		return a.cancellation(sc)
	}
	c := &call{script: sc, view: viewOf(sc)}
	c.claim = ledger.Call{Label: c.view.GetLabel(), FollowsMark: sc.GetFollows(), FollowsWrite: sc.GetFollowsWrite()}
	if refusal := a.vet(sc); refusal != nil {
		a.settle(c, refusal)
		return nil
	}
	key, err := a.keyOf(sc)
	if err != nil {
		a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_QUEUED)
		a.fail(c, err.Error())
		return nil
	}
	c.claim.Key = key
	c.plan = a.ledger.Claim(c.claim, a.nowAllowed)
	if sc.GetExec() != nil && c.plan.Reason == runnerv1.LiveReason_LIVE_REASON_INTERRUPTED && c.plan.Record.GetLastWrite() != nil {
		a.adopt(c, c.plan.Record)
		a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_QUEUED)
		a.failCutOff(c)
		return nil
	}
	if c.plan.Step != ledger.Afresh {
		a.adopt(c, c.plan.Record)
	}
	if c.plan.Step == ledger.Reuse {
		record := c.plan.Record
		if c.view != nil {
			c.view.Result, c.view.StartTime, c.view.EndTime = previewOf(record.GetValueJson()), record.GetStartTime(), record.GetEndTime()
			a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_CACHED)
		}
		return a.settlement(c, record, &scriptv1.Settlement{Order: record.GetFinished(), ValueJson: record.GetValueJson()})
	}
	a.open[sc.GetId()], a.held = c, append(a.held, c)
	if c.view != nil {
		a.explain(c)
		a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_QUEUED)
	}
	return nil
}

func viewOf(sc *scriptv1.Call) *runnerv1.Call {
	var kind runnerv1.CallKind
	var noun string
	switch sc.GetKind().(type) {
	case *scriptv1.Call_Agent:
		kind, noun = runnerv1.CallKind_CALL_KIND_AGENT, "agent"
	case *scriptv1.Call_Exec:
		kind, noun = runnerv1.CallKind_CALL_KIND_EXEC, "exec"
	case *scriptv1.Call_Checkpoint:
		kind, noun = runnerv1.CallKind_CALL_KIND_CHECKPOINT, "checkpoint"
	default:
		return nil
	}
	label := shorten(sc.GetLabel(), previewBytes)
	if label == "" {
		label = fmt.Sprintf("%s-%d", noun, sc.GetId())
	}
	return &runnerv1.Call{
		Id: sc.GetId(), Kind: kind, Label: label, Phase: shorten(sc.GetPhase(), previewBytes), StepId: shorten(sc.GetStepId(), previewBytes),
		Prompt: shorten(promptOf(sc), previewBytes), DependsOn: sc.GetDependsOn(), AgentType: sc.GetAgent().GetAgentType(), QueueTime: timestamppb.Now(),
	}
}

// promptOf opens a call's transcript.
func promptOf(sc *scriptv1.Call) string {
	return cmp.Or(sc.GetAgent().GetPrompt(), sc.GetCheckpoint().GetQuestion(), sc.GetExec().GetCommand(), strings.Join(sc.GetExec().GetArgv(), " "))
}

// vet returns the rejection of a call that may not be made at all.
func (a *Attempt) vet(sc *scriptv1.Call) *scriptv1.Settlement {
	if sc.GetAgent() == nil {
		if a.otherCalls++; a.otherCalls > maxOtherCalls {
			return &scriptv1.Settlement{Fatal: true, Rejection: fmt.Sprintf("the run reached its cap of %d commands, checkpoints and timers", maxOtherCalls)}
		}
		return nil
	}
	if schema := sc.GetAgent().GetSchemaJson(); schema != "" {
		if _, err := agent.CompileSchema(schema); err != nil {
			return &scriptv1.Settlement{Rejection: "agent(): " + clean(err.Error())}
		}
	}
	if limit := a.setup.Snapshot.GetLimits().GetMaxAgents(); limit > 0 && a.tally.run.GetAgents().GetDispatched() >= limit {
		return &scriptv1.Settlement{Fatal: true, Rejection: fmt.Sprintf("the run reached its cap of %d agents; QWEN_CODE_MAX_WORKFLOW_AGENTS raises it", limit)}
	}
	return nil
}

func (a *Attempt) keyOf(sc *scriptv1.Call) (ledger.Key, error) {
	switch kind := sc.GetKind().(type) {
	case *scriptv1.Call_Agent:
		definition, err := a.kit.Type(kind.Agent.GetAgentType())
		if err != nil {
			return ledger.Key{}, err
		}
		digest := DefinitionDigest(definition)
		a.noteInput(&journalv1.Input{Kind: &journalv1.Input_AgentType{AgentType: definition.GetName()}, Digest: digest})
		return ledger.AgentKey(kind.Agent, digest), nil
	case *scriptv1.Call_Exec:
		return ledger.ExecKey(kind.Exec), nil
	case *scriptv1.Call_Checkpoint:
		return ledger.CheckpointKey(kind.Checkpoint), nil
	}
	delay := sc.GetTimer().GetDelayMs()
	a.timers[delay]++
	return ledger.TimerKey(delay, a.timers[delay]), nil
}

// DefinitionDigest is an agent type's part in a key. A built-in type has none, so that upgrading Skein repeats no agent.
func DefinitionDigest(definition *configv1.AgentType) string {
	if definition.GetTier() == configv1.Tier_TIER_BUILT_IN {
		return ""
	}
	return definition.GetDigest()
}

func (a *Attempt) noteInput(input *journalv1.Input) {
	if id := ledger.IDOf(input); !a.inputs[id] {
		a.inputs[id] = true
		a.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_Input{Input: input}})
	}
}

// nowAllowed counts a call that nobody was there to approve as allowed once somebody is.
func (a *Attempt) nowAllowed(refusal *agentv1.Refusal) bool {
	verdict := a.policy.Decide(refusal.GetAction()).Verdict
	return verdict == rules.Allow || verdict == rules.Ask && refusal.GetUnanswered() && a.attended()
}

func (a *Attempt) attended() bool { return a.setup.Resume.Policy.GetAttended() }

// adopt credits a call with what its record did in earlier attempts.
func (a *Attempt) adopt(c *call, record *journalv1.Record) {
	a.spent += record.GetUsage().GetOutputTokens()
	if c.view == nil {
		return
	}
	mirror(c.view, record)
	a.tally.credit(c.view, record.GetUsage())
	if c.plan.Step == ledger.Restart {
		return
	}
	for _, refusal := range record.GetRefusals() {
		if !slices.Contains(c.plan.Allowed, refusal) {
			a.tally.refused(c.view, refusal)
		}
	}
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
		c.view.LiveDetail = "no earlier attempt started this call"
		return
	case runnerv1.LiveReason_LIVE_REASON_FAILED:
		c.view.LiveDetail = "it failed last time"
	case runnerv1.LiveReason_LIVE_REASON_INTERRUPTED:
		c.view.LiveDetail = "it was interrupted"
	case runnerv1.LiveReason_LIVE_REASON_REFUSED:
		c.view.LiveDetail = "a call that was refused may now be made: " + shorten(c.plan.Allowed[0].GetAction().GetSummary(), previewBytes)
	case runnerv1.LiveReason_LIVE_REASON_FORCED:
		c.view.LiveDetail = "a fresh result was asked for"
	default:
		c.view.LiveDetail = "another version of the script changed files after it ran"
		if !c.plan.Record.GetSuperseded() {
			c.view.LiveDetail = fmt.Sprintf("stale after %q changed files", a.writers[c.script.GetFollowsCall()])
		}
	}
	if c.script.GetAgent() != nil {
		a.tally.run.Agents.Respawned++
	}
}

// start opens the call's record, and its transcript if that is blank.
func (a *Attempt) start(c *call) {
	c.began = a.journal.Next()
	c.record = a.ledger.Start(c.claim, c.plan, c.began)
	c.record.StartTime, c.record.Model = timestamppb.Now(), c.model
	a.ledger.Save(c.record)
	if c.view == nil {
		return
	}
	if c.plan.Step == ledger.Afresh {
		a.journal.Message(c.record.GetId(), opening(c))
	}
	c.view.StartTime = c.record.GetStartTime()
	mirror(c.view, c.record)
	a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_RUNNING)
}

func opening(c *call) *agentv1.Message {
	return &agentv1.Message{Role: agentv1.Role_ROLE_USER, Text: promptOf(c.script), Time: c.record.GetStartTime()}
}

// finish stores a call's value. The caller delivers it.
func (a *Attempt) finish(c *call, valueJSON string) {
	position := a.journal.Next()
	c.record.State, c.record.ValueJson, c.record.Finished, c.record.EndTime = ledger.Finished, valueJSON, position, timestamppb.Now()
	a.ledger.Save(c.record)
	if c.view != nil {
		mirror(c.view, c.record)
		c.view.Result, c.view.EndTime = previewOf(valueJSON), c.record.GetEndTime()
		a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_COMPLETED)
	}
	a.settle(c, &scriptv1.Settlement{Order: position, ValueJson: valueJSON})
}

// fail makes an agent null, and lists why.
func (a *Attempt) fail(c *call, cause string) {
	a.failAs(c, cause, &scriptv1.Settlement{ValueJson: "null"})
	a.tally.fail(&runnerv1.Failure{Kind: runnerv1.FailureKind_FAILURE_KIND_AGENT, Call: c.view.GetId(), Label: c.view.GetLabel(), Error: cause})
}

func (a *Attempt) failAs(c *call, cause string, settlement *scriptv1.Settlement) {
	c.view.Error, c.view.EndTime = shorten(clean(cause), errorBytes), timestamppb.Now()
	if c.record != nil {
		if c.record.GetState() == ledger.Open {
			c.record.State = ledger.Failed
		}
		c.record.EndTime = c.view.GetEndTime()
		a.ledger.Save(c.record)
		mirror(c.view, c.record)
	}
	a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_FAILED)
	a.settle(c, settlement)
}

// settle queues a live call's settlement, which goes to the script once all before it is committed.
func (a *Attempt) settle(c *call, settlement *scriptv1.Settlement) {
	if settlement.GetOrder() == 0 {
		settlement.Order = a.journal.Next()
	}
	record := c.record
	if record == nil && c.plan.Step != ledger.Afresh {
		record = c.plan.Record
	}
	delete(a.open, c.script.GetId())
	a.settling = append(a.settling, a.settlement(c, record, settlement))
}

// settlement adds what the script's lanes and budget need to know of the record, if there is one.
func (a *Attempt) settlement(c *call, record *journalv1.Record, s *scriptv1.Settlement) *scriptv1.Settlement {
	s.Call, s.OutputTokens, s.WriteMark = c.script.GetId(), record.GetUsage().GetOutputTokens(), a.ledger.WriteMark(record)
	if s.LastWrite = record.GetLastWrite().GetPosition(); s.GetLastWrite() != 0 {
		a.writers[s.GetCall()] = c.view.GetLabel()
	}
	return s
}

func (a *Attempt) openCalls() []*call {
	return slices.SortedFunc(maps.Values(a.open), func(x, y *call) int { return cmp.Compare(x.script.GetId(), y.script.GetId()) })
}

// abandonOpenCalls shows what never settled as cancelled. Their records stay open for a resume.
func (a *Attempt) abandonOpenCalls() {
	abandoned := 0
	for _, c := range a.openCalls() {
		if c.timer != nil {
			c.timer.Stop()
		}
		if c.view != nil {
			abandoned++
			c.view.EndTime = timestamppb.Now()
			a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_CANCELLED)
		}
	}
	clear(a.open)
	// A checkpoint can be answered while the run rests, unless the script is past it.
	resting := a.ending.outcome == nil && a.ending.status != runnerv1.RunStatus_RUN_STATUS_CANCELLED
	a.tally.run.Requests = slices.DeleteFunc(a.tally.run.Requests, func(r *runnerv1.Request) bool { return r.GetAction() != nil || !resting })
	if abandoned > 0 && a.ending.status == runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		a.tally.warn(fmt.Sprintf("The script returned without awaiting %d of its calls, so they were stopped.", abandoned))
	}
}
