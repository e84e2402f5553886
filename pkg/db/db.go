// Package db opens the store that services keep their tables in: SQLite on one
// machine, PostgreSQL on several. Statements use $1 placeholders, which both take.
package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/zap"

	"github.com/skein/skein/pkg/secret"
)

// DB reads through the embedded pool and writes through Tx.
type DB struct {
	*sql.DB
	writer *sql.DB
	// file is the SQLite database; empty for PostgreSQL.
	file       string
	log        *zap.Logger
	rewriter   rewriter
	syncer     syncer
	contention contention
}

// Option changes how a store is opened.
type Option func(*DB)

// WithLog is where to tell the user that the store waits for another process.
func WithLog(log *zap.Logger) Option { return func(d *DB) { d.log = log } }

// Open connects to PostgreSQL if databaseURL is set, else to the SQLite file in home.
func Open(ctx context.Context, home, databaseURL string, options ...Option) (*DB, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, fmt.Errorf("create the state folder: %w", err)
	}
	if databaseURL != "" {
		return openPostgres(databaseURL)
	}
	d := &DB{file: filepath.Join(home, "skein.db"), log: zap.NewNop()}
	for _, option := range options {
		option(d)
	}
	if err := d.openSQLite(ctx); err != nil {
		return nil, fmt.Errorf("open %s: %w", d.file, err)
	}
	return d, nil
}

// sessionSettings are set after connecting, because PgBouncer refuses them as start-up parameters.
// With the first, a process that freezes inside a transaction cannot keep others from taking over its rows.
// With the rest, the locks of a machine that vanishes end after 15 seconds, not the system's two hours.
const sessionSettings = `SET idle_in_transaction_session_timeout = '5s';
	SET tcp_keepalives_idle = 6; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3`

func openPostgres(databaseURL string) (*DB, error) {
	config, err := pgx.ParseConfig(databaseURL)
	if err != nil {
		return nil, errors.New("open PostgreSQL: " + secret.Redact(err.Error())) // pgx may quote part of the password
	}
	pool := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}))
	pool.SetMaxOpenConns(16)
	pool.SetMaxIdleConns(16)
	return &DB{DB: pool, writer: pool}, nil
}

// Postgres reports whether other machines may share the store.
func (d *DB) Postgres() bool { return d.file == "" }

// Tx commits what write does, unless it fails. On SQLite, write must not start another Tx.
func (d *DB) Tx(ctx context.Context, write func(*sql.Tx) error) error {
	var tx *sql.Tx
	err := d.whileLocked(ctx, func() (err error) {
		tx, err = d.writer.BeginTx(ctx, nil)
		return err
	})
	if err != nil {
		return err
	}
	if err := write(tx); err != nil {
		_ = tx.Rollback() // the first error is the cause
		return err
	}
	return tx.Commit()
}

// PrepareWrite compiles a statement for use with Tx.StmtContext.
func (d *DB) PrepareWrite(ctx context.Context, query string) (*sql.Stmt, error) {
	return d.writer.PrepareContext(ctx, query)
}

// Close closes every connection.
func (d *DB) Close() error {
	d.rewriter.flush(d)
	d.syncer.stop()
	return errors.Join(d.DB.Close(), d.writer.Close())
}
