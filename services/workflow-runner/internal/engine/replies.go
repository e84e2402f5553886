package engine

import (
	"fmt"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// closeReplies indexes the attempt's last replies, and says what reuse would have saved. All work has stopped.
func (a *Attempt) closeReplies() {
	completed := a.life.ending.status == statusCompleted && !a.setup.DryRun
	var reusable *runnerv1.Saving
	if completed {
		reusable, _ = a.replies.Reusable(a.setup.Context) // a hint is not worth a failure
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.replies.Close()
	a.tally.run.Reusable = reusable
	if !completed || a.tally.run.GetAttempt() > 1 {
		return
	}
	for _, label := range a.replies.UnusedFresh() {
		a.tally.warn(fmt.Sprintf("No agent had the label %q, which was to ask the model anew.", label))
	}
}
