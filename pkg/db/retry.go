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
)

const (
	// outage is how long PostgreSQL may be away, as for a restart or a failover.
	outage     = 2 * time.Minute
	retryPause = 200 * time.Millisecond
)

// Retry runs an operation again while it fails because PostgreSQL is away. A
// commit whose answer was lost is run again too, so that must do no harm.
func (d *DB) Retry(ctx context.Context, operation func() error) error {
	if !d.Postgres() {
		return operation()
	}
	var err error
	deadline := time.Now().Add(outage)
	if stopped := poll(ctx, func() bool {
		err = operation()
		return err == nil || !disconnected(err) || time.Now().After(deadline)
	}); stopped != nil {
		return errors.Join(err, stopped)
	}
	return err
}

// poll calls try, with pauses, until it reports that it is done. It fails if ctx ends first.
func poll(ctx context.Context, try func() (done bool)) error {
	for !try() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPause):
		}
	}
	return nil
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
	closed := errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, driver.ErrBadConn)
	cutShort := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	return network || connecting || closed || cutShort || pgconn.SafeToRetry(err)
}
