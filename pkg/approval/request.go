// Package approval is the one path by which a run, a session or an MCP server asks a person.
//
// A Broker holds the open requests of one run or session. It applies the deadline, turns a
// lasting answer into allow rules, and releases every other request that those rules cover.
// Showing and storing requests is left to the broker's Store.
package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Errors of an answer.
var (
	ErrNoRequest = errors.New("no such request waits for an answer")
	ErrBadAnswer = errors.New("the answer does not fit the request")
	// ErrNeedsAdmin is a member's yes to more than a member may allow.
	ErrNeedsAdmin = errors.New("only an admin can allow that")
	// ErrClosed is an answer that came after Broker.Close.
	ErrClosed = errors.New("the attempt has stopped")
)

// Kind says what a request asks for, and so which answers fit it.
type Kind int

const (
	// Action asks whether a tool call or a workflow may run.
	Action Kind = iota
	// Checkpoint is a script's question. Answer.Text answers it.
	Checkpoint
	// Plan asks whether a plan may be carried out.
	Plan
	// Relayed stands for a request of another broker, as when a session shows a run's. That broker checks the answer.
	Relayed
)

// Request waits for a person. T is what the broker's owner keeps with it, such as the call that asks.
// Its fields do not change once Store.Opened has returned.
type Request[T any] struct {
	// ID is set by Store.Opened.
	ID    string
	Kind  Kind
	Owner T

	// Action is what a request of that kind is about.
	Action *agentv1.Action
	// AllowRule is what a lasting answer adds. If it is empty, the action can only be allowed once.
	AllowRule string
	// NeedsAdmin says that a member can only refuse the action.
	NeedsAdmin bool
	// Deadline is when the action is refused for want of an answer. The zero time means never.
	Deadline time.Time

	// Question is a checkpoint's question or a plan's text. With no Choices, any text answers a checkpoint.
	Question string
	Choices  []string

	// policy decides Action again when a grant may have covered it.
	policy *rules.Policy
	// answering lets one answer or withdrawal through at a time. It is taken before the broker's mutex.
	answering sync.Mutex
	// done is closed when outcome has been set.
	done    chan struct{}
	outcome Outcome
}

// Scope is how far an answer allows an action.
type Scope int

const (
	// Deny refuses the action.
	Deny Scope = iota + 1
	// Once allows this one call.
	Once
	// Lasting adds the request's rule for as long as the run or the session exists.
	Lasting
	// Always adds the rule to the user's settings.
	Always
)

func (s Scope) addsRule() bool { return s == Lasting || s == Always }

// Answer is what a person said.
type Answer struct {
	Scope Scope
	// Text is a checkpoint's answer, or the words that go to the model with a refusal.
	Text string
	// Option is the id of the button that was pressed, where the owner offers buttons.
	Option string
	// Actor is who answered, as the client declares it.
	Actor string
}

// Ending is how a request came to be closed.
type Ending int

const (
	// Answered means that a person answered it.
	Answered Ending = iota + 1
	// Covered means that the answer to another request allowed this one too.
	Covered
	// Expired means that its deadline passed.
	Expired
	// Withdrawn means that whoever asked no longer waits.
	Withdrawn
)

// Outcome is how a request ended.
type Outcome struct {
	Ending Ending
	// Answer is the request's own, or for a covered request the one that covered it.
	Answer Answer
	// Cause says why a request was withdrawn.
	Cause error
}

// Allowed reports whether the action may run.
func (o Outcome) Allowed() bool {
	return o.Ending == Covered || o.Ending == Answered && o.Answer.Scope != Deny
}

// checkRole keeps a member from allowing what needs an admin, and from changing the settings.
func (r *Request[T]) checkRole(ctx context.Context, answer Answer) error {
	switch {
	case r.Kind != Action, answer.Scope == Deny, !rpc.CallerOf(ctx).Person.IsLimited():
		return nil
	case r.NeedsAdmin:
		return fmt.Errorf("%w: it reaches beyond the workspace and the sandbox", ErrNeedsAdmin)
	case answer.Scope == Always:
		return fmt.Errorf("%w: always changes the settings", ErrNeedsAdmin)
	}
	return nil
}

// check refuses an answer that does not fit, and spells a checkpoint's choice as the script does.
func (r *Request[T]) check(answer Answer) (Answer, error) {
	var err error
	switch {
	case r.Kind == Checkpoint:
		answer.Text, err = Choice(r.Choices, answer.Text)
	case r.Kind != Action:
	case answer.Scope < Deny || answer.Scope > Always:
		err = fmt.Errorf("%w: an approval is answered with once, run, always or deny", ErrBadAnswer)
	case answer.Scope.addsRule() && r.AllowRule == "":
		err = fmt.Errorf("%w: this call can only be allowed once", ErrBadAnswer)
	}
	return answer, err
}

// Choice returns a checkpoint's answer as the script spelt it. Letter case and surrounding space do not matter.
func Choice(choices []string, answer string) (string, error) {
	answer = strings.TrimSpace(answer)
	switch {
	case slices.Contains(choices, answer), len(choices) == 0 && answer != "":
		return answer, nil
	case len(choices) == 0:
		return "", fmt.Errorf("%w: it is empty", ErrBadAnswer)
	}
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(strings.TrimSpace(choice), answer) })
	if i < 0 {
		return "", fmt.Errorf("%w: the choices are %s", ErrBadAnswer, strings.Join(choices, ", "))
	}
	return choices[i], nil
}
