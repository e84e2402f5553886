// Package tools holds what an agent can do: the built-in tools, and the shape that any other tool takes.
package tools

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Tool works in two steps, so that a call can be judged before it has any effect.
type Tool interface {
	Definition() model.Tool
	// Prepare validates the arguments and touches nothing. Its error is for the model to read.
	Prepare(env *Env, argumentsJSON string) (*Call, error)
}

// Call is a validated tool call that has not run yet.
type Call struct {
	Action *agentv1.Action
	// Concurrent calls may run beside the neighbouring Concurrent calls of their turn.
	Concurrent bool
	// Run reports the tool's own failure as a Result. An error ends the agent.
	Run func(ctx context.Context) (Result, error)
}

// Result is what a call gives back. Its text is valid UTF-8.
type Result struct {
	Text    string
	IsError bool
	// DetailJSON is for clients; the model does not see it.
	DetailJSON string
	// EndTurn stops the agent once this turn's tools have run.
	EndTurn bool
	// Refusal is set if the sandbox blocked part of what the call tried.
	Refusal *agentv1.Refusal
	// Job is set if the call left a confined command running, which the sandbox may yet block.
	Job *Job
}

// Env is where an agent's tools work. Agents may share one.
type Env struct {
	// Root is the project or worktree that the agent is confined to.
	Root   string
	Policy *rules.Policy
	// ReadOnly is set for an agent whose type changes nothing, such as Explore.
	ReadOnly bool
	// Launcher starts every command.
	Launcher *sandbox.Launcher
	// CommandEnv is the whole environment of commands.
	CommandEnv []string
	// CommandSlots limits how many commands run at once; nil for no limit.
	CommandSlots *semaphore.Weighted
	Skills       []*configv1.Skill
	// Background owns the commands started with is_background. With nil, such a call is refused.
	Background *Background
}

// In gives the same environment, rooted in another folder.
func (e *Env) In(root string) *Env {
	moved := *e
	moved.Root = root
	return &moved
}

type callIDKey struct{}

// CallID gives the model's id for the call that is running.
func CallID(ctx context.Context) string {
	id, _ := ctx.Value(callIDKey{}).(string)
	return id
}

// WithCallID makes the context of a call's Run.
func WithCallID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, callIDKey{}, id)
}
