package db

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/skein/skein/pkg/sleep"
)

const (
	// outage is how long PostgreSQL may be away, as for a restart or a failover.
	outage     = 2 * time.Minute
	retryPause = 200 * time.Millisecond
)

// Retry runs an operation again while it fails because PostgreSQL is away. A
// commit whose answer was lost is run again too, so that must do no harm.
func (d *DB) Retry(ctx context.Context, operation func() error) error {
	for deadline := time.Now().Add(outage); ; {
		err := operation()
		if err == nil || !d.Postgres() || !disconnected(err) || time.Now().After(deadline) {
			return err
		}
		if !sleep.For(ctx, retryPause) {
			return errors.Join(err, ctx.Err())
		}
	}
}

// RetryTx is Tx under Retry, for a change that does no harm if it is made twice.
func (d *DB) RetryTx(ctx context.Context, change func(*sql.Tx) error) error {
	return d.Retry(ctx, func() error { return d.Tx(ctx, change) })
}

func disconnected(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connection exceptions, shutdown and start-up, and a transaction that was idle for too long.
		return strings.HasPrefix(refusal.Code, "08") || strings.HasPrefix(refusal.Code, "57P0") || refusal.Code == "25P03"
	}
	_, network := errors.AsType[net.Error](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return network || connecting || pgconn.SafeToRetry(err) ||
		errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
