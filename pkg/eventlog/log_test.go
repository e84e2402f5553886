package eventlog_test

import (
	"errors"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skein/skein/pkg/eventlog"
)

// slowStore takes a second for each commit.
type slowStore struct {
	mu      sync.Mutex
	batches [][]string
}

func (s *slowStore) store(batch *[]string) error {
	time.Sleep(time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches = append(s.batches, *batch)
	return nil
}

func (s *slowStore) want(t *testing.T, want ...[]string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !reflect.DeepEqual(s.batches, want) {
		t.Errorf("the commits are %q; want %q", s.batches, want)
	}
}

func add(log *eventlog.Log[[]string], entry string, within time.Duration) {
	log.Append(func(s *eventlog.State[[]string]) (time.Duration, error) {
		s.Last++
		s.Pending = append(s.Pending, entry)
		return within, nil
	})
}

func TestWritersWhoWaitShareTheNextCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s slowStore
		log := eventlog.New(eventlog.Options[[]string]{Cursor: 10, Store: s.store})
		var writers sync.WaitGroup
		for _, entry := range []string{"a", "b", "c"} {
			add(log, entry, eventlog.Never)
			writers.Go(func() {
				if err := log.Commit(t.Context()); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		writers.Wait()
		s.want(t, []string{"a"}, []string{"b", "c"})
		if cursor, _ := log.Stored(); cursor != 13 {
			t.Errorf("the stored cursor is %d; want 13", cursor)
		}
	})
}

func TestTheEarliestDeadlineBringsTheCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s slowStore
		log := eventlog.New(eventlog.Options[[]string]{Store: s.store})
		add(log, "never", eventlog.Never)
		time.Sleep(time.Hour)
		s.want(t)

		add(log, "late", time.Hour)
		add(log, "soon", time.Minute)
		add(log, "later", 2*time.Hour)
		_, committed := log.Stored()
		began := time.Now()
		if <-committed; time.Since(began) != time.Minute+time.Second {
			t.Errorf("the commit ended after %v", time.Since(began))
		}
		s.want(t, []string{"never", "late", "soon", "later"})
	})
}

func TestNothingIsStoredAfterAFailure(t *testing.T) {
	full, commits := errors.New("the disk is full"), 0
	log := eventlog.New(eventlog.Options[[]string]{Store: func(*[]string) error { commits++; return full }})
	add(log, "lost", eventlog.Now)
	<-log.Failed()
	add(log, "after the gap", eventlog.Never)
	if err := log.Commit(t.Context()); !errors.Is(err, full) || commits != 1 {
		t.Errorf("got %v after %d commits", err, commits)
	}
}

func TestASlowWatcherGetsTheLatestOfWhatItWants(t *testing.T) {
	var hub eventlog.Hub[int]
	box, stop := hub.SubscribeIf("topic", func(n int) bool { return n > 0 })
	hub.Publish("topic", "a", 1)
	hub.Publish("topic", "b", 2)
	hub.Publish("topic", "a", 3)
	hub.Publish("topic", "c", -1)
	hub.Publish("other", "d", 4)
	<-box.Ready
	if got := box.Take(); !slices.Equal(got, []int{3, 2}) {
		t.Errorf("the mailbox holds %v", got)
	}
	if stop(); hub.Watched("topic") {
		t.Error("the topic is still watched")
	}
}

func TestManyWritersShareCommitsAndAFewNeverWait(t *testing.T) {
	for _, c := range []struct{ writers, commits int }{{4, 40}, {64, 9}} {
		synctest.Test(t, func(t *testing.T) {
			commits := 0
			log := eventlog.New(eventlog.Options[int]{Store: func(*int) error { commits++; return nil }})
			for range c.writers {
				defer log.Join()()
			}
			var all sync.WaitGroup
			for range 40 {
				all.Go(func() {
					log.Append(func(*eventlog.State[int]) (time.Duration, error) { return eventlog.Never, nil })
					began := time.Now()
					if err := log.Commit(t.Context()); err != nil || time.Since(began) > 5*time.Millisecond {
						t.Errorf("a commit took %v: %v", time.Since(began), err)
					}
				})
				time.Sleep(990 * time.Microsecond)
			}
			if all.Wait(); commits != c.commits {
				t.Errorf("%d writers made %d commits, want %d", c.writers, commits, c.commits)
			}
		})
	}
}
