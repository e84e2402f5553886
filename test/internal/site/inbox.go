package site

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Notice is one request that an Inbox got.
type Notice struct {
	Type, Text string
	Data       struct {
		RunID, Trigger, Owner, URL string
		Failures                   int
	}
	Header  http.Header `json:"-"`
	Body    []byte      `json:"-"`
	Refused bool        `json:"-"`
}

// Inbox is a receiver of notices.
type Inbox struct {
	URL string
	// Down makes it answer 503.
	Down atomic.Bool

	t       testing.TB
	mu      sync.Mutex
	notices []Notice
}

// NewInbox starts one that stops with the test.
func NewInbox(t testing.TB) *Inbox {
	in := &Inbox{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := Notice{Header: r.Header, Refused: in.Down.Load()}
		n.Body, _ = io.ReadAll(r.Body) // a sender that is killed leaves half a body, which is refused below
		if json.Unmarshal(n.Body, &n) != nil || n.Refused {
			n.Refused = true
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.notices = append(in.notices, n)
	}))
	t.Cleanup(server.Close)
	in.URL = server.URL
	return in
}

// All gives the notices so far, in order of arrival.
func (in *Inbox) All() []Notice {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.notices)
}

// Await waits for an accepted notice of a type. An empty run id stands for any.
func (in *Inbox) Await(kind, runID string) (found Notice) {
	in.t.Helper()
	Eventually(in.t, "the notice "+kind+" "+runID, func() bool {
		for _, found = range in.All() {
			if !found.Refused && found.Type == kind && (runID == "" || found.Data.RunID == runID) {
				return true
			}
		}
		return false
	})
	return found
}

// Eventually polls for something that nothing announces.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
