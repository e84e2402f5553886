package journal_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/ownership"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

func findsReplies(t *testing.T, connect func() *db.DB) {
	store := open(t, connect())
	old, oldLease := begin(t, store, &runnerv1.Run{Id: "wf_old"})
	recent, _ := begin(t, store, &runnerv1.Run{Id: "wf_recent"})
	index := func(w *journal.Writer, record int64, keys ...string) {
		var replies []journal.Reply
		for _, key := range keys {
			replies = append(replies, journal.Reply{Key: []byte(key), Record: record})
		}
		w.IndexReplies(replies)
		check(t, w.Commit(t.Context()))
	}
	offers := func(what, exceptRun string, want ...int64) {
		t.Helper()
		var got []int64
		for _, key := range []string{"a1", "a2", "b\xff"} {
			found, err := store.Replies.Find(t.Context(), []byte(key), exceptRun)
			check(t, err)
			if got = append(got, 0); found != nil {
				got[len(got)-1] = found.Record
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: the records offered are %v, want %v", what, got, want)
		}
	}
	index(old, 1, "a1", "a2")
	index(old, 2, slices.Repeat([]string{"b\xff"}, 100)...)
	index(recent, 3, "a1")
	offers("the newest wins", "", 3, 1, 2)
	offers("a run is not offered its own", "wf_recent", 1, 1, 2)
	if similar, err := store.Replies.FindSimilar(t.Context(), []byte("b"), ""); err != nil || similar == nil || similar.Record != 2 {
		t.Errorf("similar = %v, %v; want record 2", similar, err)
	}

	recent.WithdrawReplies(3)
	check(t, recent.Commit(t.Context()))
	offers("after a failure", "", 1, 1, 2)
	recent.ReplaceReplies([]byte("a1"))
	index(recent, 4, "a1")
	offers("after a fresh answer", "", 4, 0, 2)
	check(t, store.Remover.Delete(t.Context(), oldLease))
	offers("after a delete", "", 4, 0, 0)
	check(t, store.Remover.Purge(t.Context()))
	offers("after a purge", "", 4, 0, 0)
}

func BenchmarkFindReply(b *testing.B) {
	key := func(n int) []byte {
		digest := sha256.Sum256(fmt.Append(nil, n))
		return digest[:28]
	}
	for _, stored := range []int{1_000, 1_000_000} {
		b.Run(fmt.Sprint(stored), func(b *testing.B) {
			must := func(err error) {
				if err != nil {
					b.Fatal(err)
				}
			}
			database, err := db.Open(b.Context(), b.TempDir(), "")
			must(err)
			defer database.Close()
			store, err := journal.Open(b.Context(), database, ownership.Options{})
			must(err)
			defer store.Close()
			lease, err := store.Leases.New(b.Context(), "wf_1")
			must(err)
			replies := make([]journal.Reply, stored)
			for n := range replies {
				replies[n] = journal.Reply{Key: key(n), Record: int64(n)}
			}
			// In the index's own order, filling it takes seconds and not minutes.
			slices.SortFunc(replies, func(x, y journal.Reply) int { return slices.Compare(x.Key, y.Key) })
			w := store.Begin(journal.Attempt{Lease: lease, Number: 1})
			for some := range slices.Chunk(replies, 50_000) {
				w.IndexReplies(some)
				must(w.Commit(b.Context()))
			}
			must(database.Reclaim(b.Context())) // a store at rest has no long write-ahead log to search
			before := cpuTime()
			for n := 0; b.Loop(); n++ {
				if found, err := store.Replies.Find(b.Context(), key(n%stored), "wf_2"); err != nil || found == nil {
					b.Fatal(found, err)
				}
			}
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

func cpuTime() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return usage.Utime.Nano() + usage.Stime.Nano()
}
