package journal

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/eventlog"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// linger is how long an entry that nobody waits for stays uncommitted, hoping to share a commit.
const linger = 20 * time.Millisecond

// batch is one commit.
type batch struct {
	rows []*row
	// open has the last row of each stream.
	open    map[int64]*row
	summary *runnerv1.Run
	audit   []*auditv1.Entry
	index   []indexChange
	// last gives up the lease.
	last bool
	// onPurpose says that a person stopped the attempt.
	onPurpose bool
}

// rowFor returns the row that takes a stream's next entry.
func (b *batch) rowFor(stream int64) *row {
	r := b.open[stream]
	if r == nil || len(r.entries) >= rowBytes {
		if b.open == nil {
			b.open = map[int64]*row{}
		}
		r = &row{rowKey: rowKey{stream: stream}}
		b.open[stream], b.rows = r, append(b.rows, r)
	}
	return r
}

// destination is where a Writer's commits go.
type destination interface {
	commit(*batch) error
	sync() error
}

// Writer appends to one run's journal. Entries are encoded when they are added, and commit in that order.
type Writer struct {
	// OnSummary, if set before the first entry, hears of each committed summary.
	OnSummary func(*runnerv1.Run)
	// Group is held while adding entries that a crash must keep or lose together. Never commit while holding it.
	Group sync.Mutex

	to  destination
	log *eventlog.Log[batch]
	// summary is the last one committed.
	summary atomic.Pointer[runnerv1.Run]
	// The log's lock guards these.
	ended, onPurpose bool
}

type logState = eventlog.State[batch]

func newWriter(to destination, position int64) *Writer {
	w := &Writer{to: to}
	w.log = eventlog.New(eventlog.Options[batch]{Cursor: position, Store: w.store, Group: &w.Group})
	return w
}

func (w *Writer) store(b *batch) error {
	if len(b.rows) == 0 && b.summary == nil && len(b.audit) == 0 && len(b.index) == 0 {
		return nil
	}
	if err := w.to.commit(b); err != nil {
		return unwritable(err)
	}
	if b.summary != nil {
		if w.OnSummary != nil {
			w.OnSummary(b.summary)
		}
		w.summary.Store(b.summary)
	}
	return nil
}

func unwritable(err error) error { return fmt.Errorf("%w: %w", ErrUnwritable, err) }

// Next takes a position, which orders a moment among the entries.
func (w *Writer) Next() (position int64) {
	w.log.Inspect(func(s *logState) {
		s.Last++
		position = s.Last
	})
	return position
}

// Definition records what the attempt executes.
func (w *Writer) Definition(definition *journalv1.Definition) { w.add(streamDefinition, definition) }

// Result records what the script returned.
func (w *Writer) Result(json string) { w.add(streamResult, &journalv1.Result{Json: json}) }

// History adds to what the resume rule reads.
func (w *Writer) History(entry *journalv1.Entry) { w.add(streamLedger, entry) }

// Message adds to a record's transcript.
func (w *Writer) Message(record int64, message *agentv1.Message) { w.add(record, message) }

// Call tells watchers a call's new state.
func (w *Writer) Call(call *runnerv1.Call) {
	w.add(streamEvents, &runnerv1.RunEvent{Kind: &runnerv1.RunEvent_Call{Call: call}})
}

// Log tells watchers a line.
func (w *Writer) Log(line *runnerv1.LogLine) {
	w.add(streamEvents, &runnerv1.RunEvent{Kind: &runnerv1.RunEvent_Log{Log: line}})
}

// Status replaces the summary and adds it to the events.
func (w *Writer) Status(run *runnerv1.Run) {
	w.add(streamEvents, &runnerv1.RunEvent{Kind: &runnerv1.RunEvent_Run{Run: proto.CloneOf(run)}})
}

// Progress only replaces the summary, so that a long run does not store each count that it passed.
func (w *Writer) Progress(run *runnerv1.Run) {
	run = proto.CloneOf(run)
	w.log.Append(func(s *logState) (time.Duration, error) {
		s.Last++
		w.setSummary(s, run)
		return linger, nil
	})
}

func (w *Writer) setSummary(s *logState, run *runnerv1.Run) {
	run.Cursor, s.Pending.summary, s.Pending.onPurpose = s.Last, run, w.onPurpose
}

func (w *Writer) add(stream int64, entry proto.Message) {
	w.log.Append(func(s *logState) (time.Duration, error) {
		s.Last++
		r := s.Pending.rowFor(stream)
		r.position = s.Last
		switch entry := entry.(type) {
		case *runnerv1.RunEvent:
			entry.Cursor = s.Last
			if run := entry.GetRun(); run != nil {
				w.setSummary(s, run)
			}
			r.cover(int64(entry.GetCall().GetId()))
		case *journalv1.Entry:
			r.cover(entry.GetRecord().GetId())
		}
		// Events are clipped already, and watchers read them all the time.
		if err := r.add(entry, stream != streamEvents); err != nil {
			return 0, unwritable(err)
		}
		return linger, nil
	})
}

// Join counts a goroutine that will commit again and again, until it calls leave. Many of them share their commits.
func (w *Writer) Join() (leave func()) { return w.log.Join() }

// Commit returns once all that was added is safe from the death of this process.
func (w *Writer) Commit(ctx context.Context) error { return w.log.Commit(ctx) }

// Sync is Commit, and safe from a power cut too.
func (w *Writer) Sync(ctx context.Context) error {
	if err := w.Commit(ctx); err != nil {
		return err
	}
	if err := w.to.sync(); err != nil {
		w.log.Fail(unwritable(err))
		return unwritable(err)
	}
	return nil
}

// End stores the last summary, gives up the lease in the same commit, and syncs.
func (w *Writer) End(run *runnerv1.Run) error {
	w.Group.Lock()
	w.Status(run)
	w.log.Inspect(func(s *logState) { s.Pending.last, w.ended = true, true })
	w.Group.Unlock()
	return w.Sync(context.Background())
}

// StoppedOnPurpose keeps a server from recovering a run that a person interrupted.
func (w *Writer) StoppedOnPurpose() {
	w.log.Inspect(func(s *logState) { s.Pending.onPurpose, w.onPurpose = true, true })
}

// Failed is closed when a commit fails. Commit then gives the cause.
func (w *Writer) Failed() <-chan struct{} { return w.log.Failed() }

// Committed returns the last committed position and summary, and a channel that is closed when they may have changed.
func (w *Writer) Committed() (position int64, summary *runnerv1.Run, changed <-chan struct{}) {
	position, changed = w.log.Stored()
	return position, w.summary.Load(), changed
}
