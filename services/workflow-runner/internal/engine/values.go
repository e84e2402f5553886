package engine

import (
	"context"
	"sync"

	"github.com/skein/skein/services/workflow-runner/internal/journal"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// values loads the results that the history left in the store, each when it is needed and for no longer.
type values struct {
	// stored reads the journal when the first is needed.
	stored func() (*journal.Values, error)
	// deferred gives the record of each call whose value the script is yet to fetch. Only the listener's goroutine uses it.
	deferred map[uint32]int64
}

func newValues(c *core) *values {
	stored := func() (*journal.Values, error) { return c.setup.Store.History.Values(c.life.ctx, c.setup.Run.GetId()) }
	return &values{stored: sync.OnceValues(stored), deferred: map[uint32]int64{}}
}

// of gives the value of a plan's record.
func (v *values) of(ctx context.Context, plan resume.Plan) (string, error) {
	if plan.ValueStart == "" {
		return plan.Record.GetValueJson(), nil
	}
	return v.load(ctx, plan.Record.GetId())
}

// fetch gives a deferred value.
func (v *values) fetch(ctx context.Context, call uint32) (string, error) {
	defer delete(v.deferred, call)
	return v.load(ctx, v.deferred[call])
}

func (v *values) load(ctx context.Context, record int64) (string, error) {
	stored, err := v.stored()
	if err != nil {
		return "", err
	}
	return stored.JSON(ctx, record)
}
