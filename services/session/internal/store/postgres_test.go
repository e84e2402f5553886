//go:build full

package store_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/db/dbtest"
	"github.com/skein/skein/services/session/internal/fault"
)

func TestPostgres(t *testing.T) {
	server, databases := dbtest.StartPostgres(t), 0
	newDatabase := func() string {
		databases++
		return server.NewDatabase(fmt.Sprint("store", databases))
	}
	conform(t, func(t *testing.T) func() *db.DB {
		url := newDatabase()
		return func() *db.DB { return dbtest.Open(t, t.TempDir(), url) }
	})

	t.Run("a commit whose answer is lost is made once", func(t *testing.T) {
		url, loseAnswer := dbtest.Lossy(t, newDatabase())
		s := open(t, dbtest.Open(t, t.TempDir(), url))
		lease := begin(t, s)
		lost := loseAnswer()
		check(t, lease.Commit(t.Context(), "s", say("once")))
		<-lost
		check(t, lease.Commit(t.Context(), "s", say("next")))
		wantTexts(t, s, "s", "once", "next")
	})

	t.Run("an owner waits out a restart, and keeps its session", func(t *testing.T) {
		url := newDatabase()
		owner, other := open(t, dbtest.Open(t, t.TempDir(), url)), open(t, dbtest.Open(t, t.TempDir(), url))
		lease := begin(t, owner)
		server.Stop()
		committed, taken := make(chan error), make(chan error)
		go func() { committed <- lease.Commit(t.Context(), "s", say("kept")) }()
		go func() { _, err := other.Acquire(t.Context(), "s"); taken <- err }()
		server.Start()
		if err := <-taken; !errors.Is(err, fault.InUse) {
			t.Errorf("taking the session gives %v", err)
		}
		check(t, <-committed)
		wantTexts(t, other, "s", "kept")
	})
}
