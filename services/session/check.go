package session

import (
	"context"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/services/session/internal/store"
)

// CheckStore reads all the sessions' transcripts, and names each row that is damaged.
func CheckStore(ctx context.Context, database *db.DB) (damage []error, err error) {
	sessions, err := store.Open(ctx, database, "")
	if err != nil {
		return nil, err
	}
	defer sessions.Close()
	return sessions.Check(ctx)
}
