package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/pkg/db"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// noise is text that compresses to no less than half.
func noise(seed byte, size int) string {
	random := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(random)
	return fmt.Sprintf("%x", random)
}

func number(t *testing.T, database *db.DB, query string) (n int) {
	t.Helper()
	check(t, database.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}

func sharesLargeFields(t *testing.T, connect func() *db.DB) {
	ctx, database := t.Context(), connect()
	store, shared, own := open(t, database), noise(1, 600_000), noise(2, 5000)
	messages := []*agentv1.Message{
		{Text: "small"},
		{Text: shared, Reasoning: "small", ToolCalls: []*agentv1.ToolCall{{Id: "a"}, {Id: "b", ArgumentsJson: shared}}},
	}
	entries := []*journalv1.Entry{
		{Kind: &journalv1.Entry_RepeatedKey{RepeatedKey: []byte(shared)}},
		{Kind: &journalv1.Entry_Record{Record: &journalv1.Record{Id: 1, ValueJson: shared}}},
	}
	first, firstLease := begin(t, store, &runnerv1.Run{Id: "wf_1"})
	second, secondLease := begin(t, store, &runnerv1.Run{Id: "wf_2"})
	first.Result(own)
	for _, w := range []*journal.Writer{first, second} {
		for i := range 2 {
			w.Message(1, messages[i])
			w.History(entries[i])
		}
		check(t, w.Commit(ctx))
	}
	const storedBytes = `SELECT (SELECT COALESCE(SUM(LENGTH(body)), 0) FROM run_content)
		+ (SELECT COALESCE(SUM(LENGTH(entries)), 0) FROM run_journal)`
	if size := number(t, database, storedBytes); size > len(shared)*6/10 {
		t.Errorf("%d bytes are stored for one text of %d", size, len(shared))
	}

	check(t, store.Remover.Delete(ctx, firstLease))
	check(t, store.Remover.Purge(ctx))
	if texts := number(t, database, "SELECT COUNT(DISTINCT digest) FROM run_content"); texts != 1 {
		t.Errorf("%d texts are left; want the shared one", texts)
	}
	gotMessages, err := store.Transcripts.Get(ctx, "wf_2", 1)
	check(t, err)
	var gotEntries []*journalv1.Entry
	check(t, store.History.Each(ctx, "wf_2", func(e *journalv1.Entry) { gotEntries = append(gotEntries, e) }))
	if !cmp.Equal(gotMessages, messages, protocmp.Transform()) || !cmp.Equal(gotEntries, entries, protocmp.Transform()) {
		t.Error("the entries did not come back as they were")
	}

	check(t, store.Remover.Delete(ctx, secondLease))
	check(t, store.Remover.Purge(ctx))
	if size := number(t, database, storedBytes); size != 0 {
		t.Errorf("%d bytes are left", size)
	}
}

func noticesDamage(t *testing.T, connect func() *db.DB) {
	ctx, database := t.Context(), connect()
	store, large := open(t, database), noise(1, 5000)
	w, _ := begin(t, store, &runnerv1.Run{Id: "wf_1"})
	w.Message(1, &agentv1.Message{Text: "1000"})
	w.Message(2, &agentv1.Message{Text: large})
	check(t, w.Commit(ctx))
	transcript := func(record int64) func() error {
		return func() error { _, err := store.Transcripts.Get(ctx, "wf_1", record); return err }
	}

	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		table, column, where string
		read                 func() error
	}{
		{"run_journal", "entries", "stream = 1", transcript(1)},
		{"runs", "summary", "TRUE", func() error { stored, _ := store.Runs.Get(ctx, "wf_1"); return stored.Damage }},
		{"run_content", "body", "TRUE", transcript(2)},
	} {
		var sound []byte
		check(t, database.QueryRowContext(ctx, "SELECT "+c.column+" FROM "+c.table+" WHERE "+c.where).Scan(&sound))
		set := func(value []byte) {
			_, err := database.ExecContext(ctx, "UPDATE "+c.table+" SET "+c.column+" = $1 WHERE "+c.where, value)
			check(t, err)
		}
		for range 20 {
			flipped := bytes.Clone(sound)
			flipped[random.IntN(len(flipped))] ^= 1 << random.IntN(8)
			set(flipped)
			damage, err := store.Checker.CheckAll(ctx)
			if check(t, err); len(damage) != 1 || !strings.Contains(damage[0].Error(), "wf_1") {
				t.Fatalf("with %s damaged, the check finds %v", c.table, damage)
			}
			if err := c.read(); !errors.Is(err, journal.ErrDamaged) {
				t.Fatalf("with %s damaged, reading gives %v", c.table, err)
			}
		}
		if c.table != "run_content" {
			set(sound)
		}
	}

	// A run that meets the same text does not inherit the damage, and mends it.
	other, _ := begin(t, store, &runnerv1.Run{Id: "wf_2"})
	other.Result(large)
	check(t, other.Commit(ctx))
	if damage, err := store.Checker.CheckAll(ctx); len(damage) > 0 || err != nil || !slices.Equal(texts(t, store, 2), []string{large}) {
		t.Errorf("the check still finds %v, %v", damage, err)
	}
}

