package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	maxPendingApprovals = 32
	// maxDetailBytes bounds what a request adds to every summary while it waits.
	maxDetailBytes = 16 << 10
)

// request waits for a person.
type request struct {
	shown *runnerv1.Request
	// An approval has the whole action and a channel for the answer; a checkpoint has its call.
	action     *agentv1.Action
	allowed    chan bool
	checkpoint *call
}

// authorize decides an action by the policy, asking if it must. view is nil for a nested workflow.
func (a *Attempt) authorize(ctx context.Context, view *runnerv1.Call, action *agentv1.Action) (agent.Grant, error) {
	decision := a.policy.Decide(action)
	refuse := func(why string, unanswered bool) (agent.Grant, error) {
		return agent.Grant{Refusal: &agentv1.Refusal{Action: action, Reason: why, AllowRule: decision.AllowRule, Unanswered: unanswered}}, nil
	}
	switch {
	case decision.Verdict == rules.Allow:
		return agent.Grant{Writes: decision.Writes}, nil
	case decision.Verdict == rules.Deny:
		return refuse(decision.Reason, false)
	case !a.attended():
		a.auditSilence(action, audit.Unattended)
		return refuse(decision.Reason+", and there is no one to ask", true)
	}

	patience := time.Duration(a.setup.Snapshot.GetLimits().GetApprovalSeconds()) * time.Second
	waitCtx := ctx
	if patience > 0 {
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	switch allowed, err := a.ask(waitCtx, view, action, decision.AllowRule); {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		a.auditSilence(action, audit.Deadline)
		return refuse(fmt.Sprintf("%s, and no one answered within %s", decision.Reason, patience), true)
	case err != nil:
		return agent.Grant{}, err
	case !allowed:
		return refuse("the user declined it", false)
	}
	return agent.Grant{Writes: decision.Writes}, nil
}

func (a *Attempt) ask(ctx context.Context, view *runnerv1.Call, action *agentv1.Action, allowRule string) (bool, error) {
	if view != nil {
		a.mu.Lock()
		a.showActivity(view, "waiting for approval: "+plaintext.ClipBytes(action.GetSummary(), previewBytes), true)
		a.mu.Unlock()
	}
	select {
	case a.approvalSlots <- struct{}{}:
		defer func() { <-a.approvalSlots }()
	case <-a.halted:
		return false, agent.ErrHalted
	case <-ctx.Done():
		return false, ctx.Err()
	}

	shown := &runnerv1.Request{Call: view.GetId(), Label: view.GetLabel(), Action: proto.CloneOf(action), AllowRule: allowRule}
	// The end of a command or a script runs too, so whoever approves one sees all of it.
	if action.GetCommand() == "" && action.GetWorkflow() == nil {
		shown.Action.Detail = plaintext.ClipBytes(action.GetDetail(), maxDetailBytes)
	}
	if deadline, ok := ctx.Deadline(); ok {
		shown.Deadline = timestamppb.New(deadline)
	}
	r := &request{shown: shown, action: action, allowed: make(chan bool, 1)}
	if !a.raiseUnlessGranted(r) {
		return true, nil
	}

	var err error
	select {
	case allowed := <-r.allowed:
		return allowed, nil
	case <-a.halted:
		err = agent.ErrHalted
	case <-ctx.Done():
		err = ctx.Err()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.withdraw(r)
	return false, err
}

// raiseUnlessGranted looks again, as another agent's request may have brought a grant for the whole run.
func (a *Attempt) raiseUnlessGranted(r *request) bool {
	a.granting.Lock()
	defer a.granting.Unlock()
	if a.policy.Decide(r.action).Verdict == rules.Allow {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.raise(r)
	}
	return true
}

func (a *Attempt) raise(r *request) {
	run := a.tally.run
	run.RequestCount++
	r.shown.Id = fmt.Sprint("wfap_", run.GetRequestCount())
	a.requests[r.shown.GetId()], run.Requests = r, append(run.Requests, r.shown)
	// Each announcement stores every open request, so a crowd of checkpoints shares one.
	if len(a.requests) > maxPendingApprovals {
		a.tally.changed()
	} else {
		a.tally.announce()
	}
}

func (a *Attempt) withdraw(r *request) {
	if a.closed {
		return
	}
	delete(a.requests, r.shown.GetId())
	a.tally.run.Requests = slices.DeleteFunc(a.tally.run.Requests, func(shown *runnerv1.Request) bool { return shown == r.shown })
	if len(a.requests) > maxPendingApprovals {
		a.journal.Progress(a.tally.run)
	} else {
		a.tally.announce()
	}
}
