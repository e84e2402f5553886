package runs

import (
	"context"
	"errors"

	"github.com/skein/skein/pkg/model"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// An estimate is taken from up to estimateRuns runs, out of the workflow's latest estimateCandidates.
const estimateRuns, estimateCandidates = 3, 50

// average is the mean cost of some agents.
type average struct{ agents, tokens, cost float64 }

// add counts what an agent would have cost without reuse.
func (a average) add(call *runnerv1.Call) average {
	tokens := model.TotalTokens(call.GetUsage()) + call.GetReused().GetTokens()
	return average{a.agents + 1, a.tokens + float64(tokens), a.cost + call.GetUsage().GetCost() + call.GetReused().GetCost()}
}

// pastCosts are what a workflow's agents have cost.
type pastCosts struct {
	byLabel, byPhase map[string]average
	all              average
	runIDs           []string
}

// like gives the closest match for a call: the agents with its label, else those of its phase, else all.
func (p *pastCosts) like(call *runnerv1.Call) average {
	if same, ok := p.byLabel[call.GetLabel()]; ok {
		return same
	}
	if same, ok := p.byPhase[call.GetPhase()]; ok {
		return same
	}
	return p.all
}

// estimate prices the agents that a dry run found would run. It is nil if the workflow has no earlier run to go by.
func estimate(ctx context.Context, store *journal.Store, dry *runnerv1.Run, calls []*runnerv1.Call) (*runnerv1.Estimate, error) {
	past, err := readPastCosts(ctx, store, dry)
	if err != nil || past.all.agents == 0 {
		return nil, err
	}
	var tokens, cost float64
	for _, call := range calls {
		if call.GetKind() == runnerv1.CallKind_CALL_KIND_AGENT && call.GetStatus() != runnerv1.CallStatus_CALL_STATUS_CACHED {
			like := past.like(call)
			tokens, cost = tokens+like.tokens/like.agents, cost+like.cost/like.agents
		}
	}
	runs := float64(len(past.runIDs))
	return &runnerv1.Estimate{
		Tokens: int64(tokens), Cost: cost, RunIds: past.runIDs,
		UsualAgents: int32(past.all.agents/runs + 0.5), UsualTokens: int64(past.all.tokens / runs), UsualCost: past.all.cost / runs,
	}, nil
}

func readPastCosts(ctx context.Context, store *journal.Store, dry *runnerv1.Run) (*pastCosts, error) {
	candidates, _, err := store.Runs.List(ctx, journal.Filter{Workspace: dry.GetWorkspace(), Name: dry.GetName()}, estimateCandidates, "")
	if err != nil {
		return nil, err
	}
	past := &pastCosts{byLabel: map[string]average{}, byPhase: map[string]average{}}
	for _, candidate := range candidates {
		run := candidate.Run
		sameModel := run.GetModel() == dry.GetModel() || dry.GetModel() == standInModel || dry.GetModel() == ""
		// A run that stopped early says too little of the whole, unless it is the one to be resumed.
		whole := run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED || run.GetId() == dry.GetId()
		if !sameModel || !whole || len(past.runIDs) == estimateRuns {
			continue
		}
		view, err := store.Events.View(ctx, run)
		if errors.Is(err, journal.ErrDamaged) {
			continue
		} else if err != nil {
			return nil, err
		}
		past.addRun(run.GetId(), view.Calls())
	}
	return past, nil
}

func (p *pastCosts) addRun(id string, calls []*runnerv1.Call) {
	before := p.all.agents
	for _, call := range calls {
		if call.GetKind() == runnerv1.CallKind_CALL_KIND_AGENT && hasResult(call) {
			label, phase := call.GetLabel(), call.GetPhase()
			p.byLabel[label], p.byPhase[phase], p.all = p.byLabel[label].add(call), p.byPhase[phase].add(call), p.all.add(call)
		}
	}
	if p.all.agents > before {
		p.runIDs = append(p.runIDs, id)
	}
}
