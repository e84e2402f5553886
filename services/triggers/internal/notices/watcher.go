package notices

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/types/known/timestamppb"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	// cursorLag keeps the cursor behind the clock, for commits that land late and machines whose clocks differ.
	cursorLag      = 30 * time.Second
	cursorInterval = 10 * time.Second
	reconnectPause = time.Second
)

// Watcher follows the runner, and catches up with what happened while no replica did.
type Watcher struct {
	Outbox *Outbox
	Runner runnerv1.RunnerServiceClient
	// Workspaces, if not empty, are the only ones whose runs count.
	Workspaces []string
	Log        *zap.Logger
}

func (w Watcher) scope() string {
	return strings.Join(slices.Sorted(slices.Values(w.Workspaces)), "\n")
}

// Begin sees to it that no change of a run from now on is missed, however late Run is called.
func (w Watcher) Begin(ctx context.Context) error {
	_, err := w.Outbox.store.Cursor(ctx, w.scope(), time.Now())
	return err
}

// Run watches until ctx ends.
func (w Watcher) Run(ctx context.Context) {
	for lastFault := ""; ; {
		if err := w.watch(ctx); ctx.Err() == nil && err.Error() != lastFault {
			lastFault = err.Error()
			w.Log.Warn("notices are held up", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(reconnectPause):
		}
	}
}

// watch returns only with an error. The cursor never passes a change whose notices are not stored.
func (w Watcher) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cursor, err := w.Outbox.store.Cursor(ctx, w.scope(), time.Now())
	if err != nil {
		return err
	}
	news := make(chan *runnerv1.WatchRunsResponse)
	go func() { cancel(w.receive(ctx, cursor, news)) }()

	var lastNews time.Time
	told := map[string]string{}
	for ticks := time.Tick(cursorInterval); err == nil; {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case changed := <-news:
			lastNews, err = time.Now(), w.Outbox.Add(ctx, w.events(changed.GetRuns(), told)...)
		case <-ticks:
			// A silent stream may be a dead one, so the cursor stops at its last sign of life.
			next := slices.MinFunc([]time.Time{lastNews, time.Now().Add(-cursorLag)}, time.Time.Compare).Round(0)
			clockWentBack := cursor.After(time.Now())
			if next.After(cursor) || clockWentBack && !next.IsZero() {
				cursor, err = next, w.Outbox.store.SetCursor(ctx, w.scope(), next)
			}
		}
	}
	return err
}

func (w Watcher) receive(ctx context.Context, since time.Time, news chan<- *runnerv1.WatchRunsResponse) error {
	stream, err := w.Runner.WatchRuns(ctx, &runnerv1.WatchRunsRequest{Since: timestamppb.New(since)})
	if err != nil {
		return err
	}
	for {
		changed, err := stream.Recv()
		if err != nil {
			return err
		}
		select {
		case news <- changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// events leaves out what it has told already. told has the last event's key for each live run, whose summary changes often.
func (w Watcher) events(runs []*runnerv1.Run, told map[string]string) (events []Event) {
	for _, run := range runs {
		e, ok := runEvent(run, time.Now())
		isServed := len(w.Workspaces) == 0 || slices.Contains(w.Workspaces, run.GetWorkspace())
		// The store has forgotten whether an older ending was told.
		isRecent := time.Since(e.time) < keepFor
		if ok && isServed && isRecent && told[run.GetId()] != e.key {
			events, told[run.GetId()] = append(events, e), e.key
		}
		if isServed && e.name == "waiting" && run.IsSuspended() {
			events = append(events, pauseToldAsQuestion(run, e))
		}
		if !run.IsLive() {
			delete(told, run.GetId())
		}
	}
	return events
}
