package journal

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// eventPageBytes, with one more row, keeps a page within 32 KiB: gRPC's next size of buffer is 1 MiB.
const eventPageBytes = 16 << 10

type message[T any] interface {
	*T
	proto.Message
}

// decode hands each entry of a row to visit.
func decode[T any, M message[T]](entries []byte, visit func(M)) error {
	for len(entries) > 0 {
		encoded, size := protowire.ConsumeBytes(entries)
		if size < 0 {
			return protowire.ParseError(size)
		}
		entry := M(new(T))
		if err := proto.Unmarshal(encoded, entry); err != nil {
			return err
		}
		visit(entry)
		entries = entries[size:]
	}
	return nil
}

// query reads a stream's rows after a position. Its tail orders and narrows them, and `enough`, if given, is asked after each.
type query struct {
	runID         string
	stream, after int64
	tail          string
	enough        func(rowBytes int) bool
}

func read[T any, M message[T]](ctx context.Context, s *Store, q query, visit func(M)) error {
	err := s.db.Each(ctx, func(rows *sql.Rows) error {
		var entries sql.RawBytes
		if err := rows.Scan(&entries); err != nil {
			return err
		}
		if err := decode(entries, visit); err != nil {
			return err
		}
		if q.enough != nil && q.enough(len(entries)) {
			return db.ErrEnough
		}
		return nil
	}, "SELECT entries FROM run_journal WHERE run_id = $1 AND stream = $2 AND position > $3 "+cmp.Or(q.tail, "ORDER BY position"),
		q.runID, q.stream, q.after)
	if err != nil {
		return fmt.Errorf("read the journal of %s: %w", q.runID, err)
	}
	return nil
}

// latest returns a stream's last entry, or nil.
func latest[T any, M message[T]](ctx context.Context, s *Store, runID string, stream, after int64) (last M, err error) {
	err = read(ctx, s, query{runID: runID, stream: stream, after: after, tail: "ORDER BY position DESC LIMIT 1"}, func(entry M) { last = entry })
	return last, err
}

// Definition returns what the latest attempt executed.
func (s *Store) Definition(ctx context.Context, runID string) (*journalv1.Definition, error) {
	definition, err := latest[journalv1.Definition](ctx, s, runID, streamDefinition, 0)
	if err == nil && definition == nil {
		err = fmt.Errorf("%w: %s", ErrRunNotFound, runID)
	}
	return definition, err
}

// Result returns the JSON that the run's latest attempt returned, if any.
func (s *Store) Result(ctx context.Context, run *runnerv1.Run) (string, error) {
	result, err := latest[journalv1.Result](ctx, s, run.GetId(), streamResult, AttemptStart(run.GetAttempt()))
	return result.GetJson(), err
}

// History hands the run's resume history to visit, oldest first.
func (s *Store) History(ctx context.Context, runID string, visit func(*journalv1.Entry)) error {
	return read(ctx, s, query{runID: runID, stream: streamLedger}, visit)
}

// Transcript returns a record's messages.
func (s *Store) Transcript(ctx context.Context, runID string, record int64) (messages []*agentv1.Message, err error) {
	if record <= 0 {
		return nil, nil
	}
	err = read(ctx, s, query{runID: runID, stream: record}, func(m *agentv1.Message) { messages = append(messages, m) })
	return messages, err
}

// Events returns a page of the events after a cursor, and whether more may follow.
func (s *Store) Events(ctx context.Context, runID string, after int64) (events []*runnerv1.RunEvent, more bool, err error) {
	const pageRows = 512
	bytes, rows := 0, 0
	q := query{runID: runID, stream: streamEvents, after: after, tail: fmt.Sprint("ORDER BY position LIMIT ", pageRows)}
	q.enough = func(rowBytes int) bool {
		bytes, rows = bytes+rowBytes, rows+1
		more = bytes >= eventPageBytes || rows == pageRows
		return more
	}
	err = read(ctx, s, q, func(event *runnerv1.RunEvent) {
		if event.GetCursor() > after {
			events = append(events, event)
		}
	})
	return events, more, err
}

// Call returns the latest state of one call of the run's latest attempt.
func (s *Store) Call(ctx context.Context, run *runnerv1.Run, id uint32) (found *runnerv1.Call, err error) {
	err = read(ctx, s, query{
		runID: run.GetId(), stream: streamEvents, after: AttemptStart(run.GetAttempt()),
		tail:   covering(int64(id)),
		enough: func(int) bool { return found != nil },
	}, func(event *runnerv1.RunEvent) {
		if call := event.GetCall(); call != nil && call.GetId() == id {
			found = call
		}
	})
	if err == nil && found == nil {
		err = fmt.Errorf("%w: %d in %s", ErrCallNotFound, id, run.GetId())
	}
	return found, err
}

// Record returns the latest state of one record, or nil.
func (s *Store) Record(ctx context.Context, runID string, id int64) (found *journalv1.Record, err error) {
	q := query{runID: runID, stream: streamLedger, tail: covering(id), enough: func(int) bool { return found != nil }}
	err = read(ctx, s, q, func(entry *journalv1.Entry) {
		if record := entry.GetRecord(); record != nil && record.GetId() == id {
			found = record
		}
	})
	return found, err
}

// covering picks the rows that may hold an id, newest first.
func covering(id int64) string {
	return fmt.Sprintf("AND %d BETWEEN low_id AND high_id ORDER BY position DESC", id)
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
	return view, read(ctx, s, query{runID: run.GetId(), stream: streamEvents, after: AttemptStart(run.GetAttempt())}, view.apply)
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
