package runs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/skein/skein/pkg/ownership"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/engine"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// holding is a run whose lease this process has, either to run an attempt or for a short change such as a delete.
type holding struct {
	lease *ownership.Lease
	// decided is closed once attempt is set, or will never be.
	decided chan struct{}
	attempt *engine.Attempt
	// guarded says that Temporal knew of the attempt when it started.
	guarded bool
	// released is closed when the process has let go of the run.
	released chan struct{}
}

func (h *holding) isDecided() bool {
	select {
	case <-h.decided:
		return true
	default:
		return false
	}
}

// finishing reports whether the holding has no work left, so that it will be released by itself.
func (h *holding) finishing() bool { return h.isDecided() && (h.attempt == nil || h.attempt.Closed()) }

func (h *holding) awaitRelease(ctx context.Context) error {
	select {
	case <-h.released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// holdings are the runs that this process owns.
type holdings struct {
	leases *ownership.Leases
	// recovered says that a run which this process interrupts by shutting down will be taken up again.
	recovered bool

	mu   sync.Mutex
	byID map[string]*holding
	// unstored has the endings that the journal could not take, as on a full disk.
	unstored map[string]*runnerv1.Run
	closed   bool
}

func newHoldings(leases *ownership.Leases, recovered bool) *holdings {
	return &holdings{leases: leases, recovered: recovered, byID: map[string]*holding{}, unstored: map[string]*runnerv1.Run{}}
}

// add registers a lease that is about to be stored. The caller passes the holding to run or to release.
func (hs *holdings) add(ctx context.Context, id string) (*holding, error) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.closed {
		return nil, errClosing
	}
	if hs.byID[id] != nil {
		return nil, errLive(id)
	}
	lease, err := hs.leases.New(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", journal.ErrUnwritable, err)
	}
	h := &holding{lease: lease, decided: make(chan struct{}), released: make(chan struct{})}
	hs.byID[id] = h
	return h, nil
}

// get returns nil for a run that this process does not hold.
func (hs *holdings) get(id string) *holding {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return hs.byID[id]
}

// run keeps a holding until its attempt has stopped, and then calls ended.
func (hs *holdings) run(h *holding, attempt *engine.Attempt, ended func(*runnerv1.Run)) {
	h.attempt = attempt
	close(h.decided)
	go func() {
		<-attempt.Done()
		ending := attempt.Summary()
		ended(ending)
		if err := attempt.Unstored(); err != nil && !errors.Is(err, ownership.ErrTaken) {
			hs.mu.Lock()
			hs.unstored[h.lease.ID] = ending
			hs.mu.Unlock()
			h.lease.Release()
		}
		hs.remove(h)
	}()
}

// release gives up a holding that has no attempt.
func (hs *holdings) release(h *holding) {
	close(h.decided)
	h.lease.Release()
	hs.remove(h)
}

func (hs *holdings) remove(h *holding) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	delete(hs.byID, h.lease.ID)
	close(h.released)
}

// unstoredEnding returns nil unless an attempt of this run ended here, and the journal lacks that.
func (hs *holdings) unstoredEnding(id string) *runnerv1.Run {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return hs.unstored[id]
}

func (hs *holdings) forgetEnding(id string) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	delete(hs.unstored, id)
}

func (hs *holdings) all() []*holding {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return slices.Collect(maps.Values(hs.byID))
}

// live returns the summaries of the attempts that are at work.
func (hs *holdings) live() (runs []*runnerv1.Run) {
	for _, h := range hs.all() {
		if h.isDecided() && !h.finishing() {
			runs = append(runs, h.attempt.Summary())
		}
	}
	return runs
}

// close refuses new holdings, calls stop for each one that has an attempt, and waits until all are released.
func (hs *holdings) close(stop func(*holding)) {
	hs.mu.Lock()
	hs.closed = true
	hs.mu.Unlock()
	var stopping sync.WaitGroup
	for _, h := range hs.all() {
		stopping.Go(func() {
			if <-h.decided; h.attempt != nil {
				stop(h)
			}
			<-h.released
		})
	}
	stopping.Wait()
}

// handingOver reports whether a run stopped only because this server does. It will go on, so watchers are not told of an end.
func (hs *holdings) handingOver(run *runnerv1.Run) bool {
	if !hs.recovered || run.GetStatus() != runnerv1.RunStatus_RUN_STATUS_INTERRUPTED {
		return false
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return hs.closed
}
