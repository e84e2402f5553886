package journal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// eventPageBytes, with one more event, keeps a page within 32 KiB: gRPC's next size of buffer is 1 MiB.
const eventPageBytes = 24 << 10

// Definition returns what the latest attempt executed.
func (s *Store) Definition(ctx context.Context, runID string) (*journalv1.Definition, error) {
	definition, err := latest(ctx, s, query[*journalv1.Definition]{runID: runID, stream: streamDefinition})
	if err == nil && definition == nil {
		err = fmt.Errorf("%w: %s", ErrRunNotFound, runID)
	}
	return definition, err
}

// ScriptPaths gives the files of all the scripts that a run's attempts executed.
func (s *Store) ScriptPaths(ctx context.Context, runID string) (paths []string, err error) {
	q := query[*journalv1.Definition]{runID: runID, stream: streamDefinition}
	err = scanShallow(ctx, s, q, func(definition *journalv1.Definition, _ largeFields) error {
		paths = append(paths, definition.GetPath())
		return nil
	})
	return paths, err
}

// Result returns the JSON that the run's latest attempt returned, if any.
func (s *Store) Result(ctx context.Context, run *runnerv1.Run) (string, error) {
	result, err := latest(ctx, s, resultOf(run))
	return result.GetJson(), err
}

// History hands the run's resume history to visit, oldest first.
func (s *Store) History(ctx context.Context, runID string, visit func(*journalv1.Entry)) error {
	return scan(ctx, s, query[*journalv1.Entry]{runID: runID, stream: streamLedger}, func(entry *journalv1.Entry) error {
		visit(entry)
		return nil
	})
}

// EachMessage hands a record's messages to visit, and never holds them all.
func (s *Store) EachMessage(ctx context.Context, runID string, record int64, visit func(*agentv1.Message) error) error {
	if record <= 0 {
		return nil
	}
	return scan(ctx, s, query[*agentv1.Message]{runID: runID, stream: record}, visit)
}

// Transcript returns a record's messages.
func (s *Store) Transcript(ctx context.Context, runID string, record int64) (messages []*agentv1.Message, err error) {
	err = s.EachMessage(ctx, runID, record, func(m *agentv1.Message) error {
		messages = append(messages, m)
		return nil
	})
	return messages, err
}

// Events returns a page of the events after a cursor, and whether more may follow.
func (s *Store) Events(ctx context.Context, runID string, after int64) (events []*runnerv1.RunEvent, more bool, err error) {
	q := query[*runnerv1.RunEvent]{runID: runID, stream: streamEvents, after: after, fetchBytes: eventPageBytes / 2}
	q.wanted = func(event *runnerv1.RunEvent) bool { return event.GetCursor() > after }
	size := 0
	err = scan(ctx, s, q, func(event *runnerv1.RunEvent) error {
		events, size = append(events, event), size+proto.Size(event)
		if more = size >= eventPageBytes; more {
			return db.ErrEnough
		}
		return nil
	})
	return events, more, err
}

// Call returns the latest state of one call of the run's latest attempt.
func (s *Store) Call(ctx context.Context, run *runnerv1.Run, id uint32) (*runnerv1.Call, error) {
	found, err := latest(ctx, s, query[*runnerv1.RunEvent]{
		runID: run.GetId(), stream: streamEvents, after: AttemptStart(run.GetAttempt()), covering: int64(id),
		wanted: func(event *runnerv1.RunEvent) bool { return event.GetCall() != nil && event.GetCall().GetId() == id },
	})
	if err == nil && found == nil {
		err = fmt.Errorf("%w: %d in %s", ErrCallNotFound, id, run.GetId())
	}
	return found.GetCall(), err
}

// Record returns the latest state of one record, or nil.
func (s *Store) Record(ctx context.Context, runID string, id int64) (*journalv1.Record, error) {
	found, err := latest(ctx, s, query[*journalv1.Entry]{
		runID: runID, stream: streamLedger, covering: id,
		wanted: func(entry *journalv1.Entry) bool { return entry.GetRecord() != nil && entry.GetRecord().GetId() == id },
	})
	return found.GetRecord(), err
}

// View is an attempt's events, folded.
type View struct {
	// Run is the last summary among the events, which progress alone does not add to.
	Run    *runnerv1.Run
	Logs   []*runnerv1.LogLine
	Cursor int64
	calls  map[uint32]*runnerv1.Call
}

// View folds the events of the run's latest attempt.
func (s *Store) View(ctx context.Context, run *runnerv1.Run) (*View, error) {
	view := &View{}
	q := query[*runnerv1.RunEvent]{runID: run.GetId(), stream: streamEvents, after: AttemptStart(run.GetAttempt())}
	return view, scan(ctx, s, q, func(event *runnerv1.RunEvent) error {
		view.apply(event)
		return nil
	})
}

func (v *View) apply(event *runnerv1.RunEvent) {
	if run := event.GetRun(); v.calls == nil || run.GetAttempt() > v.Run.GetAttempt() {
		*v = View{calls: map[uint32]*runnerv1.Call{}}
	}
	v.Cursor = event.GetCursor()
	switch kind := event.GetKind().(type) {
	case *runnerv1.RunEvent_Run:
		v.Run = kind.Run
	case *runnerv1.RunEvent_Call:
		v.calls[kind.Call.GetId()] = kind.Call
	case *runnerv1.RunEvent_Log:
		v.Logs = append(v.Logs, kind.Log)
	}
}

// Calls returns the calls in the order in which the script made them.
func (v *View) Calls() []*runnerv1.Call {
	return slices.SortedFunc(maps.Values(v.calls), func(a, b *runnerv1.Call) int { return cmp.Compare(a.GetId(), b.GetId()) })
}
