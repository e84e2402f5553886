package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

const (
	maxShownApprovals = 32
	// maxDetailBytes bounds what a request adds to every summary while it waits.
	maxDetailBytes = 16 << 10
)

// request waits for a person. Its owner is nil for a nested workflow.
type request = approval.Request[*call]

// approvals is the approval.Store of an attempt: it shows the broker's requests in the
// run's summary, and keeps the answers in the journal. Never call the broker while holding mu.
type approvals struct {
	*core
	broker *approval.Broker[*call]
	// allow holds the rules beyond the settings', which only grow.
	allow []string
}

func newApprovals(c *core) *approvals {
	a := &approvals{core: c, allow: c.setup.History.Allowed(c.setup.Resume)}
	a.broker = approval.NewBroker[*call](a, approval.Options{
		Span: "run", Config: c.setup.Config, Workspace: c.setup.Run.GetWorkspace(), Attended: c.attended, Halt: c.life.halted,
		Timeout: time.Duration(c.setup.Snapshot.GetLimits().GetApprovalSeconds()) * time.Second, MaxOpen: maxShownApprovals,
	})
	return a
}

// authorize decides an action by the policy, and asks if it must.
func (a *approvals) authorize(ctx context.Context, asker *call, action *agentv1.Action) (agent.Grant, error) {
	return a.enforce(ctx, asker, a.policy.Decide(action), action)
}

func (a *approvals) enforce(ctx context.Context, asker *call, decision rules.Decision, action *agentv1.Action) (agent.Grant, error) {
	if decision.Verdict == rules.Ask && a.attended() && asker != nil {
		a.mu.Lock()
		a.calls.showActivity(asker, "waiting for approval: "+clip(action.GetSummary()), true)
		a.mu.Unlock()
	}
	return a.broker.Enforce(ctx, a.policy, decision, action, asker)
}

func (a *approvals) allowed() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.allow)
}

// Opened starts a checkpoint's record together with its request, so that an answer at rest always finds both.
func (a *approvals) Opened(r *request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if r.Kind == approval.Checkpoint {
		r.Owner.view.Activity, r.Owner.view.Waiting = "waiting for an answer", true
		a.calls.start(r.Owner)
	}
	run := a.tally.run
	run.RequestCount++
	r.ID = fmt.Sprint("wfap_", run.GetRequestCount())
	run.Requests = append(run.Requests, shownRequest(r))
	// Each announcement stores every open request, so a crowd of checkpoints shares one.
	if len(run.GetRequests()) > maxShownApprovals {
		a.tally.changed()
	} else {
		a.tally.announce()
	}
}

func shownRequest(r *request) *runnerv1.Request {
	shown := &runnerv1.Request{
		Id: r.ID, Action: proto.CloneOf(r.Action), AllowRule: r.AllowRule, NeedsAdmin: r.NeedsAdmin,
		Question: plaintext.ClipBytes(r.Question, maxDetailBytes), Choices: r.Choices,
	}
	if r.Owner != nil {
		shown.Call, shown.Label = r.Owner.view.GetId(), r.Owner.view.GetLabel()
	}
	if !r.Deadline.IsZero() {
		shown.Deadline = timestamppb.New(r.Deadline)
	}
	return shown
}

// Closed records an answer, and with it the rules that it allowed for the run.
func (a *approvals) Closed(r *request, outcome approval.Outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	run := a.tally.run
	run.Requests = slices.DeleteFunc(run.Requests, func(shown *runnerv1.Request) bool { return shown.GetId() == r.ID })
	if len(run.GetRequests()) > maxShownApprovals {
		a.journal.Progress(run)
	} else {
		a.tally.announce()
	}
	if outcome.Ending != approval.Answered {
		return
	}
	storeAnswer(a.journal, shownRequest(r), outcome.Answer)
	if r.Kind == approval.Checkpoint {
		a.calls.finish(r.Owner, plaintext.Quote(outcome.Answer.Text))
	}
}

// Granted puts rules in force. Closed, which follows, stores them.
func (a *approvals) Granted(_ approval.Scope, allow []string) {
	for _, rule := range allow {
		a.policy.Allow(rule)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.allow = append(a.allow, allow...)
}

// Audit adds to the audit record with the run's next commit.
func (a *approvals) Audit(ctx context.Context, entry *auditv1.Entry) {
	a.journal.Audit(journal.AuditEntry(ctx, a.setup.Run, entry))
}

// dropUnanswerable keeps only the requests that can be answered while the run rests:
// its checkpoints, unless the script is past them. It needs mu.
func (a *approvals) dropUnanswerable(e *ending) {
	resting := e.outcome == nil && e.status != statusCancelled
	run := a.tally.run
	run.Requests = slices.DeleteFunc(run.Requests, func(r *runnerv1.Request) bool { return r.GetAction() != nil || !resting })
}

func answerOf(answer *runnerv1.AnswerRequestRequest) approval.Answer {
	return approval.Answer{Scope: approval.ScopeOf(answer.GetApproval()), Text: answer.GetAnswer(), Actor: answer.GetActor()}
}

// storeAnswer logs who answered what, in this attempt's log and for every later one's.
func storeAnswer(w *journal.Writer, request *runnerv1.Request, answer approval.Answer) {
	stored := &journalv1.Answer{}
	verb, subject := "answered "+plaintext.Quote(clip(answer.Text))+" to", request.GetQuestion()
	if action := request.GetAction(); action != nil {
		subject = action.GetTool() + " " + action.GetSummary()
		verb = map[approval.Scope]string{
			approval.Deny: "declined", approval.Once: "allowed once",
			approval.Lasting: "allowed for the run", approval.Always: "always allowed",
		}[answer.Scope]
		if answer.Scope == approval.Lasting {
			stored.Allow = rules.Split(request.GetAllowRule())
		}
	}
	actor := cmp.Or(strings.TrimSpace(answer.Actor), "Someone")
	stored.Line = &runnerv1.LogLine{Time: timestamppb.Now(), System: true, Text: fmt.Sprintf("%s %s: %s", clip(actor), verb, clip(subject))}
	w.Log(stored.GetLine())
	w.History(&journalv1.Entry{Kind: &journalv1.Entry_Answer{Answer: stored}})
}
