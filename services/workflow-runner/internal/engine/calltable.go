package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// maxRefusals is how many distinct refused calls a record keeps.
const maxRefusals = 20

// callTable holds the open calls, and moves each through its life: every step goes to the
// journal, to the watchers and, at the end, to the outbox. Its methods need mu.
type callTable struct {
	*core
	ledger *resume.Ledger
	// open holds the calls that have not settled.
	open map[uint32]*call
	// writers names the calls that wrote, to say what made a record stale.
	writers map[uint32]string
	// labels names the calls that have settled, in case the script returns before it takes their results.
	labels map[uint32]string
	// newestResult is the position of the newest result that the script has been given.
	newestResult int64
	// inputs are the agent types and nested workflows that the journal has been told of.
	inputs map[resume.InputID]bool
	// outputTokens is the script's budget.spent(), and what running agents have added to it.
	outputTokens int64
	foresight    foresight
	// unchecked has the labels of the reused calls that ran a program which a recheck cannot run again.
	unchecked []string
}

func newCallTable(c *core) *callTable {
	return &callTable{
		core: c, open: map[uint32]*call{}, writers: map[uint32]string{}, labels: map[uint32]string{}, inputs: map[resume.InputID]bool{},
	}
}

func (t *callTable) sorted() []*call {
	return slices.SortedFunc(maps.Values(t.open), func(x, y *call) int { return cmp.Compare(x.script.GetId(), y.script.GetId()) })
}

func (t *callTable) noteInput(input *journalv1.Input) {
	if id := resume.IDOf(input); !t.inputs[id] {
		t.inputs[id] = true
		t.journal.History(&journalv1.Entry{Kind: &journalv1.Entry_Input{Input: input}})
	}
}

// adopt credits a call with what its record did in earlier attempts.
func (t *callTable) adopt(c *call, lifted map[*agentv1.Refusal]bool) {
	record := c.plan.Record
	t.outputTokens += budgeted(record)
	if c.view == nil {
		return
	}
	showProgress(c.view, record)
	t.tally.credit(c.view, record.GetUsage())
	for _, refusal := range record.GetRefusals() {
		if !lifted[refusal] {
			t.tally.refused(c.view, refusal)
		}
	}
}

// reuse settles a call with its record's result.
func (t *callTable) reuse(c *call) *scriptv1.Settlement {
	record, valueStart := c.plan.Record, c.plan.ValueStart
	if c.view != nil {
		c.view.Result = previewOf(cmp.Or(valueStart, record.GetValueJson()))
		c.view.StartTime, c.view.EndTime = record.GetStartTime(), record.GetEndTime()
		t.listDoubt(c, record)
		t.tally.show(c.view, callCached)
	}
	switch {
	case record.GetValueJson() == cutOffValue:
		t.warnOfSkipped(c)
	case c.plan.Kept:
		t.warnOfKept(c)
	case record.GetUncheckedProgram():
		t.unchecked = append(t.unchecked, strconv.Quote(c.view.GetLabel()))
	}
	if valueStart != "" {
		t.values.deferred[c.script.GetId()] = record.GetId()
	}
	settlement := &scriptv1.Settlement{Order: record.GetFinished(), ValueJson: record.GetValueJson(), Deferred: valueStart != ""}
	return t.close(c, record, settlement)
}

// explain says why a resumed run's call is live.
func (t *callTable) explain(c *call) {
	if t.tally.run.GetAttempt() == 1 {
		return
	}
	c.view.LiveReason, c.view.Continued = c.plan.Reason, c.plan.Step != resume.Afresh
	c.view.LiveDetail = clip(c.plan.Explain(t.writers[c.script.GetFollowsCall()]))
	if c.script.GetAgent() != nil && c.plan.Reason != runnerv1.LiveReason_LIVE_REASON_NEW {
		t.tally.run.Agents.Respawned++
	}
}

// start opens the call's record, and its transcript if that is blank.
func (t *callTable) start(c *call) {
	c.began = t.journal.Next()
	c.record = t.ledger.Start(c.claim, c.plan, c.began)
	c.record.StartTime, c.record.Model = timestamppb.Now(), c.model
	t.ledger.Save(c.record)
	if c.view == nil {
		return
	}
	if c.plan.Step == resume.Afresh {
		t.journal.Message(c.record.GetId(), c.opening())
	}
	c.view.StartTime = c.record.GetStartTime()
	showProgress(c.view, c.record)
	t.tally.show(c.view, callRunning)
}

// showActivity tells watchers what a running call does or waits for.
func (t *callTable) showActivity(c *call, text string, waiting bool) {
	urgent := waiting || c.view.GetWaiting()
	c.view.Activity, c.view.Waiting, c.view.ActivityTime = text, waiting, timestamppb.Now()
	if urgent {
		t.tally.calls.now(c.view)
	} else {
		t.tally.calls.soon(c.view)
	}
}

// wrote moves the record's last write up to now.
func (t *callTable) wrote(c *call) {
	t.ledger.Wrote(c.record, c.began)
}

