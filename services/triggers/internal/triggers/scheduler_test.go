package triggers

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/skein/skein/internal/dbtest"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnHourlyScheduleUnderTwoReplicas(t *testing.T) {
	const year = 365 * 24
	for _, c := range []struct {
		name string
		// Both are in hours since the trigger was made: what the clock shows at each tick, and the planned times that fire.
		clock, want []float64
	}{
		{"on time", []float64{0.5, 1, 1, 1.5, 2}, []float64{1, 2}},
		{"an outage fires once", []float64{9.5, 9.6, 10}, []float64{1, 10}},
		{"a small step back", []float64{1, 0.5, 1, 2}, []float64{1, 2}},
		{"a step back over times that have fired", []float64{1, 2, -5, 0.5, 1, 2, 3}, []float64{1, 2, -4, 3}},
		{"a clock that was a year fast", []float64{year, 1.5, 2, 3}, []float64{1, 2, 3}},
	} {
		t.Run(c.name, func(t *testing.T) {
			ctx, connect, made := t.Context(), dbtest.SQLite(t), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
			hours := func(n float64) time.Time { return made.Add(time.Duration(n * float64(time.Hour))) }
			var replicas []Scheduler
			for range 2 {
				tables, err := store.Open(ctx, connect())
				must(t, err)
				replicas = append(replicas, Scheduler{Store: tables, Serves: func(string) bool { return true }})
			}
			hourly := store.Trigger{StoredTrigger: &triggersv1.StoredTrigger{Trigger: &triggersv1.Trigger{
				Id: "trg_1", Spec: &triggersv1.Spec{Schedule: &triggersv1.Schedule{Cron: "@hourly"}},
			}}}
			must(t, plan(&hourly, made))
			must(t, replicas[0].Store.Add(ctx, hourly, auditEntry(ctx, "trigger.create", hourly)))

			for _, now := range c.clock {
				var ticks errgroup.Group
				for _, replica := range replicas {
					ticks.Go(func() error { return replica.Tick(ctx, hours(now)) })
				}
				must(t, ticks.Wait())
			}

			firings, err := replicas[0].Store.LastFirings(ctx, "trg_1", 100)
			must(t, err)
			var got, want []string
			for _, f := range slices.Backward(firings) {
				got = append(got, f.GetFiring().GetId())
			}
			for _, planned := range c.want {
				want = append(want, "at-"+strconv.FormatInt(hours(planned).Unix(), 10))
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
