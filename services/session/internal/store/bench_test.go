package store_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/services/session/internal/store"
)

// BenchmarkSearch looks for a word that no session has, and so reads them all.
func BenchmarkSearch(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			database, err := db.Open(b.Context(), b.TempDir(), "")
			if err != nil {
				b.Fatal(err)
			}
			defer database.Close()
			stored, err := store.Open(b.Context(), database, "")
			for i := 0; err == nil && i < count; i++ {
				state := store.State{Name: fmt.Sprint("session ", i), Created: time.Now()}
				err = stored.Create(b.Context(), store.Record{ID: fmt.Sprint(i), Workspace: "/w", State: state})
			}
			for err == nil && b.Loop() {
				_, _, err = stored.Search(b.Context(), store.Filter{Workspace: "/w", Query: "absent"}, "", 50)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
