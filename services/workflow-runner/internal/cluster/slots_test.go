package cluster

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestOwnAndPlacedAgentsShareOneLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(2)
		s.TryReserveSlot(nil)
		s.TryReserveSlot(nil)
		own, placed := s.tryOwn(), s.tryPlaced()
		if own == nil || placed == nil {
			t.Fatal("open polls took the room")
		}
		if s.tryOwn() != nil || s.tryPlaced() != nil || s.hasRoom() {
			t.Fatal("a full runner had room")
		}
		s.ReleaseSlot(nil) // the poll whose agent was turned away

		polling := false
		go func() {
			_, err := s.ReserveSlot(t.Context(), nil)
			polling = err == nil
		}()
		leaving, leave := context.WithCancel(t.Context())
		s.awaitOwn(leaving)
		synctest.Wait()
		next := s.awaitOwn(t.Context())
		placed()
		s.ReleaseSlot(nil)
		synctest.Wait()
		if polling || s.tryPlaced() != nil {
			t.Fatal("a placed agent could pass the runner's own, which waited")
		}

		leave() // the first in line has found another runner, so its slot passes on
		release := <-next
		release()
		own()
		synctest.Wait()
		if !polling || s.own+s.placed+s.waiting != 0 {
			t.Errorf("polling = %v, with %d own, %d placed and %d waiting; want an idle runner that polls", polling, s.own, s.placed, s.waiting)
		}
	})
}
