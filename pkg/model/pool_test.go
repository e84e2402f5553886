package model

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

func TestAnEndpointThatTakesTwoAtOnceLosesNoRequest(t *testing.T) {
	var busy atomic.Int32
	e := serve(t, func(w http.ResponseWriter, r *http.Request) {
		defer busy.Add(-1)
		if busy.Add(1) > 2 {
			complain(429, "too many")(w, r)
			return
		}
		time.Sleep(2 * time.Millisecond)
		sayOK()(w, r)
	})
	e.pool.Patience.Throttled = time.Minute
	var all sync.WaitGroup
	for range 60 {
		all.Go(func() {
			if _, err := e.ask(t, Request{}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	equal(t, "places still held", e.pool.Client(e.config).limiter.inFlight, 0)
}

func TestLimiterShrinksOnceForABurstAndRegrows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l limiter
		var admitted atomic.Int32
		launch := func(n int) int32 {
			for range n {
				go func() {
					if l.acquire(t.Context(), &Request{}) == nil {
						admitted.Add(1)
					}
				}()
			}
			synctest.Wait()
			return admitted.Swap(0)
		}
		equal(t, "at first", launch(16), 16)
		sent := time.Now()
		time.Sleep(time.Second)
		for range 16 {
			l.throttled(sent)
			l.release()
		}
		equal(t, "after a burst of 429s", launch(100), 8)

		round := func(n int) int32 {
			for range n {
				l.succeeded()
				l.release()
			}
			return launch(0)
		}
		equal(t, "a round later", round(8), 8)
		equal(t, "two rounds later", round(8), 9)
		time.Sleep(2 * calmAfter)
		equal(t, "once calm", round(9), 18)
	})
}

func TestConnectionsAndEncodingsAreReused(t *testing.T) {
	const agents = 40
	var connections, arrived atomic.Int32
	allIn := make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if arrived.Add(1) == agents {
			close(allIn)
		}
		<-allIn
		sayOK()(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	e := serve(t)
	e.config.BaseUrl = server.URL
	client := e.pool.Client(e.config)

	var all sync.WaitGroup
	for range agents {
		all.Go(func() {
			conversation, request := client.Begin(), &Request{System: "shared", Messages: []*agentv1.Message{user("hello")}}
			var first *byte
			for range 5 {
				turn, err := conversation.Ask(t.Context(), request)
				if err != nil {
					t.Error(err)
					return
				}
				if encoding := &conversation.messages[0].JSON[0][0]; first == nil {
					first = encoding
				} else if first != encoding {
					t.Error("the first message was encoded again")
				}
				request.Messages = append(request.Messages, turn.Message, user("more"))
			}
		})
	}
	all.Wait()
	equal(t, "preambles", len(client.preambles), 1)
	if n := connections.Load(); n > 2*agents {
		t.Errorf("%d connections for %d requests, %d at a time", n, 5*agents, agents)
	}
}
