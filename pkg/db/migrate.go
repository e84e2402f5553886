package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// Migrate brings a service's tables up to date from the goose files at the
// root of migrations. One set of files serves both databases. Several
// processes may call it at once.
func (d *DB) Migrate(ctx context.Context, service string, migrations fs.FS) error {
	table := service + "_migrations"
	provider, err := d.migrator(table, migrations)
	if err != nil {
		return fmt.Errorf("read the %s migrations: %w", service, err)
	}
	sources := provider.ListSources()
	known := sources[len(sources)-1].Version

	// Usually there is nothing to do, and then no lock is taken. The query fails if there is no table yet.
	var stored sql.NullInt64
	readVersion := func() error { return d.writer.QueryRowContext(ctx, "SELECT MAX(version_id) FROM "+table).Scan(&stored) }
	if readVersion() != nil || stored.Int64 < known {
		up := func() error {
			_, err := provider.Up(ctx)
			return err
		}
		err := d.exclusively(ctx, func() error { return d.withRoomToOpen(func() error { return d.whileLocked(ctx, up) }) })
		if err == nil {
			err = readVersion()
		}
		if err != nil {
			return fmt.Errorf("migrate the %s tables: %w", service, err)
		}
	}
	if stored.Int64 > known {
		return fmt.Errorf("the %s tables are at version %d, and this Skein knows %d: upgrade Skein", service, stored.Int64, known)
	}
	return nil
}

func (d *DB) migrator(table string, migrations fs.FS) (*goose.Provider, error) {
	if !d.Postgres() {
		return goose.NewProvider(goose.DialectSQLite3, d.writer, migrations, goose.WithTableName(table))
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, d.writer, migrations, goose.WithTableName(table), goose.WithSessionLocker(locker))
}

// exclusively keeps other processes from setting up the same SQLite file.
func (d *DB) exclusively(ctx context.Context, setUp func() error) error {
	if d.Postgres() {
		return setUp()
	}
	setUpLock := flock.New(d.file + ".lock")
	notice := time.AfterFunc(lockPatience, func() { d.log.Warn("waiting for another process to finish setting up " + d.file) })
	_, err := setUpLock.TryLockContext(ctx, 5*time.Millisecond)
	if notice.Stop(); err != nil {
		return fmt.Errorf("lock the store: %w", err)
	}
	return errors.Join(setUp(), setUpLock.Close())
}
