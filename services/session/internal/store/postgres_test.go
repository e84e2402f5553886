//go:build full

package store_test

import (
	"errors"
	"testing"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/services/session/internal/fault"
)

func TestPostgres(t *testing.T) {
	server := dbtest.StartPostgres(t)
	conform(t, server.NewStore)

	t.Run("a commit whose answer is lost is made once", func(t *testing.T) {
		url, loseAnswer := dbtest.Lossy(t, server.NewDatabase("lossy"))
		s := open(t, dbtest.Open(t, t.TempDir(), url))
		lease := begin(t, s)
		lost := loseAnswer()
		check(t, lease.Commit(t.Context(), "s", say("once")))
		<-lost
		check(t, lease.Commit(t.Context(), "s", say("next")))
		wantTexts(t, s, "s", "once", "next")
	})

	t.Run("an owner waits out a restart, and keeps its session", func(t *testing.T) {
		url := server.NewDatabase("restart")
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
