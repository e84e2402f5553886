package cluster

import (
	"sync"
	"time"

	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
)

// lastWrite follows a placed agent's latest write until the run's owner has committed its end. If the owner dies first,
// the next one learns that end from a marker, and so need not ask who made the write's changes. It is safe for concurrent use.
type lastWrite struct {
	mu     sync.Mutex
	marker string
	end    time.Time
}

func (w *lastWrite) granted(marker string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.marker, w.end = marker, time.Time{}
}

func (w *lastWrite) ended() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.end.IsZero() {
		w.end = time.Now()
	}
}

func (w *lastWrite) committed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.end.IsZero() {
		w.marker = ""
	}
}

// markEnd is called once the agent has stopped.
func (w *lastWrite) markEnd() error {
	w.ended()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.marker == "" {
		return nil
	}
	return filewatch.MarkEnd(w.marker, w.end)
}
