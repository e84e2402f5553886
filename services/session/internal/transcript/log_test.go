package transcript

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/db"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openLog(t testing.TB, broken func(error)) (*store.Store, *Log) {
	database := must(db.Open(t.Context(), t.TempDir(), ""))
	s := must(store.Open(t.Context(), database, ""))
	must(0, s.Create(t.Context(), store.Record{ID: "s"}))
	log := NewLog(must(s.Acquire(t.Context(), "s")), "s", 0, func() {}, broken)
	t.Cleanup(func() {
		_ = log.Commit()
		s.Close()
		_ = database.Close()
	})
	return s, log
}

func say(kind, text string) store.Batch {
	return store.Batch{Events: []*sessionv1.Event{{Type: "session_update", Data: &sessionv1.EventData{
		Update: &sessionv1.Update{SessionUpdate: kind, Content: &sessionv1.ContentBlock{Text: text}},
	}}}}
}

func TestEveryReaderGetsEveryByteOnceWheneverItReads(t *testing.T) {
	s, log := openLog(t, func(err error) { t.Error(err) })
	type reader struct {
		cursor uint32
		text   strings.Builder
	}
	read := func(r *reader, limit int) (more bool) {
		page := must(After(t.Context(), s, log.Head(r.cursor), Query{ID: "s", Cursor: r.cursor, Limit: limit}))
		for _, event := range page.Events {
			r.text.WriteString(event.Data.Update.Content.Text)
		}
		if stored := must(s.Get(t.Context(), "s")).LastEvent; page.Next > stored+MaxUnstored {
			t.Fatalf("a reader is at %d, and a new owner would go on from %d", page.Next, stored+MaxUnstored)
		}
		r.cursor = page.Next
		return page.More
	}

	random := rand.New(rand.NewPCG(1, 2))
	kinds := []string{"agent_message_chunk", "agent_message_chunk", "agent_message_chunk", "agent_thought_chunk", "user_message_chunk"}
	var written strings.Builder
	readers := make([]reader, 4)
	for step := range 1500 {
		switch n := random.IntN(20); {
		case n == 0:
			must(0, log.Commit())
		case n < 7:
			read(&readers[random.IntN(len(readers))], 1+random.IntN(20))
		default:
			text := strings.Repeat(string(rune('α'+step%20)), 1+random.IntN(5))
			if step%300 == 0 {
				text = strings.Repeat(text, MaxUnstored)
			}
			written.WriteString(text)
			log.Add(say(kinds[random.IntN(len(kinds))], text))
		}
	}
	must(0, log.Commit())
	for i := range readers {
		for read(&readers[i], 100) {
		}
		if readers[i].text.String() != written.String() {
			t.Errorf("reader %d got %d bytes, which differ from the %d written", i, readers[i].text.Len(), written.Len())
		}
	}
}

func TestAnOwnerThatWasReplacedStoresAndShowsNothing(t *testing.T) {
	broken := make(chan error, 1)
	s, log := openLog(t, func(err error) { broken <- err })
	must(s.Acquire(t.Context(), "s"))
	log.Add(say("user_message_chunk", "late"))
	if err := <-broken; !errors.Is(err, fault.InUse) || log.Commit() == nil {
		t.Errorf("the log broke with %v", err)
	}
	if last := must(s.Get(t.Context(), "s")).LastEvent + log.Head(0).Last(); last != 0 {
		t.Errorf("the event %d got out", last)
	}
}

func BenchmarkStreamedDelta(b *testing.B) {
	_, log := openLog(b, func(err error) { b.Error(err) })
	for b.Loop() {
		log.Add(say("agent_message_chunk", "word "))
	}
}
