// Package resume is the resume rule: what an attempt inherits from the last, which of a run's
// records a call may reuse, which it continues, and which no longer count. It does no I/O.
package resume

import (
	"cmp"
	"maps"
	"slices"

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

// History is a run's earlier attempts, folded. The zero value is a run that has had none.
type History struct {
	// Policy is the last attempt's.
	Policy *runnerv1.Policy
	// Fingerprint is of the project as the run last knew it; nil if unknown.
	Fingerprint []byte

	records map[int64]*journalv1.Record
	inputs  map[InputID]*journalv1.Input
	// grants are the rules that people allowed for the run, and answers says who answered what.
	grants  []string
	answers []*runnerv1.LogLine
	// repeated are the keys that some attempt called more than once.
	repeated []Key
	// A generation is a stretch of attempts with the same source, args and inputs.
	generation int32
	// Whether the generation wrote, and whether its script ever ran to the end.
	wrote, ended bool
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
		if h.records == nil {
			h.records = map[int64]*journalv1.Record{}
		}
		if kind.Attempt.GetGeneration() != h.generation {
			h.generation, h.wrote, h.ended = kind.Attempt.GetGeneration(), false, false
			h.inputs = map[InputID]*journalv1.Input{}
		}
		h.Policy = kind.Attempt.GetPolicy()
		if kind.Attempt.GetRevokesGrants() {
			h.grants = nil
		}
	case *journalv1.Entry_Answer:
		h.grants, h.answers = append(h.grants, kind.Answer.GetAllow()...), append(h.answers, kind.Answer.GetLine())
	case *journalv1.Entry_Record:
		record := kind.Record
		if record.GetLastWrite().GetPosition() != h.records[record.GetId()].GetLastWrite().GetPosition() {
			h.wrote, h.Fingerprint = true, nil
		}
		h.records[record.GetId()] = record
	case *journalv1.Entry_Claim:
		if record := h.records[kind.Claim.GetRecord()]; record != nil {
			record.Generation, record.Label, record.Nth = h.generation, kind.Claim.GetLabel(), kind.Claim.GetNth()
		}
	case *journalv1.Entry_RepeatedKey:
		h.repeated = append(h.repeated, Key(kind.RepeatedKey))
	case *journalv1.Entry_Input:
		h.inputs[IDOf(kind.Input)] = kind.Input
	case *journalv1.Entry_Tree:
		h.Fingerprint = kind.Tree.GetFingerprint()
	case *journalv1.Entry_ScriptEnded:
		h.ended = true
	}
}

// Records returns every record, retired ones too, oldest first.
func (h *History) Records() []*journalv1.Record {
	return slices.SortedFunc(maps.Values(h.records), func(a, b *journalv1.Record) int { return cmp.Compare(a.GetId(), b.GetId()) })
}

// Inputs returns the nested workflows and agent types that the latest generation used.
func (h *History) Inputs() map[InputID]*journalv1.Input { return h.inputs }

// RecordEntry wraps a record's new state.
func RecordEntry(record *journalv1.Record) *journalv1.Entry {
	return &journalv1.Entry{Kind: &journalv1.Entry_Record{Record: record}}
}

// Empty reports whether no call has ever started.
func (h *History) Empty() bool { return len(h.records) == 0 }

// Answers gives the log of who answered which request, oldest first.
func (h *History) Answers() []*runnerv1.LogLine { return h.answers }

// Finish gives a record its value. The caller saves the record.
func Finish(record *journalv1.Record, valueJSON string, position int64, now *timestamppb.Timestamp) {
	record.State, record.ValueJson, record.Finished, record.EndTime = Finished, valueJSON, position, now
}
