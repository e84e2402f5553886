package db

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// lockPatience is how long a writer waits for another process before it says so.
	lockPatience = 3 * time.Second
	// reminderInterval is how often it says so again.
	reminderInterval = time.Minute
)

// whileLocked runs an operation again for as long as another process keeps SQLite's lock, as one does that
// was stopped in the middle of a commit. Failing would end runs that have nothing to do with that process.
func (d *DB) whileLocked(ctx context.Context, operation func() error) error {
	for waited := false; ; waited = true {
		err := operation()
		busy := sqliteCode(err)&0xff == sqlite3.SQLITE_BUSY
		if ctx.Err() != nil && (busy || waited && err != nil) {
			return fmt.Errorf("%s: %w", d.contention.describe(d.file), ctx.Err())
		}
		if !busy {
			return err
		}
		if d.contention.reminderDue() {
			d.log.Warn("waiting, because " + d.contention.describe(d.file))
		}
	}
}

// contention finds and names the process that has the lock.
type contention struct {
	mu       sync.Mutex
	reminded time.Time
	// descriptors are never closed, because closing any descriptor of a file drops this process's own locks on it.
	descriptors map[string]int
}

func (c *contention) reminderDue() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.reminded) < reminderInterval {
		return false
	}
	c.reminded = time.Now()
	return true
}

func (c *contention) describe(file string) string {
	// The ranges are fixed by SQLite's file format: the log's write, checkpoint and recovery locks, and the database's own.
	pid := c.holder(file+"-shm", 120, 3)
	if pid <= 0 {
		pid = c.holder(file, 1<<30, 512)
	}
	if pid <= 0 {
		return "another process has locked " + file + "; if it is suspended, continue it or end it"
	}
	return fmt.Sprintf("process %d has locked %s; if it is suspended, continue it (kill -CONT %[1]d) or end it", pid, file)
}

// holder gives the process that has a write lock on a range of a file, or 0.
func (c *contention) holder(path string, start, length int64) int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	descriptor, open := c.descriptors[path]
	if !open {
		var err error
		if descriptor, err = syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0); err != nil {
			return 0
		}
		if c.descriptors == nil {
			c.descriptors = map[string]int{}
		}
		c.descriptors[path] = descriptor
	}
	lock := syscall.Flock_t{Type: syscall.F_RDLCK, Whence: io.SeekStart, Start: start, Len: length}
	if syscall.FcntlFlock(uintptr(descriptor), syscall.F_GETLK, &lock) != nil || lock.Type == syscall.F_UNLCK {
		return 0
	}
	return lock.Pid
}

// SuspendBetweenCommits has Ctrl-Z wait for the commit in flight, so that this process never sleeps
// with SQLite's lock. It takes over SIGTSTP for good, so it is for a program's main store only.
func (d *DB) SuspendBetweenCommits() {
	if d.Postgres() || signal.Ignored(syscall.SIGTSTP) {
		return // PostgreSQL itself ends a transaction that is idle
	}
	go func() {
		suspend, resumed := make(chan os.Signal, 1), make(chan os.Signal, 1)
		signal.Notify(suspend, syscall.SIGTSTP)
		for range suspend {
			signal.Notify(resumed, syscall.SIGCONT)
			ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
			writer, err := d.writer.Conn(ctx) // the only one, so no other commit can begin
			cancel()
			if len(resumed) == 0 {
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			}
			<-resumed
			signal.Stop(resumed)
			if err == nil {
				_ = writer.Close()
			}
		}
	}()
}
