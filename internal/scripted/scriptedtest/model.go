// Package scriptedtest gives a test a model that it scripts by prompt.
//
//	m := scriptedtest.New(t)
//	m.On("fix", scripted.Use("read_file", `{"file_path":"a.go"}`), scripted.Say("read {tool}"))
//	m.Once("fix", scripted.Fail(503))
//
// A pattern matches the prompts that contain it, and "" matches all. The longest
// pattern wins, then the latest. A prompt that matches none is echoed.
package scriptedtest

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// The model's id and key in Env and Config.
const (
	ID  = "scripted"
	Key = "scripted-key"
)

// patience only ends a test that has already failed.
const patience = time.Minute

// Model is safe for concurrent use.
type Model struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	rules    []rule
	once     []interruption
	requests []*scripted.Request
	arrived  chan struct{}
}

type rule struct {
	pattern string
	answer  func(*scripted.Request) scripted.Reply
}

type interruption struct {
	pattern string
	reply   scripted.Reply
}

// New starts a model that stops with the test.
func New(t testing.TB) *Model {
	t.Helper()
	m := &Model{t: t, arrived: make(chan struct{})}
	m.OnFunc("", func(r *scripted.Request) scripted.Reply { return scripted.Say(r.Prompt) })
	server, err := scripted.Start(m.answer)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// Env points a process or a config service at the model.
func (m *Model) Env() []string { return m.EnvFor("chat") }

// Protocols names what the model speaks, for EnvFor.
var Protocols = []string{"chat", "responses", "anthropic"}

// EnvFor is Env for one of the Protocols. It also replaces what Env has set.
func (m *Model) EnvFor(protocol string) []string {
	url := m.URL
	switch protocol {
	case "anthropic":
		return []string{
			"OPENAI_BASE_URL=", "OPENAI_MODEL=", "ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=" + Key, "ANTHROPIC_MODEL=" + ID,
		}
	case "responses":
		url += "/responses"
	}
	return []string{"OPENAI_BASE_URL=" + url, "OPENAI_API_KEY=" + Key, "OPENAI_MODEL=" + ID}
}

// Config describes the model as a snapshot would.
func (m *Model) Config() *configv1.Models {
	return &configv1.Models{
		DefaultModel: ID,
		Models:       []*configv1.Model{{Id: ID, Protocol: configv1.Protocol_PROTOCOL_OPENAI, BaseUrl: m.URL, ApiKey: Key}},
	}
}

// On gives one reply for each turn after the prompt; the last one repeats.
// In a reply's text, {tool} stands for the latest tool result.
func (m *Model) On(pattern string, turns ...scripted.Reply) {
	m.OnFunc(pattern, func(r *scripted.Request) scripted.Reply {
		reply := turns[min(r.Turn, len(turns)-1)]
		reply.Text = strings.ReplaceAll(reply.Text, "{tool}", r.LastTool)
		return reply
	})
}

// OnFunc answers with a function, which may block.
func (m *Model) OnFunc(pattern string, answer func(*scripted.Request) scripted.Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rules = append(m.rules, rule{pattern, answer})
}

// Once gives these replies to the next matching requests, one each, ahead of every rule.
func (m *Model) Once(pattern string, replies ...scripted.Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, reply := range replies {
		m.once = append(m.once, interruption{pattern, reply})
	}
}

// Requests returns the matching requests so far, in order of arrival.
func (m *Model) Requests(pattern string) []*scripted.Request {
	requests, _ := m.matching(pattern)
	return requests
}

// Prompts returns the prompt of each request so far, sorted, without repeats.
func (m *Model) Prompts() []string {
	var prompts []string
	for _, r := range m.Requests("") {
		prompts = append(prompts, r.Prompt)
	}
	slices.Sort(prompts)
	return slices.Compact(prompts)
}

// Forget drops the record of requests, and keeps the rules.
func (m *Model) Forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = nil
}

// Wait returns the nth matching request, counted from 1, once it has arrived.
// It belongs on the test's goroutine.
func (m *Model) Wait(pattern string, n int) *scripted.Request {
	m.t.Helper()
	deadline := time.After(patience)
	for {
		requests, arrived := m.matching(pattern)
		if len(requests) >= n {
			return requests[n-1]
		}
		select {
		case <-arrived:
		case <-deadline:
			m.t.Fatalf("got %d requests for %q, want %d; prompts so far: %q", len(requests), pattern, n, m.Prompts())
		}
	}
}

func (m *Model) matching(pattern string) (requests []*scripted.Request, arrived <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.requests {
		if strings.Contains(r.Prompt, pattern) {
			requests = append(requests, r)
		}
	}
	return requests, m.arrived
}

// answer picks the reply before it announces the request, so a test that has
// seen a request can change the rules without affecting it.
func (m *Model) answer(r *scripted.Request) scripted.Reply {
	m.mu.Lock()
	answer := m.pick(r.Prompt)
	m.requests = append(m.requests, r)
	close(m.arrived)
	m.arrived = make(chan struct{})
	m.mu.Unlock()
	return answer(r)
}

func (m *Model) pick(prompt string) func(*scripted.Request) scripted.Reply {
	for i, next := range m.once {
		if strings.Contains(prompt, next.pattern) {
			m.once = slices.Delete(m.once, i, i+1)
			return func(*scripted.Request) scripted.Reply { return next.reply }
		}
	}
	best := m.rules[0]
	for _, candidate := range m.rules {
		if len(candidate.pattern) >= len(best.pattern) && strings.Contains(prompt, candidate.pattern) {
			best = candidate
		}
	}
	return best.answer
}
