package triggers

import (
	"context"
	"errors"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/schedule"
	"github.com/skein/skein/services/triggers/internal/store"
)

// clockCorrection is how far the clock must go back for a schedule to be planned anew. Without that,
// a clock that was a year fast for a minute would silence it for a year. The figure is cron's.
const clockCorrection = 3 * time.Hour

// Scheduler stores a firing for each schedule that is due.
type Scheduler struct {
	Store *store.Store
	// Serves says which workspaces are this server's.
	Serves func(workspace string) bool
}

// Tick fires what is due at now. However many times a schedule has missed, it fires once.
func (s Scheduler) Tick(ctx context.Context, now time.Time) error {
	due, err := s.Store.Due(ctx, now, now.Add(clockCorrection))
	for _, ref := range due {
		if s.Serves(ref.Workspace) {
			err = errors.Join(err, s.Store.Change(ctx, ref.ID, func(c *store.Change) error { return fire(c, now) }))
		}
	}
	return err
}

func fire(c *store.Change, now time.Time) error {
	isDue := !c.Next.IsZero() && !c.Next.After(now)
	if !isDue && !c.Planned.After(now.Add(clockCorrection)) {
		return nil // another replica was quicker
	}
	if isDue {
		// The id is the planned time, so a time that the clock passes twice fires once.
		firing := &triggersv1.Firing{
			Id: "at-" + strconv.FormatInt(c.Next.Unix(), 10), Time: timestamppb.New(now), Cause: triggersv1.Cause_CAUSE_SCHEDULE,
			State: waiting,
		}
		if open, err := c.OpenFirings(); err != nil {
			return err
		} else if open > 0 {
			firing.State, firing.Reason = skipped, "an earlier firing has yet to start"
		}
		if err := c.AddFiring(&triggersv1.StoredFiring{Firing: firing}); err != nil {
			return err
		}
	}
	if err := plan(&c.Trigger, now); err != nil {
		return err
	}
	return c.Save()
}

// plan works out when a trigger is next due after now.
func plan(t *store.Trigger, now time.Time) error {
	t.Next, t.Planned = time.Time{}, now
	spec := t.Spec().GetSchedule()
	if spec == nil || t.GetTrigger().GetPaused() {
		return nil
	}
	times, err := schedule.Parse(spec.GetCron(), spec.GetTimeZone())
	if err != nil {
		return err
	}
	t.Next = times.Next(now)
	return nil
}
