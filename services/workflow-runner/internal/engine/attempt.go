// Package engine runs one attempt of a run: it answers the script's calls from
// the journal or by doing the work, and records both.
//
// A call passes through these types, in this order:
//
//	listener   reads it from the script's process
//	claimer    asks the resume rule for its record, and has that checked if it is in doubt
//	its kind   does the work of a live call: agents, commands, checkpoints or timers
//	callTable  records its start, its writes and its end
//	outbox     gives the script its result, once that is committed
//
// A new kind of call is a new implementation of kind, and a line in kinds.of.
package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/executor"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/replies"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
	"github.com/skein/skein/services/workflow-runner/internal/spend"
	"github.com/skein/skein/services/workflow-runner/internal/vm"
)

// Setup is all that an attempt starts from.
type Setup struct {
	// Run is the summary as the attempt begins. The attempt owns it from then on.
	Run        *runnerv1.Run
	Definition *journalv1.Definition
	// NewDefinition says that the journal does not hold Definition yet.
	NewDefinition bool
	History       *resume.History
	Resume        resume.Options
	// Project is what earlier attempts knew of the files; nil for a new run.
	Project *filewatch.Project
	// RecordedInputs has nested workflows run as the journal holds them, not as they are on disk.
	RecordedInputs bool
	// LenientOptions makes an unknown option in the script's calls a warning.
	LenientOptions bool
	// Notices open the run's log.
	Notices  []*runnerv1.LogLine
	Snapshot *configv1.Snapshot
	// Replay, if set, has the only replies that agents get.
	Replay *replies.Replay
	// Script has compiled the definition. The attempt closes it.
	Script *vm.Process

	Journal *journal.Writer
	// Store is for reading what the journal holds already.
	Store  *journal.Store
	Config configv1.ConfigServiceClient
	Models *model.Pool
	Spend  *spend.Ledger
	Worker Worker
	// CheckLease fails if another runner has taken the run over. It is nil where none can.
	CheckLease func(context.Context) error
	// Home is $SKEIN_HOME, where worktrees are made.
	Home string
	// Context carries the attempt's trace, and never ends.
	Context context.Context
	// Audit says who began the attempt, and goes with its first commit. A dry run has none.
	Audit *auditv1.Entry
	// Held keeps live calls back until Release.
	Held bool
	// DryRun makes up every live answer, but for those of read-only commands.
	DryRun bool
}

// core is what the parts of an attempt share.
type core struct {
	setup   *Setup
	journal *journal.Writer
	// mu is the journal's group lock, so what changes under it is committed together. It guards
	// the parts below, and the state of any other part that has no lock of its own. A method
	// that expects it to be held says so with "needs mu".
	mu      *sync.Mutex
	tally   *tally
	life    *lifecycle
	calls   *callTable
	outbox  *outbox
	replies *replies.Attempt
	// guesswork is for a dry run.
	guesswork guesswork

	// firstWorkspace is where the run began, if it has moved since.
	firstWorkspace string

	project *project
	values  *values
	policy  *rules.Policy
	kit     *agent.Kit
	// executors is safe for concurrent use.
	executors *executor.Set
	// worktrees is safe for concurrent use.
	worktrees *worktree.Set
}

// Attempt is one start or resume of a run.
type Attempt struct {
	*core
	approvals *approvals
	kinds     *kinds
	listener  *listener

	opening *runnerv1.Run
	done    chan struct{}
	// unstored is why the ending is not in the journal.
	unstored error
}

// Start commits the attempt's first entries and sets the script going.
func Start(setup Setup) (*Attempt, error) {
	setup.Resume.Time = time.Now().UnixNano()
	c := newCore(&setup)
	a := &Attempt{core: c, approvals: newApprovals(c), done: make(chan struct{})}
	a.kinds = newKinds(c, a.approvals)
	claims := newClaimer(c, a.kinds)
	a.listener = newListener(c, claims, newNestedWorkflows(c, a.approvals))

	start := a.begin()
	if err := a.journal.Commit(context.Background()); err != nil {
		a.life.cancel()
		a.kit.Close()
		setup.Script.Close()
		return nil, err
	}
	_, a.opening, _ = a.journal.Committed()
	a.outbox.send(&scriptv1.ToScript{Start: start})
	go a.listener.listen()
	go a.supervise()
	return a, nil
}

func newCore(setup *Setup) *core {
	c := &core{setup: setup, journal: setup.Journal, mu: &setup.Journal.Group, firstWorkspace: setup.History.FirstWorkspace()}
	c.policy = rules.New(setup.Snapshot, setup.History.Allowed(setup.Resume)...)
	c.kit = agent.NewKit(setup.Snapshot, setup.Models, c.policy)
	c.executors = executor.NewSet(setup.Snapshot, c.kit)
	c.kit.SetRunID(setup.Run.GetId())
	c.worktrees = worktree.NewSet(setup.Home, setup.Snapshot.GetWorkspace(), setup.Run.GetId())
	c.tally = newTally(setup.Run, c.journal, setup.Snapshot.GetLimits(), setup.History.Records())
	if c.tally.dry = setup.DryRun; setup.DryRun {
		c.guesswork.written = []string{setup.Definition.GetSource(), setup.Definition.GetArgsJson()}
	}
	c.life = newLifecycle(setup.Context, c.tally, setup.Held)
	c.outbox = &outbox{script: setup.Script, journal: c.journal}
	c.calls, c.project, c.values = newCallTable(c), newProject(c), newValues(c)
	return c
}

