package journal_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/pkg/ownership"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// BenchmarkTurn commits what one turn of an agent adds, and reports how much the store grows by it.
func BenchmarkTurn(b *testing.B) {
	var source strings.Builder
	for line := range 700 {
		fmt.Fprintf(&source, "%6d\tif err := step%d(ctx, %x); err != nil {\n", line, line%37, line*line*7919)
	}
	for name, toolResult := range map[string]func(turn int) string{
		"small":          func(turn int) string { return fmt.Sprint("done with step ", turn) },
		"same 34 KB":     func(int) string { return source.String() },
		"distinct 34 KB": func(turn int) string { return fmt.Sprint(turn, source.String()) },
	} {
		b.Run(name, func(b *testing.B) {
			home := b.TempDir()
			database := dbtest.Open(b, home, "")
			store := must(journal.Open(b.Context(), database, ownership.Options{}))
			defer store.Close()
			w := store.Begin(journal.Attempt{Lease: must(store.Leases.New(b.Context(), "wf_1")), Number: 1})
			w.Status(&runnerv1.Run{Id: "wf_1"})
			for turn := 0; b.Loop(); turn++ {
				w.Message(1, &agentv1.Message{Role: agentv1.Role_ROLE_TOOL, Text: toolResult(turn)})
				record := &journalv1.Record{Id: 1, Key: make([]byte, 32), Turns: int32(turn)}
				w.History(&journalv1.Entry{Kind: &journalv1.Entry_Record{Record: record}})
				for range 3 {
					w.Call(&runnerv1.Call{Id: 1, Label: "review", Prompt: strings.Repeat("Review this file. ", 7), Turns: int32(turn)})
				}
				must(0, w.Commit(b.Context()))
			}
			must(0, database.Close())
			b.ReportMetric(float64(must(os.Stat(filepath.Join(home, "skein.db"))).Size())/float64(b.N), "stored-B/op")
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
