// Package sleep is time.Sleep for work that can be cancelled.
package sleep

import (
	"context"
	"time"
)

// For reports whether the time passed before the context ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