func (c *core) workspace() string { return c.setup.Snapshot.GetWorkspace() }

// transcript gives what a record has said and seen, with paths that lead into the present workspace.
func (c *core) transcript(ctx context.Context, record *journalv1.Record) ([]*agentv1.Message, error) {
	messages, err := c.setup.Store.Transcripts.Get(ctx, c.setup.Run.GetId(), record.GetId())
	if c.firstWorkspace != "" {
		messages = agent.MoveTranscript(messages, c.firstWorkspace, c.workspace())
	}
	return messages, err
}

// attended reports whether there is a person to ask.
func (c *core) attended() bool { return c.setup.Resume.Policy.GetAttended() }

// begin adds the attempt's first entries to the journal.
func (a *Attempt) begin() *scriptv1.Start {
	a.mu.Lock()
	defer a.mu.Unlock()
	setup := a.setup
	setup.Resume.Instructions = resume.InstructionsDigest(setup.Snapshot)
	a.calls.ledger = setup.History.Begin(setup.Resume, a.journal.Next, a.journal.History)
	a.replies = replies.Begin(setup.Store, a.journal, setup.Run, setup.Replay, setup.History.Records())
	if setup.NewDefinition {
		a.journal.Definition(setup.Definition)
	}
	if setup.Audit != nil {
		a.journal.Audit(setup.Audit)
	}
	a.tally.announce()
	for _, line := range slices.Concat(setup.History.Answers(), setup.Notices) {
		a.tally.log(line)
	}
	start := &scriptv1.Start{
		ArgsJson: setup.Definition.GetArgsJson(), Budget: setup.Run.GetBudget(), Replaying: a.calls.ledger.HoldsResults(),
		LenientOptions: setup.LenientOptions,
	}
	setup.History, setup.Definition, setup.Resume.Scan = nil, nil, nil // they can be large, and have served
	return start
}

// Release lets the live calls of a held attempt start.
func (a *Attempt) Release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.life.release()
}

// Pause lets each agent finish its turn.
func (a *Attempt) Pause() { a.end(ending{status: statusPaused}) }

// Stop ends the attempt at once, as cancelled or interrupted.
func (a *Attempt) Stop(status runnerv1.RunStatus, cause string) {
	a.end(ending{status: status, cause: cause})
}

// WindDown ends the attempt as interrupted, once each agent has finished its turn.
func (a *Attempt) WindDown(cause string) {
	a.end(ending{status: statusInterrupted, cause: cause, windDown: true})
}

// end is lifecycle.end for a caller that does not hold mu.
func (c *core) end(e ending) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.life.end(e)
}

// Answer settles a request. It fails with approval.ErrClosed once the attempt takes no more answers.
func (a *Attempt) Answer(ctx context.Context, answer *runnerv1.AnswerRequestRequest) error {
	if err := a.approvals.broker.Answer(ctx, answer.GetRequestId(), answerOf(answer)); err != nil {
		return err
	}
	a.outbox.deliver()
	return a.journal.Commit(ctx)
}

// Limit holds the calls that are not yet decided to the stricter of a mode and the one that the attempt began in.
// The summary has it too, so a recovery keeps it.
func (a *Attempt) Limit(mode string) {
	mode = rules.Stricter(mode, a.setup.Snapshot.GetPermissions().GetApprovalMode())
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.life.closed || mode == a.policy.Mode() {
		return
	}
	a.policy.SetMode(mode)
	a.tally.run.ApprovalMode = mode
	a.tally.announce()
}

// Journal is what watchers follow.
func (a *Attempt) Journal() *journal.Writer { return a.journal }

// Done is closed when the attempt has stopped and has tried to store that.
func (a *Attempt) Done() <-chan struct{} { return a.done }

// Opening is the run as the attempt began.
func (a *Attempt) Opening() *runnerv1.Run { return a.opening }

// Number counts the run's attempts from 1.
func (a *Attempt) Number() int32 { return a.setup.Run.GetAttempt() }

// Closed reports whether all work has stopped, so that only storing the ending is left.
func (a *Attempt) Closed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.life.closed
}

// Unstored says, once Done, why the journal lacks the attempt's ending.
func (a *Attempt) Unstored() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unstored
}

// Summary returns the run as it is now, which may be ahead of the journal.
func (a *Attempt) Summary() *runnerv1.Run {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.tally.snapshot()
}
