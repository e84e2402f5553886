package cluster

import (
	"context"
	"sync"

	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/semaphore"

	"github.com/skein/skein/pkg/telemetry"
)

// slots limits the agents that work on this runner at once: its own, which belong to
// the runs that it owns, and placed ones, which Temporal sends.
//
// As the worker.SlotSupplier of the agents' queue, it lets the runner poll only while it has room. An open poll
// holds no slot, or an idle runner would have none for its own agents. So a placed agent may find the room gone.
type slots struct {
	capacity int
	taken    *semaphore.Weighted

	mu sync.Mutex
	// own and placed count the agents at work, and waiting the runner's own that have no slot anywhere yet.
	own, placed, waiting int
	// permits counts the open polls, and the activities that earlier polls brought.
	permits int
	// changed is closed when a count changes. It is nil while no poller waits.
	changed chan struct{}
}

func newSlots(capacity int) *slots {
	return &slots{capacity: capacity, taken: semaphore.NewWeighted(int64(capacity))}
}

func (s *slots) count(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// tryOwn and tryPlaced take a slot if one is free and no agent waits for it. Otherwise they return nil.
func (s *slots) tryOwn() (release func())    { return s.try(&s.own) }
func (s *slots) tryPlaced() (release func()) { return s.try(&s.placed) }

func (s *slots) try(counter *int) (release func()) {
	if !s.taken.TryAcquire(1) {
		return nil
	}
	return s.occupy(counter)
}

// occupy counts a slot that has been taken.
func (s *slots) occupy(counter *int) (release func()) {
	s.count(func() { *counter++ })
	return func() {
		s.taken.Release(1)
		s.count(func() { *counter-- })
	}
}

// awaitOwn sends the release of a slot when it is the caller's turn. If ctx ends first, the slot goes to the next in line.
func (s *slots) awaitOwn(ctx context.Context) <-chan func() {
	granted := make(chan func())
	s.count(func() { s.waiting++ })
	go func() {
		if s.taken.Acquire(ctx, 1) != nil {
			s.count(func() { s.waiting-- })
			return
		}
		release := s.occupy(&s.own)
		s.count(func() { s.waiting-- })
		select {
		case granted <- release:
		case <-ctx.Done():
			release()
		}
	}()
	return granted
}

func (s *slots) hasRoom() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.own+s.placed+s.waiting < s.capacity
}

func (s *slots) sample(gauges telemetry.Gauges) {
	s.mu.Lock()
	defer s.mu.Unlock()
	gauges.Add("skein_runner_capacity", s.capacity)
	gauges.Add("skein_runner_agents", s.own, "state", "own")
	gauges.Add("skein_runner_agents", s.placed, "state", "placed")
	gauges.Add("skein_runner_agents", s.waiting, "state", "waiting")
}

// ReserveSlot returns when the runner may poll for one more agent.
func (s *slots) ReserveSlot(ctx context.Context, _ worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	for {
		permit, changed := s.permit()
		if permit != nil {
			return permit, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// permit gives a permit, or else a channel that is closed when it is worth asking again.
func (s *slots) permit() (*worker.SlotPermit, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.own+s.waiting+s.permits < s.capacity {
		s.permits++
		return &worker.SlotPermit{}, nil
	}
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return nil, s.changed
}

func (s *slots) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit {
	permit, _ := s.permit()
	return permit
}

func (s *slots) MarkSlotUsed(worker.SlotMarkUsedInfo) {}
func (s *slots) ReleaseSlot(worker.SlotReleaseInfo)   { s.count(func() { s.permits-- }) }
func (s *slots) MaxSlots() int                        { return s.capacity }

// agentTuner is a worker's tuner whose activities are limited by slots.
type agentTuner struct {
	worker.WorkerTuner
	slots *slots
}

func (t agentTuner) GetActivityTaskSlotSupplier() worker.SlotSupplier { return t.slots }
