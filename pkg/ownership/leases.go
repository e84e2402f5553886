// Package ownership lets one process at a time write to a run or a session, and brings the others' calls to it.
//
// The owner has a lease: a row that every one of its commits checks. It also holds a lock in the
// store for as long as it lives, which is its presence. A lease whose owner is not present may be taken.
package ownership

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"sync"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/db"
)

// ErrTaken says that another process has the lease: it was quicker, or it took over.
var ErrTaken = errors.New("another process has taken over")

// Table names a service's table of leases, which its own migration makes with
// the columns token, owner, address and writes, and the primary key Key.
type Table struct{ Name, Key string }

// Options say how other processes reach this one. With neither field, they cannot.
type Options struct {
	// Advertise is this process's address on the network.
	Advertise string
	// Serve, if there is no such address, makes the server to offer on a Unix socket under Home.
	Serve func() *grpc.Server
	Home  string
}

// Holder is a lease as it is stored. Its Token is empty if nobody has the lease.
type Holder struct {
	// ID is the run's or the session's.
	ID    string
	Token string
	// Owner names the process, beginning with its id, and Address is where that answers; empty if it does not.
	Owner, Address string
}

// Route leads to the holder.
func (h Holder) Route() Route { return Route{Address: h.Address, owner: h.Owner} }

// Leases is one service's table of leases, as this process uses it.
type Leases struct {
	db      *db.DB
	table   Table
	options Options
	owner   string
	fence   *sql.Stmt
	// foreign has the owners that live on though no process here has their id, so that each is waited for only once.
	foreign sync.Map

	mu sync.Mutex
	// presence is set up for the first lease, so a process that only reads pays nothing for it.
	presence *presence
}

// Open expects the table to exist.
func Open(ctx context.Context, database *db.DB, table Table, options Options) (*Leases, error) {
	// The fence is an update, so that PostgreSQL makes a takeover wait for the commit in flight.
	fence, err := database.PrepareWrite(ctx, table.sql("UPDATE %s SET writes = $3 WHERE %s = $1 AND token = $2 AND writes < $3"))
	if err != nil {
		return nil, fmt.Errorf("prepare %s: %w", table.Name, err)
	}
	owner := fmt.Sprintf("%d-%s", os.Getpid(), rand.Text()[:12])
	return &Leases{db: database, table: table, options: options, owner: owner, fence: fence}, nil
}

// sql fills in a statement's table and key.
func (t Table) sql(statement string) string { return fmt.Sprintf(statement, t.Name, t.Key) }

// Owner is this process's name in the leases that it takes.
func (l *Leases) Owner() string { return l.owner }

// Holder reads who has the lease on an id.
func (l *Leases) Holder(ctx context.Context, id string) (Holder, error) {
	h := Holder{ID: id}
	scan := func(rows *sql.Rows) error { return rows.Scan(&h.Token, &h.Owner, &h.Address) }
	err := l.db.Each(ctx, scan, l.table.sql("SELECT token, owner, address FROM %s WHERE %s = $1"), id)
	return h, err
}

// New returns a lease that is not stored yet. Take stores it; for an id that no other process knows, so does its first Write.
func (l *Leases) New(ctx context.Context, id string) (*Lease, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.presence == nil {
		var err error
		if l.presence, err = newPresence(ctx, l.db, l.owner, l.options); err != nil {
			return nil, err
		}
	}
	return &Lease{leases: l, Holder: Holder{ID: id, Token: rand.Text(), Owner: l.owner, Address: l.presence.address}}, nil
}

// Acquire takes the lease on an id, or fails with ErrTaken if a living process other than this one has it.
func (l *Leases) Acquire(ctx context.Context, id string) (*Lease, error) {
	previous, err := l.Holder(ctx, id)
	if err != nil {
		return nil, err
	}
	if elsewhere, err := l.Elsewhere(ctx, previous); err != nil {
		return nil, err
	} else if elsewhere {
		return nil, ErrTaken
	}
	lease, err := l.New(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := lease.Take(ctx, previous); err != nil {
		return nil, err
	}
	return lease, nil
}

// Reserve stores a lease that belongs to no process, so that the first Write of a New lease on this id fails.
func (l *Leases) Reserve(ctx context.Context, id string) (*Lease, error) {
	lease := &Lease{leases: l, Holder: Holder{ID: id, Token: rand.Text()}}
	return lease, lease.Take(ctx, Holder{})
}

// Close ends this process's presence, and with it every lease that it still has.
func (l *Leases) Close() {
	l.mu.Lock()
	p := l.presence
	l.presence = nil
	l.mu.Unlock()
	if p != nil {
		p.end()
	}
}

func (l *Leases) present() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.presence != nil
}
