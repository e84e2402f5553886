package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// agents is the kind of agent().
type agents struct {
	*core
	approvals *approvals
	spending  *spending
	pool      *pool
	earlier   *earlierVersions
	// systems has the digest of each system message that the journal has been given. mu guards it.
	systems map[string][]byte
	// executorPool queues the calls that other programs work on, which take far more memory.
	executorPool *pool
	// worker runs the agents that name no executor of their own.
	worker agent.Executor
}

func newAgents(c *core, asking *approvals) *agents {
	k := &agents{core: c, approvals: asking, spending: &spending{core: c}}
	k.earlier, k.systems = &earlierVersions{core: c, prompts: map[int64]map[string]bool{}}, map[string][]byte{}
	limits := c.setup.Snapshot.GetLimits()
	k.pool = newPool(c, limits.GetConcurrency(), k.run)
	k.executorPool = newPool(c, min(limits.GetConcurrency(), limits.GetExecutorConcurrency()), k.run)
	k.worker = c.setup.Worker(Scope{
		RunID: c.setup.Run.GetId(), Attempt: c.setup.Run.GetAttempt(), Snapshot: c.setup.Snapshot,
		Local: c.kit, Allowed: asking.allowed, Mode: c.policy.Mode,
	})
	return k
}

func (*agents) describe(sc *scriptv1.Call) (runnerv1.CallKind, string) {
	return runnerv1.CallKind_CALL_KIND_AGENT, sc.GetAgent().GetPrompt()
}

func (k *agents) key(sc *scriptv1.Call) (resume.Key, error) {
	options := sc.GetAgent()
	if schema := options.GetSchemaJson(); schema != "" {
		if _, err := agent.CompileSchema(schema); err != nil {
			return resume.Key{}, &rejection{message: "agent(): " + plaintext.Valid(err.Error())}
		}
	}
	if limit := k.setup.Snapshot.GetLimits().GetMaxAgents(); limit > 0 && k.tally.run.GetAgents().GetDispatched() >= limit {
		message := fmt.Sprintf("the run reached its cap of %d agents; QWEN_CODE_MAX_WORKFLOW_AGENTS raises it", limit)
		return resume.Key{}, &rejection{message: message, fatal: true}
	}
	definition, err := k.kit.Type(options.GetAgentType())
	if err != nil && k.excuse(err.Error(), options.GetAgentType()) {
		options.AgentType = ""
		definition, err = k.kit.Type("")
	}
	if err != nil {
		return resume.Key{}, err
	}
	digest := resume.AgentTypeDigest(definition)
	k.calls.noteInput(&journalv1.Input{Kind: &journalv1.Input_AgentType{AgentType: definition.GetName()}, Digest: digest})
	return resume.AgentKey(options, digest, k.executors.Name(options)), nil
}

func (k *agents) admit(calls []*call) {
	var onModel, onExecutors []*call
	for _, c := range calls {
		if k.executors.Name(c.script.GetAgent()) == "" {
			onModel = append(onModel, c)
		} else {
			onExecutors = append(onExecutors, c)
		}
	}
	k.pool.submit(onModel)
	k.executorPool.submit(onExecutors)
}

func (*agents) needsCheck(c *call) bool { return c.plan.Check != nil || namesWorktree(c) }

func (k *agents) check(ctx context.Context, c *call) error {
	if namesWorktree(c) {
		if err := k.restoreWorktree(ctx, c); err != nil {
			return err
		}
	}
	return k.recheckAgent(ctx, c)
}

// errNoModel is for an agent that needs the model, in a run that began without one for the sake of its executors.
var errNoModel = errors.New("no model is set up")

// executorFor chooses where one agent runs.
func (k *agents) executorFor(options *scriptv1.Agent) (agent.Executor, error) {
	if options.GetIsolation() == "remote" {
		return nil, errors.New("isolation: 'remote' is not available; use 'worktree'")
	}
	if k.executors.Name(options) != "" {
		return k.executors, nil // in a cluster too, since the sign-in and the sessions are this machine's
	}
	if models := k.setup.Snapshot.GetModels(); models.GetDefaultModel() == "" && models.GetMissingEndpoint() != "" {
		return nil, errNoModel
	}
	return k.worker, nil
}

