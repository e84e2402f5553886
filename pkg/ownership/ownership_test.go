package ownership_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rpc"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, database *db.DB, options ownership.Options) *ownership.Leases {
	t.Helper()
	check(t, database.Migrate(t.Context(), "test", fstest.MapFS{"1_leases.sql": {Data: []byte(`-- +goose Up
		CREATE TABLE leases (id TEXT PRIMARY KEY, token TEXT, owner TEXT, address TEXT, writes BIGINT);`)}}))
	leases, err := ownership.Open(t.Context(), database, ownership.Table{Name: "leases", Key: "id"}, options)
	check(t, err)
	t.Cleanup(leases.Close)
	return leases
}

func nothing(*sql.Tx) error { return nil }

func TestALeaseEndsWithItsProcess(t *testing.T) {
	ctx, connect := t.Context(), dbtest.SQLite(t)
	first, second := open(t, connect(), ownership.Options{}), open(t, connect(), ownership.Options{})
	old, err := first.Acquire(ctx, "x")
	check(t, err)
	check(t, old.Write(ctx, nothing))
	if _, err := second.Acquire(ctx, "x"); !errors.Is(err, ownership.ErrTaken) {
		t.Fatalf("taking a living owner's lease gives %v", err)
	}

	first.Close()
	lease, err := second.Acquire(ctx, "x")
	check(t, err)
	err = old.Write(ctx, func(*sql.Tx) error { t.Error("the old owner got past the fence"); return nil })
	if old.Release(); !errors.Is(err, ownership.ErrTaken) {
		t.Errorf("the old owner's write gives %v", err)
	}
	wrote := false
	check(t, lease.WriteAndRelease(ctx, func(*sql.Tx) error { wrote = true; return nil }))
	if holder, err := first.Holder(ctx, "x"); !wrote || holder.Token != "" || err != nil {
		t.Errorf("wrote = %v, and the holder is %+v, %v", wrote, holder, err)
	}
}

// lockOfNoProcess holds the lock of an owner whose id is above every system's limit.
func lockOfNoProcess(t *testing.T) (leases *ownership.Leases, holder ownership.Holder, unlock func()) {
	t.Helper()
	database := dbtest.SQLite(t)()
	holder = ownership.Holder{Token: "token", Owner: "99999999-owner"}
	unlock, err := database.Lock(t.Context(), holder.Owner)
	check(t, err)
	return open(t, database, ownership.Options{}), holder, unlock
}

func TestAnOwnerIsDeadThoughItsChildHasItsLockForAMoment(t *testing.T) {
	leases, holder, unlock := lockOfNoProcess(t)
	synctest.Test(t, func(t *testing.T) {
		time.AfterFunc(50*time.Millisecond, unlock)
		if alive, err := leases.Elsewhere(t.Context(), holder); alive || err != nil {
			t.Errorf("alive = %t, %v", alive, err)
		}
	})
}

func TestAnOwnerInAnotherContainerIsAliveAndWaitedForOnce(t *testing.T) {
	leases, holder, unlock := lockOfNoProcess(t)
	defer unlock()
	synctest.Test(t, func(t *testing.T) {
		for _, wantWait := range []bool{true, false} {
			began := time.Now()
			alive, err := leases.Elsewhere(t.Context(), holder)
			if waited := time.Since(began) > 0; !alive || err != nil || waited != wantWait {
				t.Errorf("alive = %t, %v, after %s", alive, err, time.Since(began))
			}
		}
	})
}

func TestAReservedIDCannotBeBegun(t *testing.T) {
	leases := open(t, dbtest.SQLite(t)(), ownership.Options{})
	late, err := leases.New(t.Context(), "x")
	check(t, err)
	_, err = leases.Reserve(t.Context(), "x")
	check(t, err)
	if err := late.Write(t.Context(), nothing); !errors.Is(err, ownership.ErrTaken) {
		t.Errorf("the first write gives %v", err)
	}
}

func TestACallGoesToTheOwnerForAsLongAsItLives(t *testing.T) {
	ctx, connect := t.Context(), dbtest.SQLite(t)
	answering := func(status healthv1.HealthCheckResponse_ServingStatus) *health.Server {
		server := health.NewServer()
		server.SetServingStatus("x", status)
		return server
	}
	const fromOwner, fromOther = healthv1.HealthCheckResponse_SERVING, healthv1.HealthCheckResponse_NOT_SERVING
	owner := open(t, connect(), ownership.Options{Home: t.TempDir(), Serve: func() *grpc.Server {
		server := grpc.NewServer()
		healthv1.RegisterHealthServer(server, answering(fromOwner))
		return server
	}})
	_, err := owner.Acquire(ctx, "x")
	check(t, err)

	other := open(t, connect(), ownership.Options{})
	router := &ownership.Router{Patience: time.Minute, Locate: func(ctx context.Context, _ string, request any) (ownership.Route, error) {
		holder, err := other.Holder(ctx, request.(*healthv1.HealthCheckRequest).GetService())
		if elsewhere, _ := other.Elsewhere(ctx, holder); elsewhere {
			return ownership.Route{Address: holder.Address}, nil
		}
		return ownership.Route{}, err
	}}
	server := grpc.NewServer()
	server.RegisterService(router.Wrap(healthv1.Health_ServiceDesc), answering(fromOther))
	listener, conn, err := rpc.Pipe()
	check(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = conn.Close(); server.Stop() })

	for _, want := range []healthv1.HealthCheckResponse_ServingStatus{fromOwner, fromOther} {
		if got, err := healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{Service: "x"}); got.GetStatus() != want {
			t.Errorf("the answer is %v, %v; want %v", got, err, want)
		}
		owner.Close()
	}
}
