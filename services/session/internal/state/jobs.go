package state

import "context"

// WatchJobs runs watch for the commands that a turn or a subagent has left in the background. They must end when its context does.
// A headless session is idle only once watch has returned, so that its client has heard all that was blocked before it exits.
func (s *Session) WatchJobs(watch func(context.Context)) {
	ctx, stop := context.WithCancel(s.Lifetime.Context())
	s.Update(func(*Change) { s.jobs[ctx] = stop })
	work := func() {
		defer stop()
		watch(ctx)
		s.Update(func(*Change) { delete(s.jobs, ctx) })
	}
	if !s.Lifetime.Go(work) {
		work() // the session is stopping, and waits for the caller
	}
}

// endJobsOfHeadless reports whether there are any to wait for.
func (s *Session) endJobsOfHeadless() bool {
	if s.record.Mode != Headless {
		return false
	}
	for _, stop := range s.jobs {
		stop()
	}
	return len(s.jobs) > 0
}
