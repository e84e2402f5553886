package runs

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/eventlog"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

const (
	// sweepInterval is how soon watchers hear of what no one announces: a death, or on SQLite any run in another process.
	sweepInterval = 500 * time.Millisecond
	// sweepPace is the least time between sweeps.
	sweepPace = 100 * time.Millisecond
	// sweepOverlap covers commits that land late, and machines whose clocks differ.
	sweepOverlap = 10 * time.Second
)

// Feed tells watchers of the summaries that change. It hears of this process's at
// once, and finds the others' by sweeping the store, which it does only while someone watches.
type Feed struct {
	locator *Locator
	// others reaches the other runners. It carries a deleted run, or else an empty message that asks for a sweep.
	others *db.Channel
	log    *zap.Logger
	hub    eventlog.Hub[runChange]

	mu       sync.Mutex
	watchers int
	// published has the newest cursor that went out for each run that a sweep may still bring up. It is nil with no watchers.
	published map[string]publication
	stopSweep context.CancelFunc
}

type runChange struct {
	run     *runnerv1.Run
	deleted bool
}

type publication struct {
	cursor int64
	at     time.Time
}

func newFeed(locator *Locator, others *db.Channel, log *zap.Logger) *Feed {
	return &Feed{locator: locator, others: others, log: log}
}

// Watch sends the live runs, then each summary that changes, until ctx ends.
func (f *Feed) Watch(ctx context.Context, req *runnerv1.WatchRunsRequest, send func(*runnerv1.WatchRunsResponse) error) error {
	box, unsubscribe := f.hub.SubscribeIf("", func(change runChange) bool { return matches(req, change.run) })
	defer unsubscribe()
	defer f.keepSweeping()()

	since, catchesUp := time.Now(), req.GetSince() != nil
	if catchesUp {
		since = req.GetSince().AsTime()
	}
	runs, err := f.active(ctx, since)
	if err != nil {
		return err
	}
	runs = slices.DeleteFunc(runs, func(run *runnerv1.Run) bool { return !run.IsLive() && !catchesUp || !matches(req, run) })
	if err := sendInPages(runs, send); err != nil {
		return err
	}
	// The mailbox may hold older states of the runs in the first message.
	sentFirst := map[string]int64{}
	for _, run := range runs {
		sentFirst[run.GetId()] = run.GetCursor()
	}
	for {
		select {
		case <-box.Ready:
		case <-ctx.Done():
			return ctx.Err()
		}
		news := &runnerv1.WatchRunsResponse{}
		for _, change := range box.Take() {
			if id := change.run.GetId(); change.deleted {
				news.DeletedIds = append(news.DeletedIds, id)
			} else if change.run.GetCursor() > sentFirst[id] {
				news.Runs = append(news.Runs, change.run)
			}
		}
		if len(news.GetRuns())+len(news.GetDeletedIds()) > 0 {
			if err := send(news); err != nil {
				return err
			}
		}
	}
}

// sendInPages sends one message at least. A reader that was long away has more to hear than fits in one.
func sendInPages(runs []*runnerv1.Run, send func(*runnerv1.WatchRunsResponse) error) error {
	const pageSize = 500
	for ; len(runs) > pageSize; runs = runs[pageSize:] {
		if err := send(&runnerv1.WatchRunsResponse{Runs: runs[:pageSize]}); err != nil {
			return err
		}
	}
	return send(&runnerv1.WatchRunsResponse{Runs: runs})
}

func matches(filter *runnerv1.WatchRunsRequest, run *runnerv1.Run) bool {
	inWorkspace := filter.GetWorkspace() == "" || filter.GetWorkspace() == run.GetWorkspace()
	inSession := filter.GetSessionId() == "" || filter.GetSessionId() == run.GetOrigin().GetSessionId()
	return inWorkspace && inSession
}

// active returns the runs that have a lease or changed after since.
func (f *Feed) active(ctx context.Context, since time.Time) ([]*runnerv1.Run, error) {
	stored, err := f.locator.store.Runs.Active(ctx, since)
	if err != nil {
		return nil, err
	}
	return f.locator.summaries(ctx, stored)
}

// changed announces a summary that this process has committed.
func (f *Feed) changed(run *runnerv1.Run) {
	if !f.locator.held.handingOver(run) {
		f.publish(run)
		f.others.Send("", nil)
	}
}

// deleted announces a run that this process has removed.
func (f *Feed) deleted(run *runnerv1.Run) {
	f.publishDeletion(run)
	origin := &runnerv1.Origin{SessionId: run.GetOrigin().GetSessionId()}
	brief := &runnerv1.Run{Id: run.GetId(), Workspace: run.GetWorkspace(), Attempt: run.GetAttempt(), Origin: origin}
	if news, err := proto.Marshal(brief); err == nil {
		f.others.Send(run.GetId(), news)
	}
}

// publish passes on the summaries that are newer than what the watchers have.
func (f *Feed) publish(runs ...*runnerv1.Run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.published == nil {
		return
	}
	for _, run := range runs {
		last := f.published[run.GetId()].cursor
		f.published[run.GetId()] = publication{max(last, run.GetCursor()), time.Now()}
		if run.GetCursor() > last {
			f.hub.Publish("", run.GetId(), runChange{run: run})
		}
	}
}

func (f *Feed) publishDeletion(run *runnerv1.Run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.published != nil {
		// A cursor beyond the run's last keeps a sweep that is under way from bringing it back.
		f.published[run.GetId()] = publication{journal.AttemptStart(run.GetAttempt() + 1), time.Now()}
		f.hub.Publish("", run.GetId(), runChange{run: run, deleted: true})
	}
}

// keepSweeping counts a watcher, until done is called.
func (f *Feed) keepSweeping() (done func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watchers++; f.watchers == 1 {
		var ctx context.Context
		ctx, f.stopSweep = context.WithCancel(context.Background())
		f.published = map[string]publication{}
		go f.sweep(ctx, time.Now())
	}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.watchers--; f.watchers == 0 {
			f.stopSweep()
			f.published = nil
		}
	}
}

func (f *Feed) sweep(ctx context.Context, began time.Time) {
	var asked atomic.Bool
	go f.others.Listen(ctx, func(news []byte) {
		if run := new(runnerv1.Run); len(news) > 0 && proto.Unmarshal(news, run) == nil {
			f.publishDeletion(run)
		} else {
			asked.Store(true)
		}
	})
	for since, last, ticks := began, began, time.Tick(sweepPace); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if !asked.Swap(false) && time.Since(last) < sweepInterval-sweepPace/2 {
			continue
		}
		last = time.Now()
		runs, err := f.active(ctx, since)
		if err != nil {
			f.log.Debug("cannot look for other processes' runs", zap.Error(err))
			continue
		}
		f.publish(runs...)
		if last.Sub(began) > sweepOverlap {
			since = last.Add(-sweepOverlap)
		}
		f.mu.Lock()
		maps.DeleteFunc(f.published, func(_ string, p publication) bool { return last.Sub(p.at) > sweepOverlap })
		f.mu.Unlock()
	}
}
