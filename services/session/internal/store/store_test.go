package store_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/pkg/db"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/store"
)

func TestSQLite(t *testing.T) { conform(t, dbtest.SQLite) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, database *db.DB) *store.Store { return openReplica(t, database, "") }

func openReplica(t *testing.T, database *db.DB, address string) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), database, address)
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

// begin creates the session "s" and takes it.
func begin(t *testing.T, s *store.Store) *store.Lease {
	t.Helper()
	check(t, s.Create(t.Context(), store.Record{ID: "s", Workspace: "/w"}))
	lease, err := s.Acquire(t.Context(), "s")
	check(t, err)
	return lease
}

func say(texts ...string) (b store.Batch) {
	for _, text := range texts {
		b.Messages = append(b.Messages, &agentv1.Message{Text: text})
	}
	return b
}

func wantTexts(t *testing.T, s *store.Store, id string, want ...string) {
	t.Helper()
	messages, err := s.Messages(t.Context(), id)
	check(t, err)
	if !slices.EqualFunc(messages, want, func(m *agentv1.Message, text string) bool { return m.Text == text }) {
		t.Errorf("the messages of %s are %v; want %q", id, messages, want)
	}
}

// conform checks the promises that the store makes on every database. Each connect stands for another process.
func conform(t *testing.T, newDatabase dbtest.NewStore) {
	for name, test := range map[string]func(t *testing.T, connect func() *db.DB){
		"a batch comes back as it was":          roundTrip,
		"a batch is stored whole or not at all": allOrNothing,
		"events come in pages from either end":  eventPages,
		"a list pages through ties":             listPages,
		"one process at a time writes":          oneWriter,
		"one of many takes a free session":      oneTaker,
		"erasing takes the subagents too":       erasing,
		"a damaged row is named":                damage,
		"a damaged state is never used":         damagedState,
	} {
		t.Run(name, func(t *testing.T) { test(t, newDatabase(t)) })
	}
}

func roundTrip(t *testing.T, connect func() *db.DB) {
	ctx, lease, reader := t.Context(), begin(t, open(t, connect())), open(t, connect())
	const odd = "nul \x00, quote ', ü"
	batch := say("one", odd)
	batch.State = &store.State{Name: odd, Shared: true}
	batch.Agents, batch.Artifacts = []*sessionv1.Task{{Id: "z", Status: "running"}, {Id: "a"}}, []*sessionv1.Artifact{{Id: "report"}}
	check(t, lease.Commit(ctx, "s", batch))
	check(t, lease.Commit(ctx, "s", store.Batch{Agents: []*sessionv1.Task{{Id: "z", Status: "completed"}}}))

	wantTexts(t, reader, "s", "one", odd)
	if shared, found, err := reader.Shared(ctx, "/w", nil); !found || shared.Name != odd {
		t.Errorf("the shared session is %+v, %v", shared, err)
	}
	if agents, err := reader.Agents(ctx, "s"); len(agents) != 2 || agents[0].Status != "completed" {
		t.Errorf("the agents are %v, %v; want the first replaced in its place", agents, err)
	}
	if artifacts, err := reader.Artifacts(ctx, "s"); len(artifacts) != 1 {
		t.Errorf("the artifacts are %v, %v", artifacts, err)
	}
	if _, err := reader.Get(ctx, odd); !errors.Is(err, fault.SessionNotFound) {
		t.Errorf("an unknown id gives %v", err)
	}

	batch = say("summary")
	batch.Rewrite = true
	check(t, lease.Commit(ctx, "s", batch))
	wantTexts(t, reader, "s", "summary")
}

func allOrNothing(t *testing.T, connect func() *db.DB) {
	s := open(t, connect())
	lease := begin(t, s)
	if lease.Commit(t.Context(), "s", say("lost", "not UTF-8: \xff")) == nil {
		t.Error("a message that cannot be encoded was taken")
	}
	check(t, lease.Commit(t.Context(), "s", say("kept")))
	wantTexts(t, s, "s", "kept")
}

func eventPages(t *testing.T, connect func() *db.DB) {
	s := open(t, connect())
	check(t, begin(t, s).Commit(t.Context(), "s", store.Batch{Events: []*sessionv1.Event{{Id: 1}, {Id: 5, Type: "plan_approved"}, {Id: 9}, {Id: math.MaxUint32}}}))
	type page struct {
		ids  []uint32
		more bool
	}
	for r, want := range map[store.Range]page{
		{Through: math.MaxUint32, Limit: 2}:                 {[]uint32{1, 5}, true},
		{After: 5, Through: math.MaxUint32, Limit: 2}:       {[]uint32{9, math.MaxUint32}, false},
		{Through: 9, Limit: 2, Latest: true}:                {[]uint32{5, 9}, true},
		{Through: math.MaxUint32, Limit: 2, PlanOnly: true}: {[]uint32{5}, false},
	} {
		events, more, err := s.Events(t.Context(), "s", r)
		check(t, err)
		var ids []uint32
		for _, event := range events {
			ids = append(ids, event.Id)
		}
		if !slices.Equal(ids, want.ids) || more != want.more {
			t.Errorf("%+v gives %v, %v; want %+v", r, ids, more, want)
		}
	}
}

