package journal_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/ownership"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

func TestSQLite(t *testing.T) { conform(t, dbtest.SQLite) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, database *db.DB) *journal.Store {
	t.Helper()
	store, err := journal.Open(t.Context(), database, ownership.Options{})
	check(t, err)
	t.Cleanup(store.Close)
	return store
}

func newLease(t *testing.T, store *journal.Store, id string) *ownership.Lease {
	t.Helper()
	lease, err := store.Leases.New(t.Context(), id)
	check(t, err)
	return lease
}

func begin(t *testing.T, store *journal.Store, run *runnerv1.Run) (*journal.Writer, *ownership.Lease) {
	t.Helper()
	run.Attempt, run.Status = 1, runnerv1.RunStatus_RUN_STATUS_RUNNING
	lease := newLease(t, store, run.GetId())
	w := store.Begin(journal.Attempt{Lease: lease, Number: 1, Recover: true})
	w.Status(run)
	check(t, w.Commit(t.Context()))
	return w, lease
}

func texts(t *testing.T, store *journal.Store, record int64) (all []string) {
	t.Helper()
	messages, err := store.Transcripts.Get(t.Context(), "wf_1", record)
	check(t, err)
	for _, message := range messages {
		all = append(all, message.GetText())
	}
	return all
}

// conform checks the promises that every database makes to the runner. newStore gives a way to connect to an empty one.
func conform(t *testing.T, newStore dbtest.NewStore) {
	for name, test := range map[string]func(*testing.T, func() *db.DB){
		"several processes migrate at once":         migratesConcurrently,
		"concurrent agents keep their own order":    keepsOrder,
		"a process that lost a run cannot write":    fencesOldOwners,
		"lists are paged and filtered":              pagesLists,
		"a run is recoverable until it ends":        tracksRecovery,
		"a process is present until it leaves":      showsPresence,
		"large fields come back, and are kept once": sharesLargeFields,
		"any flipped bit is noticed":                noticesDamage,
		"any lost row is noticed":                   noticesLoss,
		"stored replies are found":                  findsReplies,
		"a later release's tables are not touched":  refusesNewerTables,
	} {
		t.Run(name, func(t *testing.T) { test(t, newStore(t)) })
	}
}

