package engine

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// These keep a summary and a log of a size to store and send whole.
const (
	maxListedFailures = 100
	maxListedWarnings = 100
	maxPhases         = 200
	maxLogBytes       = 32 << 20
	// logLineOverhead counts against maxLogBytes too, so that empty lines end somewhere.
	logLineOverhead  = 64
	progressInterval = 200 * time.Millisecond
)

// tally keeps the run's summary and tells watchers what changes. Its methods need mu.
type tally struct {
	run     *runnerv1.Run
	journal *journal.Writer
	calls   *callFeed
	limits  *configv1.Limits
	// dry keeps made-up agents out of the metrics.
	dry bool

	phases   map[string]*runnerv1.Phase
	warned   map[string]bool
	logBytes int
	progress *time.Timer
	closed   bool
}

func newTally(run *runnerv1.Run, w *journal.Writer, limits *configv1.Limits, earlier []*journalv1.Record) *tally {
	run.Agents, run.Usage = &runnerv1.AgentCounts{}, &agentv1.Usage{}
	for _, record := range earlier {
		run.Usage = model.AddUsage(run.GetUsage(), record.GetUsage())
		run.Reused = run.GetReused().Plus(record.GetReused())
	}
	return &tally{
		run: run, journal: w, calls: &callFeed{journal: w}, limits: limits, phases: map[string]*runnerv1.Phase{}, warned: map[string]bool{},
	}
}

func (t *tally) snapshot() *runnerv1.Run { return proto.CloneOf(t.run) }

// announce tells watchers the summary at once.
func (t *tally) announce() { t.journal.Status(t.run) }

// changed tells them soon.
func (t *tally) changed() {
	if t.progress != nil {
		return
	}
	t.progress = time.AfterFunc(progressInterval, func() {
		t.journal.Group.Lock()
		defer t.journal.Group.Unlock()
		if t.progress = nil; !t.closed {
			t.journal.Progress(t.run)
		}
	})
}

func (t *tally) close() {
	if t.closed = true; t.progress != nil {
		t.progress.Stop()
	}
}

// phase returns nil for no title, and once there are too many to list.
func (t *tally) phase(title string) *runnerv1.Phase {
	if title != "" && t.phases[title] == nil && len(t.phases) < maxPhases {
		t.phases[title] = &runnerv1.Phase{
			Title: title, Agents: &runnerv1.AgentCounts{}, Usage: &agentv1.Usage{}, StartTime: timestamppb.Now(),
		}
		t.run.Phases = append(t.run.Phases, t.phases[title])
	}
	return t.phases[title]
}

func (t *tally) enter(title string) {
	t.run.CurrentPhase = clip(title)
	t.phase(t.run.GetCurrentPhase())
	t.changed()
}

// show moves a call to a status.
func (t *tally) show(view *runnerv1.Call, status runnerv1.CallStatus) {
	phase := t.phase(view.GetPhase())
	if view.GetKind() == runnerv1.CallKind_CALL_KIND_AGENT {
		recount(t.run.GetAgents(), view.GetStatus(), status)
		if phase != nil {
			recount(phase.GetAgents(), view.GetStatus(), status)
		}
		if limit := t.limits.GetWarnAgents(); limit > 0 && t.run.GetAgents().GetDispatched() == limit+1 {
			t.warn(fmt.Sprintf("This run has grown past %d agents, the size guideline (tools.workflowSizeGuideline).", limit))
		}
	}
	view.Status = status
	open := status == callQueued || status == callRunning
	if !open {
		view.Activity, view.Waiting = "", false
		if view.GetKind() == runnerv1.CallKind_CALL_KIND_AGENT && !t.dry {
			telemetry.AgentEnded(status)
		}
	}
	if phase != nil {
		if phase.EndTime = nil; !open && phase.GetAgents().GetQueued()+phase.GetAgents().GetRunning() == 0 {
			phase.EndTime = timestamppb.Now()
		}
	}
	t.calls.now(view)
	t.changed()
}