func listPages(t *testing.T, connect func() *db.DB) {
	s, now := open(t, connect()), store.State{Created: time.Now()}
	for _, r := range []store.Record{
		{ID: "a", Workspace: "/w", State: now}, {ID: "b", Workspace: "/w", State: now}, {ID: "c", Workspace: "/w", State: now},
		{ID: "old", Workspace: "/w", State: store.State{Created: now.Created.Add(-time.Hour)}},
		{ID: "elsewhere", Workspace: "/other", State: now}, {ID: "subagent", ParentID: "a", Workspace: "/w", State: now},
	} {
		check(t, s.Create(t.Context(), r))
	}
	for workspace, want := range map[string][]string{"/w": {"c", "b", "a", "old"}, "": {"elsewhere", "c", "b", "a", "old"}} {
		var ids []string
		for cursor, more := "", true; more; more = cursor != "" {
			page, next, err := s.List(t.Context(), store.Filter{Workspace: workspace}, cursor, 2)
			check(t, err)
			for _, r := range page {
				ids = append(ids, r.ID)
			}
			cursor = next
		}
		if !slices.Equal(ids, want) {
			t.Errorf("workspace %q lists %q; want %q", workspace, ids, want)
		}
	}
}

func oneWriter(t *testing.T, connect func() *db.DB) {
	ctx, first, second := t.Context(), openReplica(t, connect(), "first:1"), openReplica(t, connect(), "second:1")
	old := begin(t, first)
	check(t, first.Create(ctx, store.Record{ID: "subagent", ParentID: "s"}))
	if _, err := second.Acquire(ctx, "s"); !errors.Is(err, fault.InUse) {
		t.Fatalf("taking a live owner's session gives %v", err)
	}
	if address, err := second.Replica(ctx, "subagent"); address != first.Address {
		t.Errorf("the subagent's session is at %q, %v", address, err)
	}

	first.Close()
	// PostgreSQL drops the lock a moment after the connection.
	lease, err := second.Acquire(ctx, "s")
	for errors.Is(err, fault.InUse) {
		lease, err = second.Acquire(ctx, "s")
	}
	check(t, err)
	if err := old.Commit(ctx, "s", say("late")); !errors.Is(err, fault.InUse) {
		t.Errorf("the old owner's commit gives %v", err)
	}
	check(t, lease.Commit(ctx, "s", say("new")))
	wantTexts(t, first, "s", "new")

	lease.Release()
	_, err = first.Acquire(ctx, "s")
	check(t, err)
}

func oneTaker(t *testing.T, connect func() *db.DB) {
	check(t, open(t, connect()).Create(t.Context(), store.Record{ID: "s"}))
	var taking sync.WaitGroup
	var taken atomic.Int32
	for _, s := range []*store.Store{open(t, connect()), open(t, connect()), open(t, connect())} {
		taking.Go(func() {
			if _, err := s.Acquire(t.Context(), "s"); err == nil {
				taken.Add(1)
			} else if !errors.Is(err, fault.InUse) {
				t.Error(err)
			}
		})
	}
	if taking.Wait(); taken.Load() != 1 {
		t.Errorf("%d processes took the session", taken.Load())
	}
}

func erasing(t *testing.T, connect func() *db.DB) {
	ctx, s := t.Context(), open(t, connect())
	lease := begin(t, s)
	check(t, s.Create(ctx, store.Record{ID: "subagent", ParentID: "s"}))
	check(t, lease.Commit(ctx, "subagent", say("secret")))
	check(t, lease.Erase(ctx))
	wantTexts(t, s, "subagent")
	if _, err := s.Get(ctx, "subagent"); !errors.Is(err, fault.SessionNotFound) {
		t.Errorf("the subagent's transcript gives %v", err)
	}
}

func damage(t *testing.T, connect func() *db.DB) {
	ctx, database := t.Context(), connect()
	s := open(t, database)
	check(t, begin(t, s).Commit(ctx, "s", store.Batch{Messages: []*agentv1.Message{{Text: "1000"}}}))
	update := func(set string, args ...any) {
		check(t, database.Tx(ctx, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "UPDATE session_messages SET "+set, args...)
			return err
		}))
	}
	flipped, err := proto.Marshal(&agentv1.Message{Text: "9000"})
	check(t, err)
	update("body = $1", flipped)
	if _, err := s.Messages(ctx, "s"); err == nil || !strings.Contains(err.Error(), "session s is damaged") {
		t.Errorf("reading it gave %v", err)
	}
	if found, err := s.Check(ctx); err != nil || len(found) != 1 {
		t.Errorf("a check gave %v, %v", found, err)
	}

	update("checksum = NULL")
	if messages, err := s.Messages(ctx, "s"); err != nil || len(messages) != 1 {
		t.Errorf("a row from before there were checksums gave %v, %v", messages, err)
	}
}

func damagedState(t *testing.T, connect func() *db.DB) {
	ctx, database := t.Context(), connect()
	s := open(t, database)
	record := store.Record{ID: "s", Workspace: "/w", State: store.State{Shared: true, Allow: []string{"Bash(ls)"}}}
	owner := &accessv1.Person{Name: "a:b", Role: accessv1.Role_ROLE_MEMBER}
	record.SetOwner(owner)
	check(t, s.Create(ctx, record))
	record.Allow = []string{"Bash(lr)"}
	flipped, err := json.Marshal(record.State)
	check(t, err)
	_, err = database.ExecContext(ctx, "UPDATE sessions SET state = $1", flipped)
	check(t, err)

	got, err := s.Get(ctx, "s")
	if err != nil || got.Damage == nil || len(got.Allow) > 0 || !proto.Equal(got.Owner(), owner) {
		t.Errorf("got %+v, %v; want the damage, the owner and nothing else", got, err)
	}
	if _, found, err := s.Shared(ctx, "/w", owner); found || err != nil {
		t.Errorf("as the shared session: found = %v, %v", found, err)
	}
	if found, err := s.Check(ctx); err != nil || len(found) != 1 {
		t.Errorf("a check gave %v, %v", found, err)
	}
}
