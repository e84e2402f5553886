package db

import (
	"context"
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
	dialect := goose.DialectSQLite3
	options := []goose.ProviderOption{goose.WithTableName(service + "_migrations")}
	if d.Postgres() {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		dialect, options = goose.DialectPostgres, append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(dialect, d.writer, migrations, options...)
	if err != nil {
		return fmt.Errorf("read the %s migrations: %w", service, err)
	}
	return d.exclusively(ctx, func() error {
		if _, err := provider.Up(ctx); err != nil {
			return fmt.Errorf("migrate the %s tables: %w", service, err)
		}
		stored, known, err := provider.GetVersions(ctx)
		if err == nil && stored > known {
			err = fmt.Errorf("the %s tables are at version %d, and this Skein knows %d: upgrade Skein", service, stored, known)
		}
		return err
	})
}

// exclusively keeps other processes from setting up the same SQLite file.
func (d *DB) exclusively(ctx context.Context, setUp func() error) error {
	if d.Postgres() {
		return setUp()
	}
	setUpLock := flock.New(d.file + ".lock")
	if _, err := setUpLock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("lock the store: %w", err)
	}
	defer setUpLock.Close()
	return setUp()
}
