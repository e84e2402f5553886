package runner

import (
	"context"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// CheckStore reads all that the runner has stored, and names each row that is damaged.
func CheckStore(ctx context.Context, database *db.DB) (damage []error, err error) {
	store, err := journal.Open(ctx, database, ownership.Options{})
	if err != nil {
		return nil, err
	}
	defer store.Close()
	return store.Checker.CheckAll(ctx)
}
