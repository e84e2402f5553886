// Package scripted is a model whose answers come from a Go function. It streams chat completions,
// the Responses API and Anthropic's Messages on loopback, so its callers run their real client.
package scripted

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"path"
	"sync/atomic"
	"time"
)

// Server is a running scripted model.
type Server struct {
	// URL is the value for OPENAI_BASE_URL or ANTHROPIC_BASE_URL.
	URL string

	answer func(*Request) Reply
	server *http.Server
	serial atomic.Int64
}

// Start serves answer on a free port. It is called from many goroutines, and may block.
func Start(answer func(*Request) Reply) (*Server, error) { return StartOn(0, answer) }

// StartOn is Start on a given port of the loopback address.
func StartOn(port int, answer func(*Request) Reply) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("start the scripted model: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String() + "/v1", answer: answer}
	s.server = &http.Server{Handler: http.HandlerFunc(s.serve)}
	go func() { _ = s.server.Serve(listener) }() // returns when closed
	return s, nil
}

// Close drops every connection.
func (s *Server) Close() { _ = s.server.Close() }

// protocol is one wire format. parse fills a request from its body, and refuses what the real provider would.
type protocol struct {
	parse  func(*Request) error
	render func(Reply, *Request) []byte
}

func protocolAt(route string) (p protocol, found bool) {
	switch path.Base(route) {
	case "completions":
		return protocol{parseChat, renderChat}, true
	case "responses":
		return protocol{parseResponses, renderResponses}, true
	case "messages":
		return protocol{parseMessages, renderMessages}, true
	}
	return protocol{}, false
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	protocol, found := protocolAt(r.URL.Path)
	if !found {
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request := &Request{Context: r.Context(), Header: r.Header, Body: body}
	var reply Reply
	if err := protocol.parse(request); err != nil {
		reply = Reply{Status: http.StatusBadRequest, Text: err.Error()}
	} else {
		reply = s.answer(request)
	}
	if !reply.wait(r.Context().Done()) {
		return
	}
	contentType, body := reply.body(protocol, request, s.serial.Add(1))
	w.Header().Set("Content-Type", contentType)
	for name, value := range reply.Header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	_, _ = w.Write(body) // the client may have gone
}

// wait reports whether the client is still there when the reply is due.
func (r Reply) wait(gone <-chan struct{}) bool {
	if r.Hang {
		<-gone
		return false
	}
	if r.Delay > 0 {
		select {
		case <-time.After(r.Delay):
		case <-gone:
			return false
		}
	}
	if r.Hold != nil {
		select {
		case <-r.Hold:
		case <-gone:
			return false
		}
	}
	return true
}