// keepRefusal lists a refused tool call among the run's failures, and in the record for later attempts.
func (t *callTable) keepRefusal(c *call, refusal *agentv1.Refusal) {
	action := refusal.GetAction()
	known := slices.ContainsFunc(c.record.GetRefusals(), func(r *agentv1.Refusal) bool {
		return r.GetAction().GetTool() == action.GetTool() && r.GetAction().GetSummary() == action.GetSummary()
	})
	if known || len(c.record.GetRefusals()) >= maxRefusals {
		return
	}
	refusal = proto.CloneOf(refusal)
	if refusal.GetAction() != nil {
		refusal.Action.Detail = ""
	}
	c.record.Refusals = append(c.record.Refusals, refusal)
	t.tally.refused(c.view, refusal)
}

// liftBlock drops the refusal of a command that the sandbox blocked, once it is allowed to run outside, alone or in a longer line.
func (t *callTable) liftBlock(c *call, outside *agentv1.Action) {
	c.record.Refusals = slices.DeleteFunc(c.record.Refusals, func(refusal *agentv1.Refusal) bool {
		blocked := refusal.GetAction()
		wasConfined := blocked.GetConfinement() != agentv1.Confinement_CONFINEMENT_UNSPECIFIED
		if !wasConfined || !strings.Contains(outside.GetCommand(), blocked.GetCommand()) {
			return false
		}
		t.tally.unrefuse(c.view, refusal)
		return true
	})
	t.ledger.Save(c.record)
}

// finish stores a started call's value. Like the other ways to end a call, it leaves outbox.deliver to the caller.
func (t *callTable) finish(c *call, valueJSON string) {
	position := t.journal.Next()
	resume.Finish(c.record, valueJSON, position, timestamppb.Now())
	t.saveEnd(c)
	if c.view != nil {
		showProgress(c.view, c.record)
		c.view.Result, c.view.EndTime = previewOf(valueJSON), c.record.GetEndTime()
		t.listDoubt(c, c.record)
		t.tally.show(c.view, callCompleted)
	}
	t.settle(c, &scriptv1.Settlement{Order: position, ValueJson: valueJSON})
}

// listDoubt puts an answer that may not be whole beside the run's result.
func (t *callTable) listDoubt(c *call, record *journalv1.Record) {
	if doubt := record.GetDoubt(); doubt != "" {
		t.tally.failCall(runnerv1.FailureKind_FAILURE_KIND_SUSPECT, c.view, doubt)
	}
}

// makeUp gives a dry run's answer. A call that wrote before is taken to write again.
func (t *callTable) makeUp(c *call, valueJSON string) {
	t.guesswork.begun = true
	t.start(c)
	if c.plan.Step != resume.Afresh && c.record.GetLastWrite() != nil {
		t.wrote(c)
	}
	t.finish(c, valueJSON)
}

// fail makes an agent null, and lists why.
func (t *callTable) fail(c *call, cause string) {
	t.failWith(c, cause, &scriptv1.Settlement{ValueJson: "null"})
	t.tally.failCall(runnerv1.FailureKind_FAILURE_KIND_AGENT, c.view, cause)
}

// throw makes a call reject. function is the script's name for it, such as "exec()".
func (t *callTable) throw(c *call, function, cause string) {
	t.failWith(c, cause, &scriptv1.Settlement{Rejection: function + ": " + plaintext.Valid(cause)})
}

func (t *callTable) failWith(c *call, cause string, settlement *scriptv1.Settlement) {
	c.view.Error, c.view.EndTime = plaintext.ClipBytes(plaintext.Valid(cause), errorBytes), timestamppb.Now()
	if c.record != nil {
		if c.record.GetState() == resume.Open {
			c.record.State = resume.Failed
		}
		c.record.EndTime = c.view.GetEndTime()
		t.saveEnd(c)
		showProgress(c.view, c.record)
	}
	t.tally.show(c.view, callFailed)
	t.settle(c, settlement)
}

func (t *callTable) saveEnd(c *call) {
	if t.life.ending == nil {
		t.ledger.Delivered(c.record)
	}
	t.ledger.Save(c.record)
}

// settle queues a live call's settlement, which goes to the script once all before it is committed.
func (t *callTable) settle(c *call, settlement *scriptv1.Settlement) {
	if settlement.GetOrder() == 0 {
		settlement.Order = t.journal.Next()
	}
	record := c.record
	if record == nil && c.plan.Step != resume.Afresh {
		record = c.plan.Record
	}
	t.outbox.add(t.close(c, record, settlement))
}

// close adds to a settlement what the script's lanes and budget need to know of the record, if there is one.
func (t *callTable) close(c *call, record *journalv1.Record, s *scriptv1.Settlement) *scriptv1.Settlement {
	delete(t.open, c.script.GetId())
	if c.view != nil {
		t.labels[c.view.GetId()], t.newestResult = c.view.GetLabel(), max(t.newestResult, s.GetOrder())
	}
	write := record.GetLastWrite()
	s.Call, s.OutputTokens = c.script.GetId(), budgeted(record)
	s.WriteMark, s.LastWrite, s.WriteAttempt = t.ledger.WriteMark(record), write.GetPosition(), write.GetAttemptBegan()
	if write != nil {
		t.writers[s.GetCall()] = c.view.GetLabel()
	}
	if madeUp := t.setup.DryRun && c.record != nil; madeUp && c.claim.Kind == resume.Agent && write == nil {
		t.foresight.guess(s, t.journal.Next())
	}
	return s
}

func (t *callTable) cancellation(sc *scriptv1.Call) *scriptv1.Settlement {
	return &scriptv1.Settlement{Call: sc.GetId(), Order: t.journal.Next(), Rejection: "the run was cancelled", Fatal: true}
}
