package wire

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxReplyBytes stops a model that repeats itself for ever.
const MaxReplyBytes = 64 << 20

// Decoder feeds a protocol's events, or one whole response, into a draft.
type Decoder interface {
	// Event takes a JSON object, and reports whether it was the last. An error that the endpoint sent is a *Fault.
	Event(data []byte) (last bool, err error)
	// Finish completes a draft whose stream has ended well.
	Finish()
}

// ReadEvents reads a stream of server-sent events, or the plain JSON of a server that does not stream.
// Anything unreadable fails the whole reply: skipping it could turn "not safe" into "safe".
func ReadEvents(response io.Reader, decoder Decoder, reply *Draft) error {
	events := eventReader{decoder: decoder}
	lines := bufio.NewScanner(response)
	lines.Buffer(make([]byte, 1<<10), MaxReplyBytes)
	for !events.ended && lines.Scan() {
		if err := events.line(lines.Bytes()); err != nil {
			// A broken connection leaves half a line, and is the better explanation.
			if lines.Err() != nil {
				return lines.Err()
			}
			return err
		}
		if reply.Size+reply.held+len(events.data)+len(events.plain) > MaxReplyBytes {
			return TooLong()
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return TooLong()
	} else if err != nil && !events.ended {
		return err
	}
	if err := events.close(); err != nil {
		return err
	}
	if !events.streamed && reply.Size > 0 {
		reply.Ending = max(reply.Ending, Complete) // JSON that parses is whole
	}
	switch {
	case reply.Ending == Declined:
		return &Fault{Kind: Rejected, Message: "the model or a content filter declined to answer. " + reply.Text.String()}
	case reply.Ending == Unfinished && (!events.ended || reply.Size == 0):
		return ErrEndedEarly
	}
	decoder.Finish()
	return nil
}

// ErrEndedEarly is a stream that stops before its reply does.
var ErrEndedEarly = errors.New("the response ended early")

// TooLong is the fault of a reply that is over the cap.
func TooLong() error {
	return &Fault{Kind: Rejected, Message: fmt.Sprintf("the response is over %d MiB", MaxReplyBytes>>20)}
}

// Unreadable is the fault of a damaged stream. Its text may be the model's own, so it is not searched for a cause.
func Unreadable(data []byte) error {
	const shown = 200
	return &Fault{Kind: Unavailable, Message: "the stream holds something unreadable: " + string(data[:min(len(data), shown)])}
}

// IsKeepAlive knows the words that servers send to hold a connection open.
func IsKeepAlive(word string) bool {
	return slices.Contains([]string{"ping", "keepalive", "keep-alive", "keep_alive", "heartbeat"}, strings.ToLower(word))
}

type eventReader struct {
	decoder Decoder
	// name and data are the event so far.
	name string
	data []byte
	// plain is the body, for as long as it does not look like events.
	plain    []byte
	streamed bool
	ended    bool
}

func (e *eventReader) line(line []byte) error {
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch string(field) {
	case "":
		if len(line) == 0 {
			err := e.dispatch()
			e.name = ""
			return err
		}
	case "error":
		return Classify(0, nil, value)
	case "event":
		err := e.dispatch()
		e.name = string(bytes.TrimSpace(value))
		return err
	case "data":
		return e.addData(value)
	case "id", "retry":
	default:
		switch line = bytes.TrimSpace(line); {
		case len(line) == 0:
		case !e.streamed:
			e.plain = append(append(e.plain, line...), '\n')
		case IsObject(line):
			return Classify(0, nil, line)
		default:
			return Unreadable(line)
		}
	}
	return nil
}

func (e *eventReader) addData(value []byte) error {
	if len(e.plain) > 0 {
		return Unreadable(e.plain)
	}
	// Some servers leave out the blank line between events.
	oneLine := len(e.data) > 0 && bytes.IndexByte(e.data, '\n') == len(e.data)-1
	if oneLine && json.Valid(e.data) {
		if err := e.dispatch(); err != nil {
			return err
		}
		e.name = ""
	}
	e.data, e.streamed = append(append(e.data, value...), '\n'), true
	return nil
}

func (e *eventReader) dispatch() (err error) {
	data := bytes.TrimSpace(e.data)
	e.data = e.data[:0]
	switch {
	case e.ended:
	case e.name == "error":
		err = Classify(0, nil, data)
	case len(data) == 0:
	case IsKeepAlive(e.name):
		_, err = e.decoder.Event([]byte(`{"type":"ping"}`))
	case data[0] == '{' && utf8.Valid(data):
		e.ended, err = e.decoder.Event(data)
	case string(data) == "[DONE]":
		e.ended = true
	case data[0] == '[' && json.Valid(data):
		err = Classify(0, nil, data)
	case !IsKeepAlive(string(data)):
		err = Unreadable(data)
	}
	return err
}

func (e *eventReader) close() error {
	plain := bytes.TrimSpace(e.plain)
	switch {
	case len(plain) == 0:
		return e.dispatch()
	case plain[0] == '<':
		return &Fault{Kind: BadAddress, Message: "it sent a web page"}
	case plain[0] != '{':
		return Classify(0, nil, plain)
	}
	e.data = plain
	err := e.dispatch()
	e.ended = true
	return err
}
