package conversation

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/audit"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
)

// cancellation is errCancelled, with who asked for it: that need not be who prompted.
type cancellation struct{ by rpc.Caller }

func cancelledBy(call context.Context) error { return cancellation{rpc.CallerOf(call)} }

func (cancellation) Error() string { return errCancelled.Error() }
func (cancellation) Unwrap() error { return errCancelled }

// sign completes an entry about a session.
func sign(ctx context.Context, record store.Record, e *auditv1.Entry) []*auditv1.Entry {
	e.Workspace, e.SessionId, e.ApprovalMode = record.Workspace, record.ID, record.ApprovalMode
	return []*auditv1.Entry{audit.Sign(ctx, e)}
}

// auditAnswer gives nothing for a run's request, which the runner records.
func (s *Session) auditAnswer(ctx context.Context, r *request, outcome *sessionv1.Outcome) []*auditv1.Entry {
	if r.describe == nil {
		return nil
	}
	answer := "deny"
	if !sessionevent.Refuses(outcome) {
		answer = strings.TrimPrefix(outcome.OptionId, "proceed_")
	}
	return sign(ctx, s.Record(), r.describe(answer))
}

func (s *Session) auditUnattended(action *agentv1.Action) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saveWith(store.Batch{Audit: sign(context.Background(), s.record, audit.Approval(action, audit.Unattended, ""))})
}

func describeCall(action *agentv1.Action, rule string) func(string) *auditv1.Entry {
	return func(answer string) *auditv1.Entry { return audit.Approval(action, answer, rule) }
}

// describePlan has every yes as "once": the options differ only in the mode that follows, which the entry names.
func describePlan(text string) func(string) *auditv1.Entry {
	return func(answer string) *auditv1.Entry {
		if answer != "deny" {
			answer = "once"
		}
		return &auditv1.Entry{Action: "approval.plan", Answer: answer, Subject: text, Digest: fmt.Sprintf("%x", sha256.Sum256([]byte(text)))}
	}
}
