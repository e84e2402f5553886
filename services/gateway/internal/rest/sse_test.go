package rest

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
)

// recorder is read by someone who takes everything at once, and notes the deadline of each write.
type recorder struct {
	*httptest.ResponseRecorder
	deadline  time.Time
	unbounded int
}

func (r *recorder) SetWriteDeadline(deadline time.Time) error {
	r.deadline = deadline
	return nil
}

func (r *recorder) Write(data []byte) (int, error) {
	if r.deadline.IsZero() && r.Code == 200 {
		r.unbounded++
	}
	return r.ResponseRecorder.Write(data)
}

func TestSendEvents(t *testing.T) {
	type step struct {
		after time.Duration
		batch
	}
	event, gone := batch{frames: []frame{{id: 7, data: []byte("{}")}}}, batch{err: status.Error(codes.NotFound, "gone")}
	for name, c := range map[string]struct {
		steps  []step
		status int
		body   string
	}{
		"silence brings heartbeats": {
			[]step{{0, event}, {2*heartbeat + time.Second, batch{err: io.EOF}}},
			200, "id: 7\ndata: {}\n\n: heartbeat\n\n: heartbeat\n\nevent: end\ndata: {}\n\n"},
		"a failure at once is a status": {
			[]step{{0, gone}}, 404, `{"error":"gone","code":"not_found"}`},
		"a quiet stream opens, and a later failure is an event": {
			[]step{{time.Second, gone}}, 200, ": heartbeat\n\nevent: error\ndata: {\"error\":\"gone\",\"code\":\"not_found\"}\n\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, steps := &recorder{ResponseRecorder: httptest.NewRecorder()}, c.steps
				sendEvents(t.Context(), w, func() ([]frame, error) {
					next := steps[0]
					steps = steps[1:]
					time.Sleep(next.after)
					return next.frames, next.err
				}, namedClosing)
				if w.Code != c.status || w.Body.String() != c.body {
					t.Errorf("got %d %q\nwant %d %q", w.Code, w.Body, c.status, c.body)
				}
				if w.unbounded > 0 || !w.deadline.IsZero() {
					t.Errorf("%d writes had no deadline, and %v was left set", w.unbounded, w.deadline)
				}
			})
		})
	}
}

func TestOnlyAReaderThatTakesNothingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, dropped := bufconn.Listen(1<<10), make(chan struct{})
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer close(dropped)
			sendEvents(r.Context(), w, func() ([]frame, error) { return []frame{{data: make([]byte, 100*writeBytes)}}, nil }, namedClosing)
		})}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		conn, err := listener.DialContext(context.Background())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: skein\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()

		// One event takes this reader many times the patience.
		for range 10 {
			time.Sleep(patience - time.Second)
			if _, err := io.CopyN(io.Discard, response.Body, 2*writeBytes); err != nil {
				t.Fatalf("a slow reader was dropped: %v", err)
			}
		}
		stalled := time.Now()
		<-dropped
		if waited := time.Since(stalled); waited != patience {
			t.Errorf("dropped after %v, want %v", waited, patience)
		}
	})
}
