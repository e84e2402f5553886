package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	// openingWait is how long the headers are held back, so that a stream that fails at once can have an error status.
	openingWait = 200 * time.Millisecond
	heartbeat   = 15 * time.Second
	// patience is how long a reader may take nothing. It can come back with its last id.
	patience = 30 * time.Second
	// writeBytes splits a large batch, so that a reader on a slow link is not taken for one that has stopped.
	writeBytes = 64 << 10
)

// frame is one server-sent event. Its data is one line, and an id of 0 is left out.
type frame struct {
	id   int64
	name string
	data []byte
}

// closing gives the frames that close a stream. The error is nil if the stream is simply over.
type closing func(err error) []frame

type batch struct {
	frames []frame
	err    error
}

// sendEvents writes what next gives until it fails, with io.EOF at the end. It
// takes a batch only when the reader has taken the last, and so buffers nothing:
// a slow reader leaves the events with the service, which keeps only its cursor.
// next must return once ctx is done, which the caller sees to.
func sendEvents(ctx context.Context, w http.ResponseWriter, next func() ([]frame, error), last closing) {
	batches, done := make(chan batch), make(chan struct{})
	defer close(done)
	go func() {
		for {
			frames, err := next()
			select {
			case batches <- batch{frames, err}:
			case <-done:
				return
			}
			if err != nil {
				return
			}
		}
	}()

	out := eventWriter{w: w}
	quiet := time.NewTimer(openingWait)
	defer quiet.Stop()
	for {
		var b batch
		select {
		case b = <-batches:
		case <-quiet.C:
		}
		if b.err != nil && ctx.Err() != nil {
			b.err = context.Cause(ctx)
		}
		switch {
		case errors.Is(b.err, io.EOF):
			b.frames = last(nil)
		case b.err != nil && !out.open:
			WriteError(w, b.err)
			return
		case b.err != nil:
			b.frames = last(b.err)
		}
		if out.write(b.frames) != nil || b.err != nil {
			return
		}
		quiet.Reset(heartbeat)
	}
}

type eventWriter struct {
	w    http.ResponseWriter
	open bool
}

// write sends frames, or a heartbeat if there are none.
func (e *eventWriter) write(frames []frame) error {
	if !e.open {
		e.open = true
		e.w.Header().Set("Content-Type", "text/event-stream")
		e.w.Header().Set("X-Accel-Buffering", "no") // nginx would hold events back
	}
	var text bytes.Buffer
	if len(frames) == 0 {
		text.WriteString(": heartbeat\n\n")
	}
	for _, f := range frames {
		if f.id != 0 {
			fmt.Fprintf(&text, "id: %d\n", f.id)
		}
		if f.name != "" {
			fmt.Fprintf(&text, "event: %s\n", f.name)
		}
		fmt.Fprintf(&text, "data: %s\n\n", f.data)
	}
	control := http.NewResponseController(e.w)
	for text.Len() > 0 {
		if err := control.SetWriteDeadline(time.Now().Add(patience)); err != nil {
			return err
		}
		if _, err := e.w.Write(text.Next(writeBytes)); err != nil {
			return err
		}
	}
	// On HTTP/2 a deadline that is left set ends even an idle stream.
	return errors.Join(control.Flush(), control.SetWriteDeadline(time.Time{}))
}
