package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"syscall"

	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// ballastBytes is the size of a file that only takes up space. Deleting rows writes to the log,
	// so on a full disk nothing could be deleted unless there were this file to give up first.
	ballastBytes = 1 << 20
	// openBytes is enough to open the store and read it.
	openBytes = 128 << 10
	// maxStep is how many rows or pages one transaction of InSteps takes, if there is room.
	maxStep = 1024
)

func (d *DB) ballast() string { return d.file + ".ballast" }

// fillBallast does what it can: the store works without a ballast.
func (d *DB) fillBallast() {
	var size int64
	if info, err := os.Stat(d.ballast()); err == nil {
		size = info.Size()
	}
	if size >= ballastBytes {
		return
	}
	file, err := os.OpenFile(d.ballast(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	// Zeros would take up no space on a file system that compresses.
	_, _ = io.CopyN(io.NewOffsetWriter(file, size), rand.NewChaCha8([32]byte{}), ballastBytes-size)
}

// dropBallast frees up to so many bytes, and reports whether there were any.
func (d *DB) dropBallast(bytes int64) bool {
	info, err := os.Stat(d.ballast())
	return err == nil && info.Size() > 0 && os.Truncate(d.ballast(), max(0, info.Size()-bytes)) == nil
}

// diskFull includes SQLite's failures to write, since it reports a quota and a failure to grow its shared memory as those.
func diskFull(err error) bool {
	primary := sqliteCode(err) & 0xff
	fromSystem := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
	return primary == sqlite3.SQLITE_FULL || primary == sqlite3.SQLITE_IOERR || fromSystem
}

// withRoomToOpen lets a process on a full disk get as far as listing and removing runs.
func (d *DB) withRoomToOpen(operation func() error) error {
	err := operation()
	for !d.Postgres() && diskFull(err) && d.dropBallast(openBytes) {
		err = operation()
	}
	return err
}

// WithRoom runs an operation that leads to deleting rows. If the disk is full, it makes a little room and runs it once more.
func (d *DB) WithRoom(ctx context.Context, operation func() error) error {
	err := operation()
	if d.Postgres() || !diskFull(err) {
		return err
	}
	d.makeRoom(ctx)
	return operation()
}

func (d *DB) makeRoom(ctx context.Context) {
	d.dropBallast(ballastBytes)
	_ = d.emptyLog(ctx) // the next write tells whether there is room
}

// InSteps repeats a step, each time in a transaction of its own, until it reports that it is done.
// A step changes at most limit rows. That keeps other writers waiting only briefly, and on a full disk the log small.
func (d *DB) InSteps(ctx context.Context, step func(tx *sql.Tx, limit int) (done bool, err error)) error {
	for limit, justMadeRoom := maxStep, false; ; {
		var done bool
		err := d.RetryTx(ctx, func(tx *sql.Tx) (err error) {
			done, err = step(tx, limit)
			return err
		})
		if err == nil && done {
			return nil
		}
		if err != nil {
			if justMadeRoom {
				limit /= 4
			}
			if !diskFull(err) || limit == 0 {
				return err
			}
			d.makeRoom(ctx)
		}
		justMadeRoom = err != nil
	}
}

// Reclaim gives the space of deleted rows back to the file system, and with it what they held.
// PostgreSQL sees to that itself, in its own time.
func (d *DB) Reclaim(ctx context.Context) error {
	if d.Postgres() {
		return nil
	}
	if err := d.removeFreePages(ctx); err != nil {
		return err
	}
	if err := d.emptyLog(ctx); err != nil {
		return err
	}
	d.fillBallast()
	return nil
}

func (d *DB) removeFreePages(ctx context.Context) error {
	var incremental bool
	if err := d.writer.QueryRowContext(ctx, "SELECT auto_vacuum = 2 FROM pragma_auto_vacuum").Scan(&incremental); err != nil {
		return err
	}
	if !incremental {
		return d.rewrite(ctx)
	}
	d.rewriter.schedule(d)
	return d.InSteps(ctx, func(tx *sql.Tx, limit int) (done bool, err error) {
		if _, err := tx.ExecContext(ctx, fmt.Sprintf("PRAGMA incremental_vacuum(%d)", limit)); err != nil {
			return false, err
		}
		err = tx.QueryRowContext(ctx, "SELECT freelist_count = 0 FROM pragma_freelist_count").Scan(&done)
		return done, err
	})
}

// emptyLog moves SQLite's log into the database, and truncates it.
func (d *DB) emptyLog(ctx context.Context) error {
	var blocked bool
	err := d.writer.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&blocked, new(int), new(int))
	if blocked {
		return errors.New("another process is in the middle of using " + d.file)
	}
	return err
}
