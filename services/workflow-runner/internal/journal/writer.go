package journal

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	// linger is how long an entry that nobody waits for stays uncommitted, hoping to share a commit.
	linger = 20 * time.Millisecond
	// rowBytes is the size at which a stream's row is full.
	rowBytes = 12 << 10
)

// row is what one commit adds to one stream.
type row struct {
	stream, position int64
	lowID, highID    int64
	entries          []byte
}

func (r *row) cover(id int64) {
	if id != 0 {
		r.lowID, r.highID = min(cmp.Or(r.lowID, id), id), max(r.highID, id)
	}
}

// batch is one commit.
type batch struct {
	rows    []*row
	summary *runnerv1.Run
	audit   []*auditv1.Entry
	// last gives up the lease.
	last bool
	// onPurpose says that a person stopped the attempt.
	onPurpose bool
}

// destination is where a Writer's commits go.
type destination interface {
	commit(batch) error
	sync() error
}

// Writer appends to one run's journal. Entries are encoded when they are added,
// and commit in that order. Whoever waits first commits for everyone, so
// concurrent agents share transactions.
type Writer struct {
	to destination
	// OnSummary, if set before the first entry, hears of each committed summary.
	OnSummary func(*runnerv1.Run)
	// Group is held while adding entries that a crash must keep or lose together. Never commit while holding it.
	Group sync.Mutex

	mu        sync.Mutex
	position  int64
	pending   batch
	open      map[int64]*row
	lingering bool
	ended     bool
	timer     *time.Timer

	committing bool
	committed  int64
	summary    *runnerv1.Run
	// advanced is closed and replaced after each commit.
	advanced chan struct{}
	err      error
	failed   chan struct{}
}

func newWriter(to destination, position int64) *Writer {
	return &Writer{
		to: to, position: position, committed: position, open: map[int64]*row{},
		advanced: make(chan struct{}), failed: make(chan struct{}),
	}
}

// Next takes a position, which orders a moment among the entries.
func (w *Writer) Next() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.position++
	return w.position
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
	w.mu.Lock()
	defer w.mu.Unlock()
	w.position++
	run.Cursor, w.pending.summary = w.position, run
	w.commitSoon()
}

func (w *Writer) add(stream int64, entry proto.Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return
	}
	w.position++
	r := w.open[stream]
	if r == nil || len(r.entries) >= rowBytes {
		r = &row{stream: stream}
		w.open[stream], w.pending.rows = r, append(w.pending.rows, r)
	}
	r.position = w.position
	switch entry := entry.(type) {
	case *runnerv1.RunEvent:
		entry.Cursor = w.position
		if run := entry.GetRun(); run != nil {
			run.Cursor, w.pending.summary = w.position, run
		}
		r.cover(int64(entry.GetCall().GetId()))
	case *journalv1.Entry:
		r.cover(entry.GetRecord().GetId())
	}
	var err error
	r.entries = protowire.AppendVarint(r.entries, uint64(proto.Size(entry)))
	if r.entries, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(r.entries, entry); err != nil {
		w.fail(err)
	}
	w.commitSoon()
}

func (w *Writer) commitSoon() {
	if w.lingering {
		return
	}
	w.lingering = true
	if w.timer != nil {
		w.timer.Reset(linger)
		return
	}
	w.timer = time.AfterFunc(linger, func() {
		w.mu.Lock()
		w.lingering = false
		w.mu.Unlock()
		_ = w.Commit(context.Background()) // Failed tells the run
	})
}

// Commit returns once all that was added is safe from the death of this process.
func (w *Writer) Commit(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for wanted := w.position; w.err == nil && w.committed < wanted; {
		if !w.committing {
			w.commitPending()
			continue
		}
		advanced := w.advanced
		w.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
		}
		w.mu.Lock()
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return w.err
}

// commitPending lets go of the lock while it writes.
func (w *Writer) commitPending() {
	w.committing = true
	w.mu.Unlock()
	b, position := w.takePending()
	var err error
	if len(b.rows) > 0 || b.summary != nil || len(b.audit) > 0 {
		err = w.to.commit(b)
	}
	if err == nil && b.summary != nil && w.OnSummary != nil {
		w.OnSummary(b.summary)
	}
	w.mu.Lock()
	w.committing = false
	if err != nil {
		w.fail(err)
	} else if w.committed = position; b.summary != nil {
		w.summary = b.summary
	}
	close(w.advanced)
	w.advanced = make(chan struct{})
}

func (w *Writer) takePending() (batch, int64) {
	w.Group.Lock()
	defer w.Group.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	b := w.pending
	w.pending = batch{onPurpose: b.onPurpose}
	clear(w.open)
	return b, w.position
}

// Sync is Commit, and safe from a power cut too.
func (w *Writer) Sync(ctx context.Context) error {
	if err := w.Commit(ctx); err != nil {
		return err
	}
	err := w.to.sync()
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.fail(err)
	}
	return w.err
}

// End stores the last summary, gives up the lease in the same commit, and syncs.
func (w *Writer) End(run *runnerv1.Run) error {
	w.Group.Lock()
	w.Status(run)
	w.mu.Lock()
	w.pending.last, w.ended = true, true
	w.mu.Unlock()
	w.Group.Unlock()
	return w.Sync(context.Background())
}

// StoppedOnPurpose keeps a server from recovering a run that a person interrupted.
func (w *Writer) StoppedOnPurpose() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending.onPurpose = true
}

// fail is final: a journal with a gap would resume wrongly.
func (w *Writer) fail(err error) {
	if w.err == nil {
		w.err = fmt.Errorf("%w: %w", ErrUnwritable, err)
		close(w.failed)
	}
}

// Failed is closed when a commit fails. Commit then gives the cause.
func (w *Writer) Failed() <-chan struct{} { return w.failed }

// Committed returns the last committed position and summary, and a channel that is closed when they may have changed.
func (w *Writer) Committed() (position int64, summary *runnerv1.Run, changed <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.committed, w.summary, w.advanced
}
