package engine

import (
	"fmt"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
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

// claim returns a call's settlement if the journal holds it. Otherwise the call is held, or has failed.
func (a *Attempt) claim(sc *scriptv1.Call) *scriptv1.Settlement {
	if a.closed {
		return a.cancellation(sc)
	}
	c := &call{script: sc, view: viewOf(sc)}
	c.claim = ledger.Call{Label: c.view.GetLabel(), Checkpoint: sc.GetCheckpoint() != nil, FollowsMark: sc.GetFollows(), FollowsWrite: sc.GetFollowsWrite()}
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
	c.plan = a.ledger.Claim(c.claim, func(refusal *agentv1.Refusal) bool { return a.lifted[refusal] })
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
			return &scriptv1.Settlement{Rejection: "agent(): " + plaintext.Valid(err.Error())}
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
	a.timers.made[delay]++
	return ledger.TimerKey(delay, a.timers.made[delay]), nil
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

// liftedRefusals counts a call that nobody was there to approve as allowed once somebody is.
func (a *Attempt) liftedRefusals() map[*agentv1.Refusal]bool {
	lifted, verdicts := map[*agentv1.Refusal]bool{}, map[string]rules.Verdict{}
	for _, record := range a.setup.History.Records() {
		for _, refusal := range record.GetRefusals() {
			action := refusal.GetAction().String()
			verdict, known := verdicts[action]
			if !known {
				verdict = a.policy.Decide(refusal.GetAction()).Verdict
				verdicts[action] = verdict
			}
			lifted[refusal] = verdict == rules.Allow || verdict == rules.Ask && refusal.GetUnanswered() && a.attended()
		}
	}
	return lifted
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
	for _, refusal := range record.GetRefusals() {
		if !a.lifted[refusal] {
			a.tally.refused(c.view, refusal)
		}
	}
}