func (k *agents) run(c *call) {
	k.mu.Lock()
	// A call that is no longer open was stopped while it waited in the queue.
	if k.calls.open[c.script.GetId()] == nil || !k.spending.admitAgent(c) {
		k.mu.Unlock()
		return
	}
	ctx, ended := k.contextFor(c)
	k.mu.Unlock()
	defer ended()

	failedBefore := c.plan.Step != resume.Afresh && c.plan.Record.GetState() == resume.FailedAtEndpoint
	prepared, err := k.prepare(ctx, c)
	if errors.Is(err, agent.ErrHalted) {
		return // a pause cut a question short, and a resume asks it again
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if !k.start(c, prepared, err) {
		return
	}
	turns := c.record.GetTurns()
	outcome, err := k.execute(ctx, c, prepared)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	// An executor asks its model without Skein's leave, so nothing has stopped it since the project went missing.
	if unchecked := outcome.Failure != "" || c.record.GetExecutor() != ""; unchecked && err == nil {
		err = k.project.present()
	}
	if failedBefore && outcome.AtEndpoint && c.record.GetTurns() == turns {
		outcome.Failure += fmt.Sprintf(" (on the same turn as last time; running %q fresh starts the agent over)", c.view.GetLabel())
	}
	k.conclude(c, outcome, err)
}

// authorizeType applies the deny and ask rules that name the call's agent type. A dry run starts no agent, so it does not ask.
func (k *agents) authorizeType(ctx context.Context, c *call) error {
	name := c.script.GetAgent().GetAgentType()
	decision := k.policy.DecideAgentType(name)
	if decision.Verdict == rules.Allow || decision.Verdict == rules.Ask && k.setup.DryRun {
		return nil
	}
	grant, err := k.approvals.enforce(ctx, c, decision, &agentv1.Action{
		Tool: rules.ToolAgent, Kind: agentv1.ActionKind_ACTION_KIND_INTERNAL, Name: name,
		Summary: clip(name + ": " + c.view.GetLabel()), Detail: plaintext.ClipBytes(c.script.GetAgent().GetPrompt(), maxDetailBytes),
	})
	if err == nil && grant.Refusal != nil {
		return fmt.Errorf("the agent type %s was refused: %s", name, grant.Refusal.GetReason())
	}
	return err
}

func (k *agents) prepare(ctx context.Context, c *call) (*agent.Prepared, error) {
	if err := k.authorizeType(ctx, c); err != nil {
		return nil, err
	}
	executor, err := k.executorFor(c.script.GetAgent())
	if err != nil {
		return nil, err
	}
	prepared, warnings, err := executor.Prepare(ctx, c.script.GetAgent())
	if err != nil && k.setup.DryRun {
		prepared, err = k.prepareExcused(ctx, executor, c.script.GetAgent(), err)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tally.warn(warnings...)
	return prepared, err
}

// start reports whether the agent is to run. err is why it could not be prepared.
func (k *agents) start(c *call, prepared *agent.Prepared, err error) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.life.ctx.Err() != nil:
	case errors.Is(err, errNoModel):
		k.life.pause(c.view.GetLabel() + " has no executor, and " + k.setup.Snapshot.GetModels().GetMissingEndpoint())
	case err != nil:
		k.calls.fail(c, err.Error())
	case !k.spending.admitModel(prepared):
	case k.setup.DryRun && prepared.Schema != nil:
		k.calls.makeUp(c, prepared.Schema.Example())
	case k.setup.DryRun:
		k.calls.makeUp(c, plaintext.Quote("(a made-up answer from "+c.view.GetLabel()+")"))
	default:
		c.model = prepared.Model
		k.calls.start(c)
		c.record.Executor = k.executors.Name(c.script.GetAgent()) // saved once it has a session
		c.replies = k.replies.Agent(c.record, c.plan.Reason == runnerv1.LiveReason_LIVE_REASON_FORCED)
		k.tell(c, c.plan.Note(c.view.GetLiveDetail()))
		return true
	}
	return false
}

// tell adds a note to the transcript of an agent that goes on from it. It needs mu.
func (k *agents) tell(c *call, note string) {
	if note != "" && c.plan.Step != resume.Afresh {
		k.journal.Message(c.record.GetId(), &agentv1.Message{Role: agentv1.Role_ROLE_RESTART, Text: note, Time: timestamppb.Now()})
	}
}