// recount moves one agent from a status to another.
func recount(counts *runnerv1.AgentCounts, from, to runnerv1.CallStatus) {
	counter := func(status runnerv1.CallStatus) *int32 {
		return [...]*int32{
			callQueued: &counts.Queued, callRunning: &counts.Running,
			callCompleted: &counts.Completed, callFailed: &counts.Failed,
			callCancelled: &counts.Cancelled, callCached: &counts.Cached,
		}[status]
	}
	if from == runnerv1.CallStatus_CALL_STATUS_UNSPECIFIED {
		counts.Dispatched++
	} else {
		*counter(from)--
	}
	*counter(to)++
}

// credit adds usage to a call's phase.
func (t *tally) credit(view *runnerv1.Call, usage *agentv1.Usage) {
	if phase := t.phase(view.GetPhase()); phase != nil {
		phase.Usage = model.AddUsage(phase.GetUsage(), usage)
	}
}

// spend adds new usage to the run as well.
func (t *tally) spend(view *runnerv1.Call, usage *agentv1.Usage) {
	t.credit(view, usage)
	before := t.tokens()
	t.run.Usage = model.AddUsage(t.run.GetUsage(), usage)
	if limit := t.limits.GetWarnTokens(); limit > 0 && before <= limit && t.tokens() > limit {
		t.warn(fmt.Sprintf("This run has used more than %d tokens. A cap on tokens would pause it.", limit))
	}
	t.changed()
}

func (t *tally) tokens() int64 { return model.TotalTokens(t.run.GetUsage()) }

func (t *tally) fail(failure *runnerv1.Failure) {
	failure.Error = plaintext.ClipBytes(plaintext.Valid(failure.GetError()), errorBytes)
	if t.run.FailureCount++; len(t.run.GetFailures()) < maxListedFailures {
		t.run.Failures = append(t.run.Failures, failure)
	}
	t.changed()
}

func (t *tally) failCall(kind runnerv1.FailureKind, view *runnerv1.Call, cause string) {
	t.fail(&runnerv1.Failure{Kind: kind, Call: view.GetId(), Label: view.GetLabel(), Error: cause})
}

func (t *tally) refused(view *runnerv1.Call, refusal *agentv1.Refusal) {
	t.fail(refusalFailure(view, refusal))
}

// unrefuse takes back what refused listed.
func (t *tally) unrefuse(view *runnerv1.Call, refusal *agentv1.Refusal) {
	listed := refusalFailure(view, refusal)
	t.run.Failures = slices.DeleteFunc(t.run.Failures, func(f *runnerv1.Failure) bool { return proto.Equal(f, listed) })
	t.run.FailureCount--
	t.changed()
}

func refusalFailure(view *runnerv1.Call, refusal *agentv1.Refusal) *runnerv1.Failure {
	action := refusal.GetAction()
	text := fmt.Sprintf("%s was refused (%s): %s", action.GetTool(), clip(action.GetSummary()), refusal.GetReason())
	return &runnerv1.Failure{
		Kind: runnerv1.FailureKind_FAILURE_KIND_REFUSED, Call: view.GetId(), Label: view.GetLabel(), AllowRule: refusal.GetAllowRule(),
		Error: plaintext.ClipBytes(plaintext.Valid(text), errorBytes),
	}
}

func (t *tally) log(line *runnerv1.LogLine) {
	if line.GetTime() == nil {
		line.Time = timestamppb.Now()
	}
	if line.GetSystem() && line.GetWarning() && len(t.run.GetWarnings()) < maxListedWarnings {
		t.run.Warnings = append(t.run.Warnings, plaintext.ClipBytes(line.GetText(), errorBytes))
		t.changed()
	}
	if !line.GetSystem() {
		if t.logBytes += len(line.GetText()) + logLineOverhead; t.logBytes > maxLogBytes {
			t.warn("The script has logged 32 MiB. Further lines are dropped.")
			return
		}
	}
	t.journal.Log(line)
}

// warn logs each text once.
func (t *tally) warn(texts ...string) {
	for _, text := range texts {
		if !t.warned[text] {
			t.warned[text] = true
			t.log(&runnerv1.LogLine{Text: plaintext.Valid(text), Warning: true, System: true})
		}
	}
}
