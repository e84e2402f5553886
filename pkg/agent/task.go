package agent

import (
	"context"
	"strings"
	"time"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// Task is one agent's work as plain data, so that it can be sent to wherever the agent runs.
type Task struct {
	// Call has the prompt and the options.
	Call *scriptv1.Call
	// Root is the folder that the agent is confined to; empty for the workspace.
	Root string
	// History is the transcript to go on from. It holds at least the opening user message.
	History []*agentv1.Message
	// Stored, if set, offers replies that stand in for the model's.
	Stored *agentv1.StoredReplies
}

// Executor is a place where agents run: this process, a cluster, or another program.
type Executor interface {
	// Prepare starts nothing. Its error says why there can be no agent with these options.
	Prepare(ctx context.Context, options *scriptv1.Agent) (prepared *Prepared, warnings []string, err error)
}

// Prepared is an agent that an Executor can run.
type Prepared struct {
	// Model is the id of its model, and Priced says whether its cost will be known.
	Model  string
	Priced bool
	// Schema, if set, makes the answer a structured one.
	Schema *Schema
	// System gives the system message that it has in a folder.
	System func(root string) string
	// Run keeps the contract of the package's Run, where halt is Spec.Halt.
	Run func(ctx context.Context, task Task, host Host, halt <-chan struct{}) (Outcome, error)
}

// Prepare makes a Kit the Executor for this process.
func (k *Kit) Prepare(ctx context.Context, options *scriptv1.Agent) (*Prepared, []string, error) {
	spec, warnings, err := k.Subagent(ctx, options)
	if err != nil {
		return nil, warnings, err
	}
	run := func(ctx context.Context, task Task, host Host, halt <-chan struct{}) (Outcome, error) {
		return Run(ctx, k.specFor(spec, task, halt), task.History, host)
	}
	return &Prepared{Model: spec.ModelID, Priced: spec.Model.Priced(), Schema: spec.Schema, System: spec.systemIn, Run: run}, warnings, nil
}

// specFor adds to a subagent's spec what is particular to one task.
func (k *Kit) specFor(spec Spec, task Task, halt <-chan struct{}) Spec {
	if task.Root != "" && task.Root != spec.Env.Root {
		spec.Env = spec.Env.In(task.Root)
	}
	if task.Call.StallMs != nil {
		spec.Stall = time.Duration(task.Call.GetStallMs()) * time.Millisecond
	}
	spec.Halt, spec.Identity.Call, spec.Stored = halt, task.Call.GetId(), task.Stored
	return spec
}

// systemIn gives the system message of an agent that works in root, which is empty for the workspace.
func (s *Spec) systemIn(root string) string {
	if s.root == "" || root == "" || root == s.root {
		return s.System
	}
	return strings.TrimSuffix(s.System, workingFolder(s.root)) + workingCopy(root)
}
