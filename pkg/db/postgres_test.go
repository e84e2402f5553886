//go:build full

package db_test

import (
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/pkg/db"
)

func TestPostgres(t *testing.T) {
	server := dbtest.StartPostgres(t)
	connect := func(t *testing.T) *db.DB { return dbtest.Open(t, t.TempDir(), server.URL) }

	t.Run("processes that start together migrate once", func(t *testing.T) {
		files := fstest.MapFS{"1_first.sql": {Data: []byte("-- +goose Up\nCREATE TABLE once (n INTEGER);\nINSERT INTO once VALUES (1);\n")}}
		var starting sync.WaitGroup
		for _, d := range []*db.DB{connect(t), connect(t), connect(t), connect(t)} {
			starting.Go(func() {
				if err := d.Migrate(t.Context(), "test", files); err != nil {
					t.Error(err)
				}
			})
		}
		starting.Wait()
		var rows int
		if err := connect(t).QueryRowContext(t.Context(), "SELECT COUNT(*) FROM once").Scan(&rows); rows != 1 {
			t.Errorf("the table has %d rows, %v", rows, err)
		}
	})

	t.Run("news reaches the others, after a restart too", func(t *testing.T) {
		sender, listener := connect(t).Channel("news"), connect(t).Channel("news")
		heard := make(chan string, 1000)
		go listener.Listen(t.Context(), func(news []byte) { heard <- string(news) })
		go sender.Listen(t.Context(), func(news []byte) { t.Errorf("the sender heard its own %q", news) })
		// Nothing says when a listener has connected, so the news is repeated.
		deliver := func(news string) {
			for again := time.Tick(50 * time.Millisecond); ; {
				select {
				case <-again:
					sender.Send("key", []byte(news))
				case got := <-heard:
					if got == news {
						return
					}
				}
			}
		}
		deliver("before \x00\xff")
		server.Stop()
		server.Start()
		deliver("after")
	})
}
