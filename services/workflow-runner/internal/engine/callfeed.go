package engine

import (
	"time"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// activityDelay is too short for a person to notice, and spares the journal the activities that are over at once.
const activityDelay = 100 * time.Millisecond

// callFeed tells watchers the state of calls. Its methods need mu.
type callFeed struct {
	journal *journal.Writer
	// delayed is nil while no flush is due. Every call's last state goes through now, so none is left here at the end.
	delayed map[*runnerv1.Call]bool
}

func (f *callFeed) now(view *runnerv1.Call) {
	delete(f.delayed, view)
	f.journal.Call(view)
}

// soon sends the state that a running call has after activityDelay.
func (f *callFeed) soon(view *runnerv1.Call) {
	if f.delayed == nil {
		f.delayed = map[*runnerv1.Call]bool{}
		time.AfterFunc(activityDelay, f.flush)
	}
	f.delayed[view] = true
}

func (f *callFeed) flush() {
	f.journal.Group.Lock()
	defer f.journal.Group.Unlock()
	for view := range f.delayed {
		if view.GetStatus() == callRunning {
			f.journal.Call(view)
		}
	}
	f.delayed = nil
}
