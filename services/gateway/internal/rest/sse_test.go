package rest

import (
	"io"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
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
