package triggers

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	// tickInterval is how late a schedule can be, and how soon a replica takes up what another left.
	tickInterval = 500 * time.Millisecond
	// The pause before a firing is tried again grows, with the time that it has been failing, from the one to the other.
	shortestRetryPause = 2 * time.Second
	longestRetryPause  = 30 * time.Second
	// blockedPause is how often a blocked trigger's script is read again, in case the edit was taken back.
	blockedPause = 5 * time.Second
	// maxStartsAtOnce keeps the many triggers that are due at midnight from all fetching together.
	maxStartsAtOnce = 8
)

// Dispatcher drives the Scheduler, and has the Starter work through each trigger's open firings in order.
type Dispatcher struct {
	scheduler Scheduler
	starter   *Starter
	woken     chan struct{}

	mu sync.Mutex
	// working has the triggers that a goroutine works on, and resting those that wait before another try.
	working map[string]bool
	resting map[string]time.Time
	// failingSince has the triggers whose last try failed, with the time of the first such try in a row.
	failingSince map[string]time.Time
}

// NewDispatcher returns one that does nothing until Run.
func NewDispatcher(scheduler Scheduler, starter *Starter) *Dispatcher {
	return &Dispatcher{
		scheduler: scheduler, starter: starter, woken: make(chan struct{}, 1),
		working: map[string]bool{}, resting: map[string]time.Time{}, failingSince: map[string]time.Time{},
	}
}

// Wake has a trigger looked at without delay.
func (d *Dispatcher) Wake(id string) {
	d.mu.Lock()
	delete(d.resting, id)
	d.mu.Unlock()
	select {
	case d.woken <- struct{}{}:
	default:
	}
}

// Run works until ctx ends.
func (d *Dispatcher) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for ticks, wasWell := time.Tick(tickInterval), true; ; {
		err := errors.Join(d.scheduler.Tick(ctx, time.Now()), d.dispatch(ctx, &workers))
		if err != nil && wasWell && ctx.Err() == nil {
			d.starter.Log.Warn("cannot look for triggers that are due", zap.Error(err))
		}
		wasWell = err == nil
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-d.woken:
		}
	}
}

func (d *Dispatcher) dispatch(ctx context.Context, workers *sync.WaitGroup) error {
	open, err := d.starter.Store.WithOpenFirings(ctx)
	for _, ref := range open {
		if d.scheduler.Serves(ref.Workspace) && d.take(ref.ID) {
			workers.Go(func() { d.release(ref.ID, d.work(ctx, ref.ID)) })
		}
	}
	return err
}

func (d *Dispatcher) take(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.working[id] || len(d.working) == maxStartsAtOnce || time.Now().Before(d.resting[id]) {
		return false
	}
	delete(d.resting, id)
	d.working[id] = true
	return true
}

func (d *Dispatcher) release(id string, err error) {
	failingFor, now := d.failingFor(id), time.Now()
	d.mu.Lock()
	delete(d.working, id)
	delete(d.failingSince, id)
	if errors.Is(err, errBlocked) {
		d.resting[id] = now.Add(blockedPause)
	} else if err != nil {
		d.failingSince[id] = now.Add(-failingFor)
		d.resting[id] = now.Add(min(max(failingFor/2, shortestRetryPause), longestRetryPause))
		d.starter.Log.Debug("a firing will be tried again", zap.String("trigger", id), zap.Error(err))
	}
	d.mu.Unlock()
	if err == nil {
		d.Wake(id) // another trigger may be waiting for its place
	}
}

// failingFor is how long all of this replica's tries for a trigger have failed.
func (d *Dispatcher) failingFor(id string) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	if since, isFailing := d.failingSince[id]; isFailing {
		return time.Since(since)
	}
	return 0
}

func (d *Dispatcher) work(ctx context.Context, id string) error {
	for {
		f, err := d.starter.Store.OldestOpen(ctx, id)
		if f == nil || err != nil {
			return err
		}
		t, err := d.starter.Store.ByID(ctx, id)
		if err != nil {
			return err
		}
		if err := d.starter.step(ctx, t, f, d.failingFor(id)); err != nil {
			return err
		}
	}
}
