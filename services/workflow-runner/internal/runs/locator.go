package runs

import (
	"context"
	"errors"
	"fmt"

	"github.com/skein/skein/pkg/ownership"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// Locator finds out which process works on a run, and takes a run that none works on.
type Locator struct {
	store     *journal.Store
	held      *holdings
	placement Placement
}

// location is a run, and who works on it: this process, another one, or none.
type location struct {
	journal.Stored
	here      *holding
	elsewhere bool
	// moving says that no process works on it, and that another runner is about to take it up.
	moving bool
	// cutOff says that the journal lacks the attempt's ending, so Run's was inferred.
	cutOff bool
}

// shown is the run as clients see it: one that is moving has not stopped.
func (at location) shown() *runnerv1.Run {
	if at.moving {
		at.Run.Status, at.Run.Error, at.Run.EndTime = runnerv1.RunStatus_RUN_STATUS_RUNNING, "", nil
	}
	return at.Run
}

// Route says who is to answer a call that controls a run.
func (l *Locator) Route(ctx context.Context, id string) (ownership.Route, error) {
	at, err := l.locate(ctx, id)
	return l.routeTo(at), err
}

func (l *Locator) routeTo(at location) ownership.Route {
	if at.elsewhere {
		return l.placement.routeTo(at.Lease)
	}
	return ownership.Route{Moving: at.moving}
}

// locate waits while this process holds the run without running it, as when it prepares a resume.
func (l *Locator) locate(ctx context.Context, id string) (location, error) {
	for {
		stored, err := l.store.Runs.Get(ctx, id)
		if err != nil {
			return location{}, err
		}
		at, err := l.ownerOf(ctx, stored)
		if err != nil || at.here == nil {
			return at, err
		}
		select {
		case <-at.here.decided:
		case <-ctx.Done():
			return location{}, ctx.Err()
		}
		if at.here.attempt == nil {
			<-at.here.released
		} else if at.here.attempt.Number() == at.Run.GetAttempt() {
			return at, nil
		}
	}
}

// locateHere is locate for a call that only the owner can answer, if the run has one.
func (l *Locator) locateHere(ctx context.Context, id string) (location, error) {
	at, err := l.locate(ctx, id)
	if err == nil && at.elsewhere {
		err = errLive(id)
	}
	return at, err
}

// stopped returns a run that is not live, without taking its lease.
func (l *Locator) stopped(ctx context.Context, id string) (*runnerv1.Run, error) {
	at, err := l.locate(ctx, id)
	if err == nil && at.Run.IsLive() {
		err = errLive(id)
	}
	return at.Run, err
}

// ownerOf locates a run that has been read already.
func (l *Locator) ownerOf(ctx context.Context, stored journal.Stored) (at location, err error) {
	for {
		at = location{Stored: stored}
		id := stored.Run.GetId()
		if h := l.held.get(id); h != nil && h.lease.Token == stored.Lease.Token {
			at.here = h
			return at, nil
		}
		if at.elsewhere, err = l.store.Leases.Elsewhere(ctx, stored.Lease); at.elsewhere || err != nil {
			return at, err
		}
		at.moving = stored.Recover && l.placement.MovesRuns()
		if !stored.Run.IsLive() {
			return at, nil
		}
		// Its owner may have ended it in good order since it was read.
		if stored, err = l.store.Runs.Get(ctx, id); err != nil {
			return at, err
		}
		if stored.Lease.Token == at.Lease.Token && stored.Run.GetCursor() == at.Run.GetCursor() {
			at.cutOff = true
			inferEnding(at.Run, l.held.unstoredEnding(id), at.Updated)
			return at, nil
		}
	}
}

// summaries shows the runs whose process has died as interrupted.
func (l *Locator) summaries(ctx context.Context, stored []journal.Stored) ([]*runnerv1.Run, error) {
	runs := make([]*runnerv1.Run, 0, len(stored))
	for _, one := range stored {
		at, err := l.ownerOf(ctx, one)
		if errors.Is(err, journal.ErrRunNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		runs = append(runs, at.shown())
	}
	return runs, nil
}

// acquire takes the lease of a run that no process works on. It also takes the lease
// `unresponsive`, if that is given, from an owner that is alive but was found not to answer.
// The caller passes the holding to holdings.run or holdings.release.
func (l *Locator) acquire(ctx context.Context, id string, unresponsive ownership.Holder) (*holding, location, error) {
	at, err := l.locate(ctx, id)
	if err != nil {
		return nil, at, err
	}
	if at.here != nil || at.elsewhere && at.Lease.Token != unresponsive.Token {
		return nil, at, errLive(id)
	}
	if previous := l.held.get(id); previous != nil && previous.finishing() {
		<-previous.released // it has stored its ending, and is about to let go
	}
	h, err := l.held.add(ctx, id)
	if err != nil {
		return nil, at, err
	}
	if err := l.take(ctx, h, &at); err != nil {
		l.held.release(h)
		return nil, at, err
	}
	return h, at, nil
}

// take stores the lease and reads the run again: another process may have run it, or removed it, since it was located.
func (l *Locator) take(ctx context.Context, h *holding, at *location) error {
	if err := h.lease.Take(ctx, at.Lease); errors.Is(err, ownership.ErrTaken) {
		return errLive(h.lease.ID)
	} else if err != nil {
		return fmt.Errorf("%w: %w", journal.ErrUnwritable, err)
	}
	now, err := l.store.Runs.Get(ctx, h.lease.ID)
	if err != nil {
		return err
	}
	alreadyInferred := at.cutOff && now.Run.IsLive() && now.Run.GetAttempt() == at.Run.GetAttempt()
	if !alreadyInferred {
		if at.Stored, at.cutOff = now, now.Run.IsLive(); at.cutOff {
			inferEnding(at.Run, nil, now.Updated)
		}
	}
	return nil
}
