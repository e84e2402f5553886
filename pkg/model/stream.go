package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// maxReplyBytes stops a model that repeats itself for ever.
const maxReplyBytes = 64 << 20

// decoder feeds a protocol's events, or one whole response, into a draft.
type decoder interface {
	// event reports whether it was the last. An error that the endpoint sent is a *fault.
	event(data []byte) (last bool, err error)
	// finish records what the provider needs sent back.
	finish()
}

// readReply reads a stream of server-sent events, or the plain JSON of a server that does not stream.
func readReply(response io.Reader, decoder decoder, reply *draft) error {
	events := eventReader{decoder: decoder}
	lines := bufio.NewScanner(response)
	lines.Buffer(make([]byte, 1<<10), maxReplyBytes)
	for !events.ended && lines.Scan() {
		if err := events.line(lines.Bytes()); err != nil {
			// A broken connection leaves half a line, and is the better explanation.
			return errors.Join(lines.Err(), err)
		}
		if reply.size+len(events.data)+len(events.plain) > maxReplyBytes {
			return errTooLong()
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return errTooLong()
	} else if err != nil && !events.ended {
		return err
	}
	if err := events.close(); err != nil {
		return err
	}
	switch {
	case reply.ending == declined:
		return &fault{kind: rejected, message: "the model or a content filter declined to answer. " + reply.text.String()}
	case reply.ending == unfinished && (!events.ended || reply.size == 0):
		return errors.New("the response ended early")
	}
	decoder.finish()
	return nil
}

func errTooLong() error {
	return &fault{kind: rejected, message: fmt.Sprintf("the response is over %d MiB", maxReplyBytes>>20)}
}

type eventReader struct {
	decoder decoder
	// data is the event so far.
	data    []byte
	isError bool
	// plain is the body, for as long as it does not look like events.
	plain    []byte
	streamed bool
	ended    bool
}

func (e *eventReader) line(line []byte) error {
	line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "":
		if len(line) == 0 {
			return e.dispatch()
		}
	case "error":
		return classify(0, nil, value)
	case "event":
		err := e.dispatch()
		e.isError = string(bytes.TrimSpace(value)) == "error"
		return err
	case "data":
		// Some servers leave out the blank line between events.
		if len(e.data) > 0 && bytes.IndexByte(e.data, '\n') == len(e.data)-1 && json.Valid(e.data) {
			if err := e.dispatch(); err != nil {
				return err
			}
		}
		e.data, e.streamed = append(append(e.data, value...), '\n'), true
	case "id", "retry":
	default:
		if !e.streamed {
			e.plain = append(append(e.plain, line...), '\n')
		}
	}
	return nil
}

func (e *eventReader) dispatch() (err error) {
	data := bytes.TrimSpace(e.data)
	e.data = e.data[:0]
	switch {
	case len(data) == 0 || e.ended:
	case e.isError:
		err = classify(0, nil, data)
	default:
		e.ended, err = e.decoder.event(data)
	}
	return err
}

func (e *eventReader) close() error {
	plain := bytes.TrimSpace(e.plain)
	switch {
	case e.streamed || len(plain) == 0:
		return e.dispatch()
	case plain[0] == '<':
		return &fault{kind: badAddress, message: "it sent a web page"}
	case plain[0] != '{':
		return classify(0, nil, plain)
	}
	e.data = plain
	err := e.dispatch()
	e.ended = true
	return err
}

// present reports whether an optional member has a value.
func present(member json.RawMessage) bool { return len(member) > 0 && string(member) != "null" }
