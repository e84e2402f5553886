package cluster

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/ownership"
)

// leasedRuns has one run, with this holder.
type leasedRuns struct {
	Runs
	holder ownership.Holder
}

func (r *leasedRuns) Lease(context.Context, string) (ownership.Holder, error) { return r.holder, nil }

func TestALeaseIsCheckedAgainAfterAFreeze(t *testing.T) {
	for successor, want := range map[string]error{"mine": nil, "another's": agent.ErrHalted} {
		synctest.Test(t, func(t *testing.T) {
			mine := ownership.Holder{Token: "mine"}
			runs, frozen := &leasedRuns{holder: mine}, false
			err := confirm(t.Context(), runs, mine, func() error {
				if !frozen {
					frozen, runs.holder.Token = true, successor
					time.Sleep(maxSilence)
				}
				return nil
			})
			if !errors.Is(err, want) {
				t.Errorf("with a lease that is %s afterwards, got %v; want %v", successor, err, want)
			}
		})
	}
}
