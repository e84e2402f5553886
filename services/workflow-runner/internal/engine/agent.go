package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// Task is an agent that is ready to run.
type Task struct {
	Spec    agent.Spec
	History []*agentv1.Message

	// The rest lets a worker in another process make the same Spec.
	RunID    string
	Attempt  int32
	Call     *scriptv1.Call
	Snapshot *configv1.Snapshot
	// Allowed returns the allow rules beyond the snapshot's, to which approvals add.
	Allowed func() []string
}

// Worker is where agents run. It keeps agent.Run's contract.
type Worker func(ctx context.Context, task Task, host agent.Host) (agent.Outcome, error)

// Local runs an agent in this process.
func Local(ctx context.Context, task Task, host agent.Host) (agent.Outcome, error) {
	return agent.Run(ctx, task.Spec, task.History, host)
}

func (a *Attempt) runAgent(c *call) {
	options := c.script.GetAgent()
	spec, warnings, err := a.kit.Subagent(a.ctx, options)
	if options.GetIsolation() == "remote" {
		err = errors.New("isolation: 'remote' is not available; use 'worktree'")
	}
	failedBefore := c.plan.Step != ledger.Afresh && c.plan.Record.GetState() == ledger.FailedAtEndpoint
	if !a.startAgent(c, spec, warnings, err) {
		return
	}
	turns := c.record.GetTurns()

	outcome, err := a.drive(c, spec)
	kept := a.leaveWorktree(c)

	a.mu.Lock()
	defer a.mu.Unlock()
	for _, warning := range outcome.Warnings {
		a.tally.warn(warning)
	}
	outage, isOutage := errors.AsType[*model.Outage](err)
	switch {
	case isOutage:
		a.pause(plaintext.Valid(outage.Error()))
	case errors.Is(err, agent.ErrHalted), err != nil && a.ctx.Err() != nil:
	case errors.Is(err, journal.ErrUnwritable): // the supervisor stops the run
	case err != nil:
		// Not the agent's fault, so it is no null for the script.
		a.end(ending{status: runnerv1.RunStatus_RUN_STATUS_FAILED, cause: plaintext.Valid(fmt.Sprintf("%s: %v", c.view.GetLabel(), err))})
	case outcome.Failure != "":
		if outcome.AtEndpoint {
			c.record.State = ledger.FailedAtEndpoint
			if failedBefore && c.record.GetTurns() == turns {
				outcome.Failure += fmt.Sprintf(" (on the same turn as last time; --fresh %q starts the agent over)", c.view.GetLabel())
			}
		}
		a.fail(c, outcome.Failure)
	case outcome.JSON != "":
		c.record.Repaired = outcome.Repaired
		a.finish(c, outcome.JSON)
	default:
		a.finish(c, plaintext.Quote(outcome.Text+kept))
	}
}

// startAgent reports whether the agent is to run.
func (a *Attempt) startAgent(c *call, spec agent.Spec, warnings []string, err error) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, warning := range warnings {
		a.tally.warn(warning)
	}
	switch {
	case a.ctx.Err() != nil:
	case err != nil:
		a.fail(c, err.Error())
	case !a.admitModel(spec):
	case a.setup.DryRun && spec.Schema != nil:
		a.makeUp(c, spec.Schema.Example())
	case a.setup.DryRun:
		a.makeUp(c, plaintext.Quote("(a made-up answer from "+c.view.GetLabel()+")"))
	default:
		note := noteFor(c)
		c.model = spec.ModelID
		a.start(c)
		if note != "" {
			a.journal.Message(c.record.GetId(), &agentv1.Message{Role: agentv1.Role_ROLE_RESTART, Text: note, Time: timestamppb.Now()})
		}
		return true
	}
	return false
}

// admitModel pauses the run rather than let a model without a price pass under a cap on cost.
func (a *Attempt) admitModel(spec agent.Spec) bool {
	switch {
	case spec.Model.Priced():
	case a.tally.run.GetCaps().GetMaxCost() > 0:
		a.pause(fmt.Sprintf("a cap on cost needs a price for the model %q: set one under skein.prices, or resume with --max-cost 0", spec.ModelID))
		return false
	case slices.ContainsFunc(a.setup.Snapshot.GetModels().GetModels(), func(m *configv1.Model) bool { return m.GetPrice() != nil }):
		a.tally.warn(fmt.Sprintf("The cost leaves out the model %q, which has no price under skein.prices.", spec.ModelID))
	}
	return true
}

// noteFor tells a continued agent what has changed. One that was only cut off needs no telling.
func noteFor(c *call) string {
	var news strings.Builder
	switch {
	case c.plan.Step == ledger.Restart && c.plan.Reason == runnerv1.LiveReason_LIVE_REASON_STALE:
		news.WriteString("Your earlier answer may be out of date: " + c.view.GetLiveDetail() + ".\n")
	case c.plan.Step == ledger.Restart:
		news.WriteString("Your earlier try ended without an accepted answer.\n")
	}
	if c.plan.Step != ledger.Afresh && len(c.plan.Allowed) > 0 {
		news.WriteString("The permissions have changed. These calls were refused and never ran, and you may now make them:\n")
		for _, refusal := range c.plan.Allowed {
			fmt.Fprintf(&news, "- %s: %s\n", refusal.GetAction().GetTool(), plaintext.ClipBytes(refusal.GetAction().GetSummary(), errorBytes))
		}
	}
	if news.Len() == 0 {
		return ""
	}
	return "The workflow was resumed. " + news.String() +
		"What you did above has been done, and its effects remain. Look at the present state, do only what is still needed, " +
		"and do not repeat anything that must happen once, such as a push, a message or a pull request. Then give your final answer again, in full."
}

// drive runs a started agent until it answers or stops.
func (a *Attempt) drive(c *call, spec agent.Spec) (agent.Outcome, error) {
	root, err := a.enterWorktree(c)
	if err != nil {
		return agent.Outcome{Failure: err.Error()}, a.ctx.Err()
	}
	history := []*agentv1.Message{opening(c)}
	if c.plan.Step != ledger.Afresh {
		if err := a.journal.Commit(a.ctx); err != nil {
			return agent.Outcome{}, err
		}
		if history, err = a.setup.Transcript(a.ctx, c.record.GetId()); err != nil {
			return agent.Outcome{}, err
		}
	}
	return a.setup.Worker(a.ctx, Task{
		Spec: Fit(spec, a.kit, c.script, root, a.halted), History: history,
		RunID: a.setup.Run.GetId(), Attempt: a.Number(), Call: c.script, Snapshot: a.setup.Snapshot, Allowed: a.allowed,
	}, &host{attempt: a, call: c})
}

// Fit adds to a kit's spec what is particular to one call. An empty root is the workspace.
func Fit(spec agent.Spec, kit *agent.Kit, sc *scriptv1.Call, root string, halt <-chan struct{}) agent.Spec {
	if root != "" && root != spec.Env.Root {
		spec.Env = kit.Env(root)
	}
	if sc.StallMs != nil {
		spec.Stall = time.Duration(sc.GetStallMs()) * time.Millisecond
	}
	spec.Halt, spec.Identity.Call = halt, sc.GetId()
	return spec
}
