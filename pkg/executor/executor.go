// Package executor has another coding agent do an agent's work, over the Agent Client Protocol.
//
//	Set        chooses the program for a call, and refuses one that cannot be held to the rules
//	pool       keeps programs warm
//	process    is one running program, and the protocol's transport
//	session    is one conversation in it
//	work       prompts it until it has answered
//	guard      answers its requests for permission, and judges what it did without asking
//	recorder   turns its updates into a transcript, and meter its reports into usage
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/executor/programs"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// Set is the executors of one run, and the agent.Executor of the calls that name one. It is safe for concurrent use.
type Set struct {
	snapshot *configv1.Snapshot
	kit      *agent.Kit
	pool     *pool
}

// NewSet starts no program until a call needs it.
func NewSet(snapshot *configv1.Snapshot, kit *agent.Kit) *Set {
	return &Set{snapshot: snapshot, kit: kit, pool: &pool{limit: int(snapshot.GetLimits().GetExecutorConcurrency())}}
}

// Close ends the programs, and all that they started. Call it once no call is running.
func (s *Set) Close() { s.pool.close() }

// Name gives the executor of a call: its own, its type's or the default. It is empty if the model is to do the work.
func (s *Set) Name(options *scriptv1.Agent) string {
	kind, _ := s.kit.Type(options.GetAgentType()) // an unknown type fails the call elsewhere
	if name := cmp.Or(options.GetExecutor(), kind.GetExecutor().GetName(), s.snapshot.GetDefaultExecutor()); name != programs.None {
		return name
	}
	return ""
}

// spec is all that a call's options and the settings say of its work.
type spec struct {
	*configv1.Executor
	program programs.Program
	role    agent.Role
	// env has the policy under the role's limits.
	env     *tools.Env
	trusted bool

	argv, environ []string
	// credentials takes the program's own keys out of what is stored.
	credentials *strings.Replacer
	// confined says that the program runs in the sandbox.
	confined bool

	model, effort string
	instructions  string
	schema        *agent.Schema
	schemaJSON    string
	maxTurns      int
	maxTime       time.Duration
	stall         time.Duration
}

// label stands where the model's id would.
func (s *spec) label() string { return strings.TrimSuffix(s.Name+"/"+s.model, "/") }

// Prepare refuses options that the program cannot honour, and rules that it cannot be held to.
func (s *Set) Prepare(_ context.Context, options *scriptv1.Agent) (*agent.Prepared, []string, error) {
	spec, err := s.describe(options)
	if err != nil {
		return nil, nil, err
	}
	warnings, err := spec.checkRules(s.snapshot)
	if err != nil {
		return nil, nil, fmt.Errorf("the executor %s was not started: %w", spec.Name, err)
	}
	return &agent.Prepared{
		Model: spec.label(), Priced: spec.Price != nil || spec.program.Name == programs.Claude, Schema: spec.schema,
		System: func(string) string { return spec.instructions },
		Run: func(ctx context.Context, task agent.Task, host agent.Host, _ <-chan struct{}) (agent.Outcome, error) {
			return run(ctx, s.pool, spec.forTask(task), task, host)
		},
	}, warnings, nil
}

func (s *Set) describe(options *scriptv1.Agent) (*spec, error) {
	role, err := s.kit.Role(options)
	if err != nil {
		return nil, err
	}
	executor := role.Type.GetExecutor()
	if definedByType := options.GetExecutor() == "" && executor.GetCommand() != ""; !definedByType {
		if executor, err = Find(s.snapshot, s.Name(options)); err != nil {
			return nil, err
		}
	}
	argv, err := Check(s.snapshot, executor)
	if err != nil {
		return nil, err
	}
	limits, own := s.snapshot.GetLimits(), ownVariables(executor)
	made := &spec{
		Executor: executor, program: programs.Of(executor), role: role, trusted: s.snapshot.GetTrusted(),
		env: s.kit.Env(s.snapshot.GetWorkspace()), argv: argv,
		environ: append(sharedVariables(s.snapshot), own...), credentials: redactor(own),
		model:  cmp.Or(chosenModel(cmp.Or(options.GetModel(), role.Type.GetModel())), executor.GetModel()),
		effort: cmp.Or(options.GetEffort(), role.Type.GetEffort()), instructions: instructions(s.snapshot, role.Type),
		maxTurns: role.MaxTurns, schemaJSON: options.GetSchemaJson(),
		maxTime: time.Duration(limits.GetAgentMaxMinutes()) * time.Minute, stall: time.Duration(limits.GetStallSeconds()) * time.Second,
	}
	made.env.Policy = made.env.Policy.Within(role.Limits)
	if allowed := s.snapshot.GetModels().GetAllowed(); len(allowed) > 0 && !slices.Contains(allowed, made.label()) {
		return nil, fmt.Errorf("skein.allowedModels does not list %q", made.label())
	}
	if made.schemaJSON != "" {
		made.schema, err = agent.CompileSchema(made.schemaJSON)
	}
	return made, err
}

func chosenModel(written string) string {
	if written = strings.TrimSpace(written); strings.EqualFold(written, "inherit") {
		return ""
	}
	return written
}

func (s spec) forTask(task agent.Task) *spec {
	s.env = s.env.In(cmp.Or(task.Root, s.env.Root))
	if task.Call.StallMs != nil {
		s.stall = time.Duration(task.Call.GetStallMs()) * time.Millisecond
	}
	return &s
}

// Find gives the executor of a name.
func Find(snapshot *configv1.Snapshot, name string) (*configv1.Executor, error) {
	var names []string
	for _, executor := range snapshot.GetExecutors() {
		if executor.GetName() == name {
			return executor, nil
		}
		names = append(names, executor.GetName())
	}
	problem := fmt.Sprintf("unknown executor %.80q; the known ones are %s", name, strings.Join(names, ", "))
	if !snapshot.GetTrusted() {
		problem += ", and a project's own wait for `skein trust`"
	}
	return nil, errors.New(problem)
}

// Check gives an executor's command line, or says why it cannot run for this caller on this machine.
func Check(snapshot *configv1.Snapshot, executor *configv1.Executor) (argv []string, err error) {
	if snapshot.GetMember() {
		const format = "the executor %s is not available to members: it would act as the server's user, with that user's sign-in"
		return nil, fmt.Errorf(format, executor.GetName())
	}
	if argv, err = programs.Argv(snapshot, executor); err != nil {
		return nil, fmt.Errorf("the executor %s cannot start: %w", executor.GetName(), err)
	}
	return argv, nil
}
