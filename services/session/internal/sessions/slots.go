package sessions

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// slots has a slot for each session that is loaded or asked for. The zero value is ready.
type slots struct {
	mu   sync.Mutex
	byID map[string]*slot
}

// slot orders the loading and unloading of one session.
type slot struct {
	// mu is held while the session is loaded or unloaded.
	mu      sync.Mutex
	session atomic.Pointer[Session]
	// users counts the callers between enter and leave. The mutex of slots guards it.
	users int
}

// enter keeps a session's slot in the table until leave is called.
func (s *slots) enter(id string) (place *slot, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[string]*slot{}
	}
	if place = s.byID[id]; place == nil {
		place = &slot{}
		s.byID[id] = place
	}
	place.users++
	return place, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		place.users--
		if place.users == 0 && place.session.Load() == nil {
			delete(s.byID, id)
		}
	}
}

func (s *slots) users(place *slot) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return place.users
}

// loaded gives nil for a session that this process does not own now.
func (s *slots) loaded(id string) *Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if place := s.byID[id]; place != nil {
		return place.session.Load()
	}
	return nil
}

func (s *slots) ids() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.byID))
}
