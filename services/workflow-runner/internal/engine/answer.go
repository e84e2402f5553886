package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Errors of Answer.
var (
	ErrNoRequest = errors.New("no such request waits for an answer")
	ErrBadAnswer = errors.New("the answer does not fit the request")
)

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
	if err := a.record(ctx, r, answer); err != nil {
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

func (a *Attempt) record(ctx context.Context, r *request, answer *runnerv1.AnswerRequestRequest) error {
	a.granting.Lock()
	defer a.granting.Unlock()
	var covered []*request
	if approval := answer.GetApproval(); r.action != nil && (approval == runnerv1.Approval_APPROVAL_RUN || approval == runnerv1.Approval_APPROVAL_ALWAYS) {
		covered = a.grant(r)
	}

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
	a.journal.Audit(AuditAnswer(ctx, a.setup.Run, r.shown, answer))
	if r.checkpoint != nil {
		choice, _ := Choice(r.shown, answer.GetAnswer()) // pending has checked it
		a.finish(r.checkpoint, plaintext.Quote(choice))
		return nil
	}
	r.allowed <- answer.GetApproval() != runnerv1.Approval_APPROVAL_DENY
	for _, other := range covered {
		if a.requests[other.shown.GetId()] != nil {
			a.withdraw(other)
			other.allowed <- true
		}
	}
	return nil
}

// grant allows what a request asks for during the rest of the attempt, and returns the open requests that this covers.
func (a *Attempt) grant(r *request) []*request {
	a.mu.Lock()
	if a.requests[r.shown.GetId()] == nil {
		a.mu.Unlock()
		return nil
	}
	a.granted = append(a.granted, r.shown.GetAllowRule())
	open := slices.Collect(maps.Values(a.requests))
	a.mu.Unlock()

	a.policy.Allow(r.shown.GetAllowRule())
	return slices.DeleteFunc(open, func(other *request) bool {
		return other.action == nil || a.policy.Decide(other.action).Verdict != rules.Allow
	})
}

func (a *Attempt) allowed() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Concat(a.setup.Resume.Policy.GetAllow(), a.granted)
}

// Answered is the log line that records who answered what.
func Answered(request *runnerv1.Request, answer *runnerv1.AnswerRequestRequest) *runnerv1.LogLine {
	verb, subject := "answered "+plaintext.Quote(plaintext.ClipBytes(answer.GetAnswer(), previewBytes))+" to", request.GetQuestion()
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
	return &runnerv1.LogLine{Time: timestamppb.Now(), System: true, Text: fmt.Sprintf("%s %s: %s", plaintext.ClipBytes(actor, previewBytes), verb, plaintext.ClipBytes(subject, previewBytes))}
}