// execute runs a started agent in its folder, until it answers or stops.
func (k *agents) execute(ctx context.Context, c *call, prepared *agent.Prepared) (outcome agent.Outcome, err error) {
	visit, err := k.enterFolder(ctx, c)
	if err != nil {
		return agent.Outcome{Failure: err.Error()}, ctx.Err()
	}
	defer func() { outcome.Text += worktree.Note(k.leaveFolder(k.life.ctx, c, visit)) }()

	k.keepSystem(c, prepared.System(visit.Root))
	task := agent.Task{Call: c.script, Root: visit.Root}
	if task.History, err = k.history(ctx, c); err != nil {
		return agent.Outcome{}, err
	}
	if task.Stored, err = k.storedReplies(ctx, c); err != nil {
		return agent.Outcome{}, err
	}
	if c.record.GetExecutor() != "" {
		// Its reads cannot be rechecked, so a resume needs to know the files as they are now.
		if err := k.project.watcher.Prepare(ctx); err != nil {
			return agent.Outcome{}, err
		}
	}
	h := &host{agents: k, call: c}
	defer h.EndWrite()
	outcome, err = prepared.Run(ctx, task, h, k.life.halted)
	if err == nil && visit.Root != "" && !fspath.Exists(visit.Root) {
		outcome.Failure = fmt.Sprintf("its worktree %s was moved or deleted while it worked", visit.Root)
	}
	return outcome, err
}

// history gives the transcript that a started agent goes on from.
func (k *agents) history(ctx context.Context, c *call) ([]*agentv1.Message, error) {
	if c.plan.Step == resume.Afresh {
		return k.earlier.tell(ctx, c, []*agentv1.Message{c.opening()})
	}
	if err := k.journal.Commit(ctx); err != nil {
		return nil, err
	}
	history, err := k.transcript(ctx, c.record)
	k.mu.Lock()
	defer k.mu.Unlock()
	c.replies.Continue(history)
	// A record is not saved for each result, so an interruption may have left its count behind.
	c.record.ToolCalls = 0
	for _, message := range history {
		if message.GetRole() == agentv1.Role_ROLE_TOOL {
			c.record.ToolCalls++
		}
	}
	return history, err
}

// keepSystem stores an agent's system message, for people to read. The record is saved with its next turn.
func (k *agents) keepSystem(c *call, text string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.systems[text] == nil {
		sum := sha256.Sum256([]byte(text))
		k.systems[text] = sum[:8]
		message := &journalv1.SystemMessage{Digest: k.systems[text], Text: plaintext.Valid(text)}
		k.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_SystemMessage{SystemMessage: message}})
	}
	c.record.System = k.systems[text]
}

// conclude records how an agent ended. One that was only stopped stays open, for a resume to continue.
func (k *agents) conclude(c *call, outcome agent.Outcome, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tally.warn(outcome.Warnings...)
	k.spending.inFlight.end(c, nil)
	k.spending.inFlight.recorded(c)
	if stopped, ok := errors.AsType[*stoppedAgent](err); ok {
		// Its turns so far are sound, so a resume goes on from them.
		outcome, err = agent.Outcome{Failure: stopped.reason, AtEndpoint: true}, nil
	}
	if c.record.Doubt = outcome.Doubt; outcome.Failure != "" || outcome.Doubt != "" {
		c.replies.Withdraw()
	} else if err == nil {
		c.replies.Answered()
	}
	outage, isOutage := errors.AsType[*model.Outage](err)
	miss, isMiss := errors.AsType[*agent.Miss](err)
	switch {
	case errors.Is(err, errBudgetSpent):
		k.spending.reject(c)
	case isMiss:
		const format = "the replay of %s has no reply for %s, at its turn %d: %s\n%s"
		cause := fmt.Sprintf(format, k.tally.run.GetReplay(), c.view.GetLabel(), c.record.GetTurns()+1, miss.Cause, miss.Diff)
		k.life.fail(strings.TrimSpace(cause))
	case isOutage:
		k.life.pause(plaintext.Valid(outage.Error()))
	case errors.Is(err, agent.ErrHalted), err != nil && k.life.ctx.Err() != nil:
	case errors.Is(err, journal.ErrUnwritable): // the supervisor stops the run
	case err != nil:
		// Not the agent's fault, so it is no null for the script.
		k.life.fail(fmt.Sprintf("%s: %v", c.view.GetLabel(), err))
	case outcome.Failure != "":
		if outcome.AtEndpoint {
			c.record.State = resume.FailedAtEndpoint
		}
		k.calls.fail(c, outcome.Failure)
	case outcome.JSON != "":
		c.record.Repaired = outcome.Repaired
		k.calls.finish(c, outcome.JSON)
	default:
		k.calls.finish(c, plaintext.Quote(outcome.Text))
	}
}
