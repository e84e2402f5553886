package calls

import (
	"context"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Run does a call's work.
type Run = func(context.Context) (tools.Result, error)

// Harmless is a call that touches nothing outside the conversation, so it runs unless a rule names its tool.
func Harmless(tool, summary string, run Run) *tools.Call {
	return Named(tool, "", summary, true, run)
}

// Named is a call that rules tell apart by a name: a skill's, or an agent type's. Unless it is preapproved, it asks.
func Named(tool, name, summary string, preapproved bool, run Run) *tools.Call {
	action := &agentv1.Action{Tool: tool, Kind: agentv1.ActionKind_ACTION_KIND_OTHER, Name: name, Summary: summary}
	if preapproved {
		action.Kind = agentv1.ActionKind_ACTION_KIND_INTERNAL
	}
	return &tools.Call{Action: action, Run: run}
}

// Failure is a result that tells the model what went wrong.
func Failure(text string) tools.Result {
	return tools.Result{Text: plaintext.Valid(text), IsError: true}
}
