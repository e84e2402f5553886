package db

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// syncInterval bounds what a power cut can lose.
const syncInterval = time.Second

// Sync makes what is committed survive a power cut. PostgreSQL does so at each commit.
func (d *DB) Sync() error {
	if d.Postgres() {
		return nil
	}
	// Closing this descriptor drops no lock: SQLite holds none on the log.
	log, err := os.OpenFile(d.file+"-wal", os.O_RDWR, 0)
	if err != nil {
		return fmt.Errorf("sync the store: %w", err)
	}
	return errors.Join(log.Sync(), log.Close())
}

// SyncSoon schedules a Sync and does not wait for it. If the previous one failed, it returns that error.
func (d *DB) SyncSoon() error {
	if d.Postgres() {
		return nil
	}
	return d.syncer.schedule(d)
}

// syncer keeps at most one Sync scheduled.
type syncer struct {
	mu   sync.Mutex
	next *time.Timer
	err  error
}

func (s *syncer) schedule(d *DB) (previous error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = time.AfterFunc(syncInterval, func() { s.run(d) })
	}
	previous, s.err = s.err, nil
	return previous
}

func (s *syncer) run(d *DB) {
	s.mu.Lock()
	s.next = nil // a commit that lands during this Sync needs one of its own
	s.mu.Unlock()
	if err := d.Sync(); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.err = err
	}
}

func (s *syncer) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		s.next.Stop()
	}
}
