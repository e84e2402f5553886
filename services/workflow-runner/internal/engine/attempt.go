// Package engine runs one attempt of a run: it answers the script's calls from
// the journal or by doing the work, and records both.
package engine

import (
	"context"
	"sync"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
	"github.com/skein/skein/services/workflow-runner/internal/vm"
)

// Setup is all that an attempt starts from.
type Setup struct {
	// Run is the summary as the attempt begins. The attempt owns it from then on.
	Run        *runnerv1.Run
	Definition *journalv1.Definition
	// NewDefinition says that the journal does not hold Definition yet.
	NewDefinition bool
	History       *ledger.History
	Resume        ledger.Options
	// RecordedInputs has nested workflows run as the journal holds them, not as they are on disk.
	RecordedInputs bool
	// Notices open the run's log.
	Notices  []*runnerv1.LogLine
	Snapshot *configv1.Snapshot
	// Script has compiled the definition. The attempt closes it.
	Script *vm.Process

	Journal    *journal.Writer
	Transcript func(ctx context.Context, record int64) ([]*agentv1.Message, error)
	Config     configv1.ConfigServiceClient
	Models     *model.Pool
	Worker     Worker
	// Worktrees is the folder for this run's worktrees.
	Worktrees string
	// Context carries the attempt's trace, and never ends.
	Context context.Context
	// Audit says who began the attempt, and goes with its first commit. A dry run has none.
	Audit *auditv1.Entry
	// Held keeps live calls back until Release.
	Held bool
	// DryRun makes up every live answer.
	DryRun bool
}

// Attempt is one start or resume of a run.
type Attempt struct {
	setup   Setup
	journal *journal.Writer
	policy  *rules.Policy
	kit     *agent.Kit
	opening *runnerv1.Run

	// ctx ends work at once; halted lets it reach the end of its turn.
	ctx    context.Context
	cancel context.CancelFunc
	halted chan struct{}
	// wake has the supervisor look at the state again.
	wake chan struct{}
	// listened is closed when the script has said its last.
	listened chan struct{}
	done     chan struct{}
	// sending keeps settlements in order on their way to the script. It is taken before mu.
	sending sync.Mutex
	nested  nestedScripts
	// approvalSlots bounds the requests that wait for a person at once.
	approvalSlots chan struct{}
	// granting keeps a request from being raised just after a grant that covers it. It is taken
	// before mu, which must not wait for the policy: a decision may start git or walk a tree.
	granting sync.Mutex
	// lifted are the refusals of earlier attempts that this one would not make.
	lifted map[*agentv1.Refusal]bool

	// mu is the journal's group lock, so what changes under it commits together. It guards all below.
	mu     *sync.Mutex
	ledger *ledger.Ledger
	tally  *tally
	ending *ending
	closed bool
	// unstored is why the ending is not in the journal.
	unstored error

	// open holds the calls that have not settled.
	open map[uint32]*call
	// held are live calls that wait for the replay to run dry: the script may end without them.
	held             []*call
	agents, commands pool
	released         bool
	settling         []*scriptv1.Settlement
	requests         map[string]*request
	granted          []string

	// writers names the calls that wrote, to say what made a record stale.
	writers    map[uint32]string
	inputs     map[ledger.InputID]bool
	timers     timers
	otherCalls int
	// spent is the script's budget.spent(), and what running agents have added to it.
	spent int64
}

// Start commits the attempt's first entries and sets the script going.
func Start(setup Setup) (*Attempt, error) {
	limits := setup.Snapshot.GetLimits()
	a := &Attempt{
		setup: setup, journal: setup.Journal, mu: &setup.Journal.Group,
		policy: rules.New(setup.Snapshot, setup.Resume.Policy.GetAllow()...),
		halted: make(chan struct{}), wake: make(chan struct{}, 1), listened: make(chan struct{}), done: make(chan struct{}),
		approvalSlots: make(chan struct{}, maxPendingApprovals),
		open:          map[uint32]*call{}, requests: map[string]*request{}, writers: map[uint32]string{},
		inputs: map[ledger.InputID]bool{}, timers: timers{made: map[int64]int{}}, released: !setup.Held,
		agents:   pool{limit: max(1, int(limits.GetConcurrency()))},
		commands: pool{limit: max(1, int(limits.GetCommandConcurrency()))},
	}
	a.nested.recorded = setup.History.Inputs()
	a.lifted = a.liftedRefusals()
	start := a.begin()
	if err := a.journal.Commit(context.Background()); err != nil {
		setup.Script.Close()
		return nil, err
	}
	_, a.opening, _ = a.journal.Committed()
	a.ctx, a.cancel = context.WithCancel(setup.Context)
	a.kit = agent.NewKit(setup.Snapshot, setup.Models, a.policy)
	a.send(&scriptv1.ToScript{Start: start})
	go a.listen()
	go a.supervise()
	return a, nil
}

func (a *Attempt) begin() *scriptv1.Start {
	a.mu.Lock()
	defer a.mu.Unlock()
	setup := &a.setup
	a.tally = newTally(setup.Run, a.journal, setup.Snapshot.GetLimits(), setup.History.Records())
	a.tally.dry = setup.DryRun
	a.ledger = setup.History.Begin(setup.Resume, a.journal.Next(), a.journal.History)
	if setup.NewDefinition {
		a.journal.Definition(setup.Definition)
	}
	if setup.Audit != nil {
		a.journal.Audit(setup.Audit)
	}
	a.tally.announce()
	for _, line := range setup.Notices {
		a.tally.log(line)
	}
	start := &scriptv1.Start{ArgsJson: setup.Definition.GetArgsJson(), Budget: setup.Run.GetBudget(), Replaying: a.ledger.HoldsResults()}
	setup.History, setup.Definition = nil, nil // they can be large, and have served
	return start
}

// Release lets the live calls of a held attempt start.
func (a *Attempt) Release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.released = true
	a.dispatch()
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
	return a.closed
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