// The run is never ended, as after a kill.
func noticesLoss(t *testing.T, connect func() *db.DB) {
	ctx, database := t.Context(), connect()
	store := open(t, database)
	for lost := range int64(3) {
		id := fmt.Sprint("wf_", lost)
		w, _ := begin(t, store, &runnerv1.Run{Id: id})
		for record := range int64(3) {
			w.Message(record+1, &agentv1.Message{Text: "text"})
			check(t, w.Commit(ctx))
		}
		check(t, store.Checker.CheckComplete(ctx, id))
		_, err := database.ExecContext(ctx, "DELETE FROM run_journal WHERE run_id = $1 AND stream = $2", id, lost+1)
		check(t, err)
		if err := store.Checker.CheckComplete(ctx, id); !errors.Is(err, journal.ErrDamaged) {
			t.Errorf("without row %d, the check gives %v", lost+1, err)
		}
	}
}

// The runs' rows share pages, which SQLite rearranges as some of them go.
func TestRemovedRunsLeaveNeitherTextNorSpace(t *testing.T) {
	const runs = 24
	ctx, home, random := t.Context(), t.TempDir(), rand.New(rand.NewPCG(3, 4))
	store := open(t, dbtest.Open(t, home, ""))
	var writers []*journal.Writer
	for i := range runs {
		w, _ := begin(t, store, &runnerv1.Run{Id: fmt.Sprint("wf_", i)})
		writers = append(writers, w)
	}
	for step := range 3000 {
		i := random.IntN(runs)
		writers[i].Message(1, &agentv1.Message{Text: strings.Repeat(fmt.Sprintf("<private %d>", i), 1+random.IntN(60))})
		if step%100 == 0 {
			writers[i].Result(noise(byte(step/100), 200_000))
		}
		check(t, writers[i].Commit(ctx))
	}

	store.Close()

	removed, marker := map[string]bool{}, regexp.MustCompile(`<private \d+>`)
	var files []byte
	for _, i := range random.Perm(runs) {
		database := dbtest.Open(t, home, "")
		store := open(t, database)
		lease, err := store.Leases.Acquire(ctx, fmt.Sprint("wf_", i))
		check(t, err)
		check(t, errors.Join(store.Remover.Delete(ctx, lease), store.Remover.Purge(ctx), database.Close()))
		removed[fmt.Sprintf("<private %d>", i)] = true
		files = nil
		for _, name := range []string{"skein.db", "skein.db-wal"} {
			data, err := os.ReadFile(filepath.Join(home, name))
			check(t, err)
			files = append(files, data...)
		}
		for _, found := range marker.FindAll(files, -1) {
			if removed[string(found)] {
				t.Fatalf("%s is still in the files, with %d runs removed", found, len(removed))
			}
		}
	}
	if len(files) > 200<<10 {
		t.Errorf("the empty store takes %d bytes", len(files))
	}
}
