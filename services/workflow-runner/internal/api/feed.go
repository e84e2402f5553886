package api

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/sleep"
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

// feed tells WatchRuns' callers of summaries that change: this process's at once, others' at the next sweep, which their news brings on.
type feed struct {
	active func(ctx context.Context, since time.Time) ([]*runnerv1.Run, error)
	// others carries a deleted run, or else nothing but the news of a change.
	others *db.Channel
	log    *zap.Logger

	mu          sync.Mutex
	subscribers map[*subscriber]bool
	// told has the newest summary told of each run that a sweep may still bring up.
	told      map[string]told
	stopSweep context.CancelFunc
}

type told struct {
	cursor int64
	at     time.Time
}

// subscriber keeps only the latest state of each run, so a slow one holds little.
type subscriber struct {
	filter  *runnerv1.WatchRunsRequest
	changed map[string]*runnerv1.Run
	deleted []string
	ready   chan struct{}
}

func newFeed(active func(context.Context, time.Time) ([]*runnerv1.Run, error), others *db.Channel, log *zap.Logger) *feed {
	return &feed{active: active, others: others, log: log, subscribers: map[*subscriber]bool{}}
}

func (s *Server) publish(run *runnerv1.Run) {
	if !s.handingOver(run) {
		s.feed.publish(run)
		s.feed.others.Send("", nil)
	}
}

// handingOver reports whether a run stopped only because this server does. It goes on, so its watchers reconnect.
func (s *Server) handingOver(run *runnerv1.Run) bool {
	return s.Server && s.closed() && run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_INTERRUPTED
}

func (s *Server) activeRuns(ctx context.Context, since time.Time) ([]*runnerv1.Run, error) {
	stored, err := s.store.Active(ctx, since)
	if err != nil {
		return nil, err
	}
	return s.summaries(ctx, stored)
}

// WatchRuns sends the live runs, then each summary that changes.
func (s *Server) WatchRuns(req *runnerv1.WatchRunsRequest, stream runnerv1.RunnerService_WatchRunsServer) error {
	ctx := stream.Context()
	sub := s.feed.subscribe(req)
	defer s.feed.unsubscribe(sub)
	runs, err := s.activeRuns(ctx, time.Now())
	if err != nil {
		return err
	}
	first := &runnerv1.WatchRunsResponse{Runs: slices.DeleteFunc(runs, func(run *runnerv1.Run) bool { return !run.IsLive() || !sub.wants(run) })}
	for response := first; ; response = s.feed.take(sub, first.GetRuns()) {
		if response == first || len(response.GetRuns())+len(response.GetDeletedIds()) > 0 {
			if err := stream.Send(response); err != nil {
				return err
			}
		}
		select {
		case <-sub.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (sub *subscriber) wants(run *runnerv1.Run) bool {
	workspace, session := sub.filter.GetWorkspace(), sub.filter.GetSessionId()
	return (workspace == "" || workspace == run.GetWorkspace()) && (session == "" || session == run.GetOrigin().GetSessionId())
}

func (f *feed) subscribe(filter *runnerv1.WatchRunsRequest) *subscriber {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.subscribers) == 0 {
		var ctx context.Context
		ctx, f.stopSweep = context.WithCancel(context.Background())
		f.told = map[string]told{}
		go f.sweep(ctx, time.Now())
	}
	sub := &subscriber{filter: filter, changed: map[string]*runnerv1.Run{}, ready: make(chan struct{}, 1)}
	f.subscribers[sub] = true
	return sub
}

func (f *feed) unsubscribe(sub *subscriber) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if delete(f.subscribers, sub); len(f.subscribers) == 0 {
		f.stopSweep()
		f.told = nil
	}
}

// take empties a subscriber, leaving out what its first message already had in a newer state.
func (f *feed) take(sub *subscriber, first []*runnerv1.Run) *runnerv1.WatchRunsResponse {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, sent := range first {
		if sub.changed[sent.GetId()].GetCursor() <= sent.GetCursor() {
			delete(sub.changed, sent.GetId())
		}
	}
	response := &runnerv1.WatchRunsResponse{Runs: slices.Collect(maps.Values(sub.changed)), DeletedIds: sub.deleted}
	clear(sub.changed)
	sub.deleted = nil
	return response
}

func (f *feed) publish(runs ...*runnerv1.Run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.told == nil {
		return
	}
	for _, run := range runs {
		last := f.told[run.GetId()].cursor
		f.told[run.GetId()] = told{max(last, run.GetCursor()), time.Now()}
		if run.GetCursor() > last {
			f.tell(run, func(sub *subscriber) { sub.changed[run.GetId()] = run })
		}
	}
}

func (f *feed) deleted(run *runnerv1.Run) {
	f.drop(run)
	if news, err := proto.Marshal(&runnerv1.Run{
		Id: run.GetId(), Workspace: run.GetWorkspace(), Attempt: run.GetAttempt(), Origin: &runnerv1.Origin{SessionId: run.GetOrigin().GetSessionId()},
	}); err == nil {
		f.others.Send(run.GetId(), news)
	}
}

func (f *feed) drop(run *runnerv1.Run) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.told != nil {
		f.told[run.GetId()] = told{journal.AttemptStart(run.GetAttempt() + 1), time.Now()} // a sweep under way must not bring it back
	}
	f.tell(run, func(sub *subscriber) {
		delete(sub.changed, run.GetId())
		sub.deleted = append(sub.deleted, run.GetId())
	})
}

func (f *feed) tell(run *runnerv1.Run, note func(*subscriber)) {
	for sub := range f.subscribers {
		if sub.wants(run) {
			note(sub)
			signal(sub.ready)
		}
	}
}

func signal(ready chan<- struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}

// sweep runs only while someone watches.
func (f *feed) sweep(ctx context.Context, began time.Time) {
	changed := make(chan struct{}, 1)
	go f.others.Listen(ctx, func(news []byte) {
		if run := new(runnerv1.Run); len(news) > 0 && proto.Unmarshal(news, run) == nil {
			f.drop(run)
		} else {
			signal(changed)
		}
	})
	for since := began; sleep.For(ctx, sweepPace); {
		select {
		case <-changed:
		case <-time.After(sweepInterval - sweepPace):
		case <-ctx.Done():
			return
		}
		now := time.Now()
		runs, err := f.active(ctx, since)
		if err != nil {
			f.log.Debug("cannot look for other processes' runs", zap.Error(err))
			continue
		}
		f.publish(runs...)
		if now.Sub(began) > sweepOverlap {
			since = now.Add(-sweepOverlap)
		}
		f.mu.Lock()
		maps.DeleteFunc(f.told, func(_ string, t told) bool { return now.Sub(t.at) > sweepOverlap })
		f.mu.Unlock()
	}
}
