package approval_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/approval"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// owner is a run or a session, reduced to what it hears from its broker.
type owner struct {
	*approval.Broker[string]
	policy  *rules.Policy
	opened  int
	endings []approval.Ending
	granted []string
	audited []string
}

func newOwner(t *testing.T, options approval.Options) *owner {
	o := &owner{policy: rules.New(&configv1.Snapshot{Workspace: t.TempDir()})}
	options.Span = "run"
	if options.Attended == nil {
		options.Attended = func() bool { return true }
	}
	o.Broker = approval.NewBroker(o, options)
	return o
}

func (o *owner) Opened(r *approval.Request[string]) {
	o.opened++
	r.ID = strconv.Itoa(o.opened)
}

func (o *owner) Closed(_ *approval.Request[string], outcome approval.Outcome) {
	o.endings = append(o.endings, outcome.Ending)
}

func (o *owner) Granted(_ approval.Scope, allow []string) {
	for _, rule := range allow {
		o.policy.Allow(rule)
	}
	o.granted = append(o.granted, allow...)
}

func (o *owner) Audit(_ context.Context, e *auditv1.Entry) { o.audited = append(o.audited, e.Answer) }

type result struct {
	agent.Grant
	err error
}

// call asks to use a tool, and returns once the request waits or has ended.
func (o *owner) call(t *testing.T, tool string) <-chan result {
	ended := make(chan result, 1)
	go func() {
		grant, err := o.Authorize(t.Context(), o.policy, &agentv1.Action{Tool: tool, Kind: agentv1.ActionKind_ACTION_KIND_MCP}, tool)
		ended <- result{grant, err}
	}()
	synctest.Wait()
	return ended
}

func (o *owner) answer(t *testing.T, id string, answer approval.Answer) {
	t.Helper()
	if err := o.Answer(t.Context(), id, answer); err != nil {
		t.Fatalf("answer %s: %v", id, err)
	}
	synctest.Wait()
}

func TestALastingAnswerReleasesWhatItCovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(t, approval.Options{MaxOpen: 3})
		first, twin, other, unshown := o.call(t, "mcp__a__x"), o.call(t, "mcp__a__x"), o.call(t, "mcp__a__y"), o.call(t, "mcp__a__x")
		o.answer(t, "1", approval.Answer{Scope: approval.Lasting})
		for _, ended := range []<-chan result{first, twin, unshown} {
			if got := <-ended; got.err != nil || got.Refusal != nil || !got.Writes {
				t.Errorf("got %+v, want a grant that writes", got)
			}
		}
		if pending := o.Pending(); len(other) > 0 || len(pending) != 1 || pending[0].Owner != "mcp__a__y" {
			t.Errorf("pending = %v, want only the other tool", pending)
		}
		if !slices.Equal(o.endings, []approval.Ending{approval.Answered, approval.Covered}) {
			t.Errorf("endings = %v", o.endings)
		}
		if !slices.Equal(o.granted, []string{"mcp__a__x"}) || !slices.Equal(o.audited, []string{"run"}) {
			t.Errorf("granted %v and audited %v", o.granted, o.audited)
		}
	})
}

func TestOnceAndDenyAnswerOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(t, approval.Options{})
		first, second := o.call(t, "mcp__a__x"), o.call(t, "mcp__a__x")
		o.answer(t, "1", approval.Answer{Scope: approval.Once})
		if got := <-first; got.Refusal != nil || len(second) > 0 {
			t.Fatalf("first = %+v, and %d others ended", got, len(second))
		}
		if err := o.Answer(t.Context(), "1", approval.Answer{Scope: approval.Once}); !errors.Is(err, approval.ErrNoRequest) {
			t.Errorf("a second answer gave %v", err)
		}
		if err := o.Answer(t.Context(), "2", approval.Answer{}); !errors.Is(err, approval.ErrBadAnswer) {
			t.Errorf("an empty answer gave %v", err)
		}
		o.answer(t, "2", approval.Answer{Scope: approval.Deny, Text: "use y"})
		if got := (<-second).Refusal; got.GetReason() != `the user declined it, and said "use y"` || got.GetUnanswered() {
			t.Errorf("refusal = %v", got)
		}
	})
}

func TestSilenceIsNo(t *testing.T) {
	for want, options := range map[string]approval.Options{
		"deadline":   {Timeout: time.Minute},
		"unattended": {Attended: func() bool { return false }},
	} {
		synctest.Test(t, func(t *testing.T) {
			o := newOwner(t, options)
			if got := <-o.call(t, "mcp__a__x"); !got.Refusal.GetUnanswered() || got.Refusal.GetAllowRule() != "mcp__a__x" {
				t.Errorf("%s: got %+v", want, got)
			}
			if !slices.Equal(o.audited, []string{want}) || len(o.Pending()) > 0 {
				t.Errorf("%s: audited %v, with %d pending", want, o.audited, len(o.Pending()))
			}
		})
	}
}

func TestAHaltEndsActionsAndLeavesCheckpoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		halt := make(chan struct{})
		o := newOwner(t, approval.Options{Halt: halt})
		ended := o.call(t, "mcp__a__x")
		o.Post(&approval.Request[string]{Kind: approval.Checkpoint, Choices: []string{"Ship", "Hold"}})
		o.Post(&approval.Request[string]{Kind: approval.Checkpoint})
		close(halt)
		if got := <-ended; !errors.Is(got.err, agent.ErrHalted) {
			t.Errorf("got %+v", got)
		}
		if err := o.Answer(t.Context(), "2", approval.Answer{Text: "maybe"}); !errors.Is(err, approval.ErrBadAnswer) {
			t.Errorf("an answer that is no choice gave %v", err)
		}
		o.answer(t, "2", approval.Answer{Text: " ship "})
		o.Close()
		if err := o.Answer(t.Context(), "3", approval.Answer{Text: "late"}); !errors.Is(err, approval.ErrClosed) {
			t.Errorf("a late answer gave %v", err)
		}
		if !slices.Equal(o.audited, []string{"Ship"}) {
			t.Errorf("audited %v", o.audited)
		}
	})
}
