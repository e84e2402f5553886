//go:build full

package journal_test

import (
	"slices"
	"testing"

	"github.com/skein/skein/internal/dbtest"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func TestPostgres(t *testing.T) {
	server := dbtest.StartPostgres(t)
	conform(t, server.NewStore)

	t.Run("a commit waits out a restart", func(t *testing.T) {
		store := open(t, dbtest.Open(t, t.TempDir(), server.URL))
		w, _ := begin(t, store, &runnerv1.Run{Id: "wf_1"})
		server.Stop()
		w.Message(1, &agentv1.Message{Text: "kept"})
		committed := make(chan error)
		go func() { committed <- w.Commit(t.Context()) }()
		server.Start()
		if check(t, <-committed); !slices.Equal(texts(t, store, 1), []string{"kept"}) {
			t.Errorf("transcript = %q", texts(t, store, 1))
		}
	})
}
