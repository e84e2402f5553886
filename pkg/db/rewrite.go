package db

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"
)

const (
	// rewriteDelay lets a series of removals share one rewrite.
	rewriteDelay = 10 * time.Second
	// rewriteRest, times the last rewrite's duration, is the least time until the next. Writers wait while one runs.
	rewriteRest = 50
)

// rewriter rewrites the database some time after rows were deleted, and at the latest when it is closed.
// SQLite moves rows between pages without blanking the old copy, so only a rewrite removes every last scrap of a deleted one.
type rewriter struct {
	// running is held for the length of a rewrite.
	running sync.Mutex

	mu   sync.Mutex
	next *time.Timer
	took time.Duration
}

func (r *rewriter) schedule(d *DB) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = time.AfterFunc(max(rewriteDelay, rewriteRest*r.took), func() { r.flush(d) })
	}
}

// flush carries out the rewrite that is scheduled, if one is, and waits for one that is under way.
func (r *rewriter) flush(d *DB) {
	r.running.Lock()
	defer r.running.Unlock()
	r.mu.Lock()
	scheduled := r.next
	r.next = nil
	r.mu.Unlock()
	if scheduled == nil {
		return
	}
	scheduled.Stop()
	began := time.Now()
	if err := errors.Join(d.rewrite(context.Background()), d.emptyLog(context.Background())); err != nil {
		d.log.Warn("scraps of what was deleted may stay in "+d.file+" until the next removal", zap.Error(err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.took = time.Since(began)
}

// rewrite also turns on incremental vacuuming, which a file from the first release lacks.
func (d *DB) rewrite(ctx context.Context) error {
	var used uint64
	const query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
	if err := d.writer.QueryRowContext(ctx, query).Scan(&used); err != nil {
		return err
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(d.file, &disk); err != nil {
		return os.NewSyscallError("statfs", err)
	}
	// There is a temporary copy, and another in the log. Filling the disk with them would fail other processes' runs.
	if disk.Bavail*uint64(disk.Bsize) < 2*used {
		return errors.New("the disk has no room for rewriting the store")
	}
	return d.whileLocked(ctx, func() error {
		_, err := d.writer.ExecContext(ctx, "PRAGMA auto_vacuum=INCREMENTAL; VACUUM")
		return err
	})
}
