package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	maxPendingApprovals = 32
	// maxDetailBytes bounds what a request adds to every summary while it waits.
	maxDetailBytes = 16 << 10
)

// Errors of Answer.
var (
	ErrNoRequest = errors.New("no such request waits for an answer")
	ErrBadAnswer = errors.New("the answer does not fit the request")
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
		a.showActivity(view, "waiting for approval: "+shorten(action.GetSummary(), previewBytes), true)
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
	shown.Action.Detail = shorten(action.GetDetail(), maxDetailBytes)
	if deadline, ok := ctx.Deadline(); ok {
		shown.Deadline = timestamppb.New(deadline)
	}
	r := &request{shown: shown, action: action, allowed: make(chan bool, 1)}
	a.mu.Lock()
	// Another agent's request may have brought a grant for the whole run meanwhile.
	if granted := a.policy.Decide(action).Verdict == rules.Allow; granted || a.closed {
		a.mu.Unlock()
		return granted, ctx.Err()
	}
	a.raise(r)
	a.mu.Unlock()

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

func (a *Attempt) raise(r *request) {
	run := a.tally.run
	run.RequestCount++
	r.shown.Id = fmt.Sprint("wfap_", run.GetRequestCount())
	a.requests[r.shown.GetId()], run.Requests = r, append(run.Requests, r.shown)
	a.tally.announce()
}

func (a *Attempt) withdraw(r *request) {
	if a.closed {
		return
	}
	delete(a.requests, r.shown.GetId())
	a.tally.run.Requests = slices.DeleteFunc(a.tally.run.Requests, func(shown *runnerv1.Request) bool { return shown == r.shown })
	a.tally.announce()
}

// Answer settles a request. It fails with ErrClosed once the attempt takes no more answers.
func (a *Attempt) Answer(ctx context.Context, answer *runnerv1.AnswerRequestRequest) error {
	r, err := a.pending(answer)
	if err != nil {
		return err
	}
	if answer.GetApproval() == runnerv1.Approval_APPROVAL_ALWAYS {
		for _, rule := range rules.Split(r.shown.GetAllowRule()) {
			if _, err := a.setup.Config.Grant(ctx, &configv1.GrantRequest{Workspace: a.setup.Snapshot.GetWorkspace(), Rule: rule}); err != nil {
				return err
			}
		}
	}
	if err := a.record(r, answer); err != nil {
		return err
	}
	a.deliver()
	return a.journal.Commit(ctx)
}

// ErrClosed is an answer that came as the attempt stopped.
var ErrClosed = errors.New("the attempt has stopped")

func (a *Attempt) pending(answer *runnerv1.AnswerRequestRequest) (*request, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, ErrClosed
	}
	r := a.requests[answer.GetRequestId()]
	if r == nil {
		return nil, fmt.Errorf("%w: %s", ErrNoRequest, answer.GetRequestId())
	}
	if r.checkpoint != nil {
		_, err := Choice(r.shown, answer.GetAnswer())
		return r, err
	}
	switch approval := answer.GetApproval(); {
	case approval == runnerv1.Approval_APPROVAL_DENY, approval == runnerv1.Approval_APPROVAL_ONCE:
	case approval != runnerv1.Approval_APPROVAL_RUN && approval != runnerv1.Approval_APPROVAL_ALWAYS:
		return nil, fmt.Errorf("%w: an approval is answered with once, run, always or deny", ErrBadAnswer)
	case r.shown.GetAllowRule() == "":
		return nil, fmt.Errorf("%w: this call can only be allowed once", ErrBadAnswer)
	}
	return r, nil
}

func (a *Attempt) record(r *request, answer *runnerv1.AnswerRequestRequest) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return ErrClosed
	}
	if a.requests[r.shown.GetId()] == nil {
		return fmt.Errorf("%w: %s", ErrNoRequest, r.shown.GetId())
	}
	a.withdraw(r)
	a.tally.log(Answered(r.shown, answer))
	if r.checkpoint != nil {
		choice, _ := Choice(r.shown, answer.GetAnswer()) // pending has checked it
		a.finish(r.checkpoint, quote(choice))
		return nil
	}
	r.allowed <- answer.GetApproval() != runnerv1.Approval_APPROVAL_DENY
	if answer.GetApproval() == runnerv1.Approval_APPROVAL_DENY || answer.GetApproval() == runnerv1.Approval_APPROVAL_ONCE {
		return nil
	}
	a.policy.Allow(r.shown.GetAllowRule())
	a.granted = append(a.granted, r.shown.GetAllowRule())
	for _, other := range a.requests {
		if other.action != nil && a.policy.Decide(other.action).Verdict == rules.Allow {
			a.withdraw(other)
			other.allowed <- true
		}
	}
	return nil
}

func (a *Attempt) allowed() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Concat(a.setup.Resume.Policy.GetAllow(), a.granted)
}

// Answered is the log line that records who answered what.
func Answered(request *runnerv1.Request, answer *runnerv1.AnswerRequestRequest) *runnerv1.LogLine {
	verb, subject := "answered "+quote(shorten(answer.GetAnswer(), previewBytes))+" to", request.GetQuestion()
	if action := request.GetAction(); action != nil {
		subject = action.GetTool() + " " + action.GetSummary()
		verb = map[runnerv1.Approval]string{
			runnerv1.Approval_APPROVAL_DENY: "declined", runnerv1.Approval_APPROVAL_ONCE: "allowed once",
			runnerv1.Approval_APPROVAL_RUN: "allowed for the run", runnerv1.Approval_APPROVAL_ALWAYS: "always allowed",
		}[answer.GetApproval()]
	}
	actor := strings.TrimSpace(answer.GetActor())
	if actor == "" {
		actor = "Someone"
	}
	return &runnerv1.LogLine{Time: timestamppb.Now(), System: true, Text: fmt.Sprintf("%s %s: %s", shorten(actor, previewBytes), verb, shorten(subject, previewBytes))}
}
