package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"

	"modernc.org/sqlite"
)

// sqliteOptions are for every connection.
//   - synchronous=NORMAL keeps a commit safe from a killed process without waiting for the disk; Sync waits.
//   - The page cache is small because work appends, and a reader's is void after each commit.
//   - secure_delete=FAST blanks a deleted row in its page, at no cost in writes. Reclaim removes the freed pages.
//   - journal_size_limit shrinks the log again after a large commit.
const sqliteOptions = "?_txlock=immediate&_pragma=synchronous(NORMAL)&_pragma=cache_size(-256)" +
	"&_pragma=secure_delete(FAST)&_pragma=journal_size_limit(8388608)"

func (d *DB) openSQLite(ctx context.Context) (err error) {
	dsn := (&url.URL{Scheme: "file", Path: d.file}).String() + sqliteOptions
	if d.writer, err = sql.Open("sqlite", fmt.Sprintf("%s&_pragma=busy_timeout(%d)", dsn, lockPatience.Milliseconds())); err != nil {
		return err
	}
	// Writers queue here in order, instead of sleeping in SQLite's busy handler.
	d.writer.SetMaxOpenConns(1)
	// A reader is kept waiting only while another process recovers the log.
	if d.DB, err = sql.Open("sqlite", dsn+"&_pragma=busy_timeout(30000)"); err != nil {
		return err
	}
	d.SetMaxOpenConns(4)

	d.fillBallast()
	err = d.withRoomToOpen(func() error { return d.whileLocked(ctx, func() error { return d.setUp(ctx) }) })
	if err != nil {
		return errors.Join(err, d.Close())
	}
	return nil
}

// setUp makes the database if there is none. For one that exists it takes no lock, which a suspended process could hold.
func (d *DB) setUp(ctx context.Context) error {
	if info, err := os.Stat(d.file); err == nil && info.Size() > 0 {
		var mode string
		if err := d.writer.QueryRowContext(ctx, "PRAGMA journal_mode").Scan(&mode); err != nil || mode == "wal" {
			return err
		}
	}
	// Changing the journal mode does not wait for other processes, hence the lock.
	return d.exclusively(ctx, func() error {
		// SQLite gives the log the database's mode, and transcripts are private.
		if _, err := os.Stat(d.file); errors.Is(err, os.ErrNotExist) {
			if err := os.WriteFile(d.file, nil, 0o600); err != nil {
				return err
			}
		}
		_, err := d.writer.ExecContext(ctx, "PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL")
		return err
	})
}

// sqliteCode gives an error's extended result code, whose low byte is the primary one; 0 if it is not SQLite's.
func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code()
	}
	return 0
}

// CheckIntegrity reads the whole of a SQLite file, and fails if its pages or indexes are damaged.
func (d *DB) CheckIntegrity(ctx context.Context) error {
	if d.Postgres() {
		return nil
	}
	var verdict string
	if err := d.QueryRowContext(ctx, "PRAGMA integrity_check(1)").Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return errors.New("the database is damaged: " + verdict)
	}
	return nil
}
