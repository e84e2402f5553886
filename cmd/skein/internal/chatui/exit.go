package chatui

// exit decides whether the screen may close, and holds what follows it.
type exit struct {
	session *session
	log     *transcript
	// onServer means that background work outlives this process.
	onServer bool

	// warned is set once the person has been told what quitting would stop.
	warned  bool
	leaving bool
	next    Next
	failure error
}

func (e *exit) wouldStopWork() bool { return !e.onServer && e.session.hasBackgroundWork() }

// quit leaves, unless it first has to warn of the work that would stop. It gives that warning, or "".
func (e *exit) quit() (warning string) {
	if e.leaving = e.warned || !e.wouldStopWork(); e.leaving {
		return ""
	}
	e.warned = true
	return confirmStop
}

// switchTo leaves for another session, unless that would stop background work.
func (e *exit) switchTo(next Next) {
	if e.wouldStopWork() {
		e.log.note("Background work is running. Wait for it, or /stop ends it.")
		return
	}
	e.leaving, e.next = true, next
}

// force leaves for a cause that is not the person's choice.
func (e *exit) force(cause error) {
	if !e.leaving {
		e.leaving, e.failure = true, cause
	}
}
