// Package resume is the resume rule: what an attempt inherits from the last, which of a run's
// records a call may reuse, which must be checked first, which it continues, and which no longer
// count. It does no I/O. rule_test.go has the rule as a table.
//
// A History is the journal, folded. Begin turns it into the Ledger of a new attempt, from which
// each call claims a Plan. Positions order all that happens in a run, across its attempts.
package resume

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// The states of a record.
const (
	Open             = journalv1.RecordState_RECORD_STATE_OPEN
	Finished         = journalv1.RecordState_RECORD_STATE_FINISHED
	FailedAtEndpoint = journalv1.RecordState_RECORD_STATE_FAILED_AT_ENDPOINT
	Failed           = journalv1.RecordState_RECORD_STATE_FAILED
	Retired          = journalv1.RecordState_RECORD_STATE_RETIRED
)

const (
	// A history holds every value up to smallValue bytes, and larger ones until they add up to
	// heldValues. Of the others it keeps only the start, so that a resume needs no more memory than the run did.
	smallValue = 1 << 10
	heldValues = 4 << 20
)

// History is a run's earlier attempts, folded. The zero value is a run that has had none.
type History struct {
	// Policy is the last attempt's.
	Policy *runnerv1.Policy
	Files  Files

	records map[int64]*journalv1.Record
	// valueStarts has the start of each value that was left out of its record.
	valueStarts map[int64]string
	valueBytes  int

	inputs map[InputID]*journalv1.Input
	// grants are the rules that people allowed for the run, and answers says who answered what.
	grants  []string
	answers []*runnerv1.LogLine
	// repeated are the keys that some attempt called more than once.
	repeated []Key
	doubts   []doubt
	// attemptTimes says when the attempt with each first position began.
	attemptTimes map[int64]int64
	// instructions is the digest of the project's instructions, as the last attempt had them.
	instructions []byte
	// firstWorkspace is set once the run has moved.
	firstWorkspace string

	// A generation is a stretch of attempts with the same source, args and inputs.
	generation int32
	// Whether the generation wrote, and whether its script ever ran to the end.
	wrote, ended bool
	// unscanned says that the latest attempt was one of the first release, which did not record what its writes changed.
	unscanned bool
}

// InputID tells inputs apart.
type InputID struct{ AgentType, WorkflowName, WorkflowPath string }

// IDOf returns an input's identity.
func IDOf(input *journalv1.Input) InputID {
	return InputID{input.GetAgentType(), input.GetWorkflowName(), input.GetWorkflowPath()}
}

// Apply folds in the next entry.
func (h *History) Apply(entry *journalv1.Entry) {
	switch kind := entry.GetKind().(type) {
	case *journalv1.Entry_Attempt:
		h.applyAttempt(kind.Attempt)
	case *journalv1.Entry_Answer:
		h.grants, h.answers = append(h.grants, kind.Answer.GetAllow()...), append(h.answers, kind.Answer.GetLine())
	case *journalv1.Entry_Record:
		h.applyRecord(kind.Record)
	case *journalv1.Entry_Claim:
		if record := h.records[kind.Claim.GetRecord()]; record != nil {
			applyClaim(record, kind.Claim, h.generation)
		}
	case *journalv1.Entry_Superseded:
		if record := h.records[kind.Superseded]; record != nil {
			record.Superseded = true
		}
	case *journalv1.Entry_RepeatedKey:
		h.repeated = append(h.repeated, Key(kind.RepeatedKey))
	case *journalv1.Entry_Input:
		h.inputs[IDOf(kind.Input)] = kind.Input
	case *journalv1.Entry_Move:
		h.applyMove(kind.Move)
	case *journalv1.Entry_ScriptEnded:
		h.ended = true
	default:
		h.Files.apply(entry)
	}
}

func (h *History) applyAttempt(attempt *journalv1.Attempt) {
	if h.records == nil {
		h.records, h.valueStarts = map[int64]*journalv1.Record{}, map[int64]string{}
	}
	if attempt.GetGeneration() != h.generation {
		h.generation, h.wrote, h.ended = attempt.GetGeneration(), false, false
		h.inputs = map[InputID]*journalv1.Input{}
	}
	h.Policy, h.unscanned = attempt.GetPolicy(), attempt.GetPosition() == 0
	if attempt.GetRevokesGrants() {
		h.grants = nil
	}
	h.Files.beginAttempt()
	h.raiseDoubts(attempt)
}

func (h *History) applyRecord(record *journalv1.Record) {
	id := record.GetId()
	if record.GetLastWrite().GetPosition() != h.records[id].GetLastWrite().GetPosition() {
		h.wrote = true
		if h.unscanned && record.GetWorktree() == nil {
			h.Files.wroteUnscanned(record)
		}
	}
	delete(h.valueStarts, id)
	if size := len(record.GetValueJson()); size > smallValue {
		if h.valueBytes += size; h.valueBytes > heldValues {
			h.valueStarts[id], record.ValueJson = strings.Clone(record.GetValueJson()[:smallValue]), ""
		}
	}
	h.records[id] = record
}

func applyClaim(record *journalv1.Record, claim *journalv1.Claim, generation int32) {
	record.Generation, record.Label, record.Nth = generation, claim.GetLabel(), claim.GetNth()
	record.Cleared = max(record.GetCleared(), claim.GetCleared())
	if claim.GetChecked() != 0 {
		record.Checked, record.Superseded = claim.GetChecked(), false
	}
}

// Records returns every record, retired ones too, oldest first. A large value may be left out.
func (h *History) Records() []*journalv1.Record {
	return slices.SortedFunc(maps.Values(h.records), func(a, b *journalv1.Record) int { return cmp.Compare(a.GetId(), b.GetId()) })
}

// FirstStart is when the earliest record began, in nanoseconds since 1970.
func (h *History) FirstStart() int64 {
	first := int64(math.MaxInt64)
	for _, record := range h.records {
		if start := record.GetStartTime(); start != nil {
			first = min(first, start.AsTime().UnixNano())
		}
	}
	return first
}

// LastEnd is when the latest record ended, in nanoseconds since 1970.
func (h *History) LastEnd() (last int64) {
	for _, record := range h.records {
		last = max(last, record.GetStartTime().AsTime().UnixNano(), record.GetEndTime().AsTime().UnixNano())
	}
	return last
}

// Inputs returns the nested workflows and agent types that the latest generation used.
func (h *History) Inputs() map[InputID]*journalv1.Input { return h.inputs }

// Answers gives the log of who answered which request, oldest first.
func (h *History) Answers() []*runnerv1.LogLine { return h.answers }

// RecordEntry wraps a record's new state.
func RecordEntry(record *journalv1.Record) *journalv1.Entry {
	return &journalv1.Entry{Kind: &journalv1.Entry_Record{Record: record}}
}

// Finish gives a record its value. The caller saves the record.
func Finish(record *journalv1.Record, valueJSON string, position int64, now *timestamppb.Timestamp) {
	record.State, record.ValueJson, record.Finished, record.EndTime = Finished, valueJSON, position, now
}
