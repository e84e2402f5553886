package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
	"github.com/skein/skein/services/workflow-runner/internal/ledger"
)

// call is one of the script's requests, from its claim until it settles.
type call struct {
	script *scriptv1.Call
	// view is what watchers see; nil for a timer.
	view  *runnerv1.Call
	claim ledger.Call
	plan  ledger.Plan
	// record is set once the call has started, at position began.
	record *journalv1.Record
	began  int64
	model  string
}

// start opens the call's record, and its transcript if that is blank.
func (a *Attempt) start(c *call) {
	c.began = a.journal.Next()
	c.record = a.ledger.Start(c.claim, c.plan, c.began)
	c.record.StartTime, c.record.Model = timestamppb.Now(), c.model
	a.ledger.Save(c.record)
	if c.view == nil {
		return
	}
	if c.plan.Step == ledger.Afresh {
		a.journal.Message(c.record.GetId(), opening(c))
	}
	c.view.StartTime = c.record.GetStartTime()
	mirror(c.view, c.record)
	a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_RUNNING)
}

func opening(c *call) *agentv1.Message {
	return &agentv1.Message{Role: agentv1.Role_ROLE_USER, Text: promptOf(c.script), Time: c.record.GetStartTime()}
}

// finish stores a call's value. The caller delivers it.
func (a *Attempt) finish(c *call, valueJSON string) {
	position := a.journal.Next()
	c.record.State, c.record.ValueJson, c.record.Finished, c.record.EndTime = ledger.Finished, valueJSON, position, timestamppb.Now()
	a.saveEnd(c)
	if c.view != nil {
		mirror(c.view, c.record)
		c.view.Result, c.view.EndTime = previewOf(valueJSON), c.record.GetEndTime()
		a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_COMPLETED)
	}
	a.settle(c, &scriptv1.Settlement{Order: position, ValueJson: valueJSON})
}

func (a *Attempt) saveEnd(c *call) {
	if a.ending == nil {
		a.ledger.Heeded(c.record)
	}
	a.ledger.Save(c.record)
}

// fail makes an agent null, and lists why.
func (a *Attempt) fail(c *call, cause string) {
	a.failAs(c, cause, &scriptv1.Settlement{ValueJson: "null"})
	a.tally.fail(&runnerv1.Failure{Kind: runnerv1.FailureKind_FAILURE_KIND_AGENT, Call: c.view.GetId(), Label: c.view.GetLabel(), Error: cause})
}

func (a *Attempt) failAs(c *call, cause string, settlement *scriptv1.Settlement) {
	c.view.Error, c.view.EndTime = plaintext.ClipBytes(plaintext.Valid(cause), errorBytes), timestamppb.Now()
	if c.record != nil {
		if c.record.GetState() == ledger.Open {
			c.record.State = ledger.Failed
		}
		c.record.EndTime = c.view.GetEndTime()
		a.saveEnd(c)
		mirror(c.view, c.record)
	}
	a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_FAILED)
	a.settle(c, settlement)
}

// settle queues a live call's settlement, which goes to the script once all before it is committed.
func (a *Attempt) settle(c *call, settlement *scriptv1.Settlement) {
	if settlement.GetOrder() == 0 {
		settlement.Order = a.journal.Next()
	}
	record := c.record
	if record == nil && c.plan.Step != ledger.Afresh {
		record = c.plan.Record
	}
	delete(a.open, c.script.GetId())
	a.settling = append(a.settling, a.settlement(c, record, settlement))
}

// settlement adds what the script's lanes and budget need to know of the record, if there is one.
func (a *Attempt) settlement(c *call, record *journalv1.Record, s *scriptv1.Settlement) *scriptv1.Settlement {
	s.Call, s.OutputTokens, s.WriteMark = c.script.GetId(), record.GetUsage().GetOutputTokens(), a.ledger.WriteMark(record)
	s.WriteAttempt = record.GetLastWrite().GetAttemptBegan()
	if s.LastWrite = record.GetLastWrite().GetPosition(); s.GetLastWrite() != 0 {
		a.writers[s.GetCall()] = c.view.GetLabel()
	}
	return s
}

func (a *Attempt) openCalls() []*call {
	return slices.SortedFunc(maps.Values(a.open), func(x, y *call) int { return cmp.Compare(x.script.GetId(), y.script.GetId()) })
}

// abandonOpenCalls shows what never settled as cancelled. Their records stay open for a resume.
func (a *Attempt) abandonOpenCalls() {
	abandoned := 0
	for _, c := range a.openCalls() {
		if c.view != nil {
			abandoned++
			c.view.EndTime = timestamppb.Now()
			a.tally.show(c.view, runnerv1.CallStatus_CALL_STATUS_CANCELLED)
		}
	}
	clear(a.open)
	// A checkpoint can be answered while the run rests, unless the script is past it.
	resting := a.ending.outcome == nil && a.ending.status != runnerv1.RunStatus_RUN_STATUS_CANCELLED
	a.tally.run.Requests = slices.DeleteFunc(a.tally.run.Requests, func(r *runnerv1.Request) bool { return r.GetAction() != nil || !resting })
	if abandoned > 0 && a.ending.status == runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		a.tally.warn(fmt.Sprintf("The script returned without awaiting %d of its calls, so they were stopped.", abandoned))
	}
}
