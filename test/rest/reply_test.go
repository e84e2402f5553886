package rest_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skein/skein/test/internal/site"
)

// document is JSON that came from the server.
type document struct {
	t          testing.TB
	from, body string
}

func (d document) parse(text string) (value any) {
	d.t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		d.t.Fatalf("%s: %v in %q", d.from, err, text)
	}
	return value
}

// text gives the value at a dotted path.
func (d document) text(path string) string {
	d.t.Helper()
	value := d.parse(d.body)
	for step := range strings.SplitSeq(path, ".") {
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			value = list[i]
		} else if value = object[step]; value == nil {
			d.t.Fatalf("%s: no %s in %s", d.from, path, d.body)
		}
	}
	return fmt.Sprint(value)
}

// has reports whether the document holds a pattern. In a pattern an object may
// leave members out, "*" is any value, null is none, and "~text" is a string that contains the text.
func (d document) has(pattern string) bool { return matches(d.parse(d.body), d.parse(pattern)) }

func (d document) check(pattern string) {
	d.t.Helper()
	if !d.has(pattern) {
		d.t.Fatalf("%s:\ngot  %s\nwant %s", d.from, d.body, pattern)
	}
}

func matches(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for name := range want {
			ok = ok && matches(object[name], want[name])
		}
		return ok
	case []any:
		list, ok := got.([]any)
		ok = ok && len(list) == len(want)
		for i := range want {
			ok = ok && matches(list[i], want[i])
		}
		return ok
	case string:
		text, _ := got.(string)
		part, partial := strings.CutPrefix(want, "~")
		return want == "*" && got != nil || partial && strings.Contains(text, part) || got == want
	}
	return got == want
}

type reply struct {
	document
	status int
	header http.Header
}

// want checks the status, and the body against a pattern unless that is empty.
func (r *reply) want(status int, pattern string) *reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s: status %d, want %d: %.500s", r.from, r.status, status, r.body)
	}
	if pattern != "" {
		r.check(pattern)
	}
	return r
}

func (r *reply) wantHeader(name, part string) *reply {
	r.t.Helper()
	if got := strings.Join(r.header.Values(name), ", "); !strings.Contains(got, part) || part == "" && got != "" {
		r.t.Fatalf("%s: %s is %q, want %q", r.from, name, got, part)
	}
	return r
}

// frame is a server-sent event.
type frame struct {
	document
	id, name string
}

type stream struct {
	t     testing.TB
	path  string
	body  io.Closer
	lines *bufio.Reader
}

func (v *server) stream(path string, headers ...string) *stream {
	v.t.Helper()
	response, err := v.client.Do(v.request("GET "+path, nil, headers...))
	site.Must(v.t, err)
	hung := time.AfterFunc(2*time.Minute, func() { _ = response.Body.Close() })
	v.t.Cleanup(func() {
		hung.Stop()
		_ = response.Body.Close()
	})
	if response.StatusCode != 200 || response.Header.Get("Content-Type") != "text/event-stream" {
		body, _ := io.ReadAll(response.Body)
		v.t.Fatalf("GET %s: %s, %s", path, response.Status, body)
	}
	return &stream{v.t, path, response.Body, bufio.NewReader(response.Body)}
}

// next gives the next event, or false once the connection has ended. Any goroutine may call it.
func (s *stream) next() (frame, bool) {
	f := frame{document: document{t: s.t, from: s.path}}
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return f, false
		}
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case field == "id":
			f.id = value
		case field == "event":
			f.name = value
		case field == "data":
			f.body = value
		case line == "\n" && f.body != "":
			return f, true
		}
	}
}

// until skips to the event that holds a pattern.
func (s *stream) until(pattern string) frame {
	s.t.Helper()
	var seen strings.Builder
	for f, ok := s.next(); ok; f, ok = s.next() {
		if f.has(pattern) {
			return f
		}
		fmt.Fprintf(&seen, "%.400s\n", f.body)
	}
	s.t.Fatalf("%s ended without %s, after:\n%s", s.path, pattern, seen.String())
	return frame{}
}

// rest reads to the end.
func (s *stream) rest() (frames []frame) {
	for f, ok := s.next(); ok; f, ok = s.next() {
		frames = append(frames, f)
	}
	return frames
}