func migratesConcurrently(t *testing.T, connect func() *db.DB) {
	var starting sync.WaitGroup
	for range 4 {
		database := connect()
		starting.Go(func() {
			if _, err := journal.Open(t.Context(), database, ownership.Options{}); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
}

func keepsOrder(t *testing.T, connect func() *db.DB) {
	w, _ := begin(t, open(t, connect()), &runnerv1.Run{Id: "wf_1"})
	want := []string{"a NUL \x00 and é", strings.Repeat("long ", 50_000), "last"}
	var agents sync.WaitGroup
	for record := range int64(20) {
		agents.Go(func() {
			for turn, text := range want {
				w.Message(record+1, &agentv1.Message{Text: text})
				w.Call(&runnerv1.Call{Id: uint32(record + 1), Turns: int32(turn + 1)})
				if err := w.Commit(t.Context()); err != nil {
					t.Error(err)
				}
			}
		})
	}
	agents.Wait()

	reader := open(t, connect())
	for record := range int64(20) {
		call, err := reader.Events.Call(t.Context(), &runnerv1.Run{Id: "wf_1", Attempt: 1}, uint32(record+1))
		if check(t, err); call.GetTurns() != 3 || !slices.Equal(texts(t, reader, record+1), want) {
			t.Errorf("record %d is out of order, with the call %v", record+1, call)
		}
	}
}

func fencesOldOwners(t *testing.T, connect func() *db.DB) {
	old, lease := begin(t, open(t, connect()), &runnerv1.Run{Id: "wf_1"})
	store := open(t, connect())
	check(t, newLease(t, store, "wf_1").Take(t.Context(), lease.Holder))
	if err := newLease(t, open(t, connect()), "wf_1").Take(t.Context(), lease.Holder); !errors.Is(err, ownership.ErrTaken) {
		t.Errorf("the second taker got %v", err)
	}
	old.Message(1, &agentv1.Message{Text: "too late"})
	if err := old.End(&runnerv1.Run{Id: "wf_1", Status: runnerv1.RunStatus_RUN_STATUS_FAILED}); !errors.Is(err, ownership.ErrTaken) {
		t.Errorf("the old owner got %v", err)
	}
	stored, err := store.Runs.Get(t.Context(), "wf_1")
	if check(t, err); stored.Lease.Owner != store.Leases.Owner() || !stored.Run.IsLive() || len(texts(t, store, 1)) > 0 {
		t.Errorf("the old owner wrote: %v", stored)
	}
}

func pagesLists(t *testing.T, connect func() *db.DB) {
	store := open(t, connect())
	for i := range 9 {
		created := timestamppb.New(time.Unix(int64(i/4), 0)) // ties must not be lost between pages
		begin(t, store, &runnerv1.Run{
			Id: fmt.Sprint("wf_", i), Workspace: fmt.Sprint("/w", i%2), Name: fmt.Sprint("n", i%3),
			CreateTime: created, Origin: &runnerv1.Origin{SessionId: fmt.Sprint("s", i%4)},
		})
	}
	for want, filter := range map[string]journal.Filter{
		"876543210": {}, "86420": {Workspace: "/w0"}, "51": {SessionID: "s1"},
		"60": {Workspace: "/w0", Name: "n0"}, "3210": {Before: time.Unix(1, 0)},
	} {
		got := ""
		for token, more := "", true; more; more = token != "" {
			page, next, err := store.Runs.List(t.Context(), filter, 2, token)
			check(t, err)
			for _, stored := range page {
				got += strings.TrimPrefix(stored.Run.GetId(), "wf_")
			}
			token = next
		}
		if got != want {
			t.Errorf("%+v lists %s; want %s", filter, got, want)
		}
	}
}

func tracksRecovery(t *testing.T, connect func() *db.DB) {
	store, run := open(t, connect()), &runnerv1.Run{Id: "wf_1"}
	w, _ := begin(t, store, run)
	count := func(found []journal.Stored, err error) int { check(t, err); return len(found) }
	if count(store.Runs.Recoverable(t.Context())) != 1 || count(store.Runs.Active(t.Context(), time.Now().Add(time.Hour))) != 1 {
		t.Error("a live run is not listed")
	}
	w.Definition(&journalv1.Definition{Source: "return 1"})
	w.Result("1")
	run.Status = runnerv1.RunStatus_RUN_STATUS_COMPLETED
	check(t, w.End(run))
	if count(store.Runs.Recoverable(t.Context())) != 0 || count(store.Runs.Active(t.Context(), time.Now().Add(time.Hour))) != 0 {
		t.Error("an ended run is listed")
	}
	if result, err := store.Results.Latest(t.Context(), run); err != nil || result != "1" {
		t.Errorf("result = %q, %v", result, err)
	}

	lease := newLease(t, store, "wf_1")
	check(t, lease.Take(t.Context(), ownership.Holder{}))
	check(t, store.Remover.Delete(t.Context(), lease))
	check(t, store.Remover.Purge(t.Context()))
	if _, err := store.Definitions.Latest(t.Context(), "wf_1"); !errors.Is(err, journal.ErrRunNotFound) {
		t.Errorf("a deleted run's definition gives %v", err)
	}
}

func showsPresence(t *testing.T, connect func() *db.DB) {
	leave, err := connect().Lock(t.Context(), "one")
	check(t, err)
	other := connect()
	present := func(name string) bool {
		found, err := other.Locked(t.Context(), name)
		check(t, err)
		return found
	}
	if !present("one") || present("two") {
		t.Error("the wrong process is present")
	}
	// PostgreSQL frees a lock a moment after its connection closes.
	for leave(); present("one"); {
		time.Sleep(time.Millisecond)
	}
}

func refusesNewerTables(t *testing.T, connect func() *db.DB) {
	database := connect()
	open(t, database)
	_, err := database.ExecContext(t.Context(), "INSERT INTO runner_migrations (version_id, is_applied) VALUES (9999, TRUE)")
	check(t, err)
	if _, err := journal.Open(t.Context(), database, ownership.Options{}); err == nil || !strings.Contains(err.Error(), "upgrade Skein") {
		t.Errorf("error = %v", err)
	}
}
