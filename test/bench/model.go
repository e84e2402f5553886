package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"
)

// What prompts and results look like. The model finds them without decoding a request, so that
// it takes little of the CPU that it shares with the system under test.
var (
	taskPattern   = regexp.MustCompile(`^bench-task-\d+-\d+`)
	resultPattern = regexp.MustCompile(`answered \d+ tasks`)
)

// launchPrompt makes the model start the saved workflow, where the work begins with a prompt.
const launchPrompt = "bench-launch"

type object = map[string]any

type toolCall struct {
	name      string
	arguments object
}

// model answers each task by repeating its prompt, after it has made the job's tool calls one by one.
// Unlike package scripted it also serves the peers, which send other shapes and may not stream.
type model struct {
	mu  sync.Mutex
	job job
	log modelLog
}

// modelLog is what the model saw of one job's agents.
type modelLog struct {
	requests, firstBytes int
	inFlight, peak       int
	// lastBody is the latest request that held a tool's result.
	lastBody []byte
}

// begin sets the next job, and returns the log of the last one.
func (m *model) begin(j job) modelLog {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.log
	m.job, m.log = j, modelLog{}
	return last
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	turn := bytes.Count(body, []byte(`"role":"tool"`))
	text, call := "ok", (*toolCall)(nil)
	switch at := bytes.Index(body, []byte("bench-task-")); {
	case at >= 0 && taskPattern.Match(body[at:]):
		text, call = string(taskPattern.Find(body[at:])), m.task(body, turn)
	case bytes.Contains(body, []byte(launchPrompt)) && turn == 0:
		m.mu.Lock()
		call = &toolCall{"workflow", object{"name": "bench", "args": m.job.args()}}
		m.mu.Unlock()
	case resultPattern.Match(body):
		text = string(resultPattern.Find(body))
	}

	message, finish := object{"role": "assistant", "content": text}, "stop"
	if call != nil {
		function := object{"name": call.name, "arguments": encode(call.arguments)}
		message["content"], finish = "", "tool_calls"
		message["tool_calls"] = []object{{"index": 0, "id": fmt.Sprint("call_", turn), "type": "function", "function": function}}
	}
	field, contentType, frame := "message", "application/json", "%s"
	if bytes.Contains(body, []byte(`"stream":true`)) {
		field, contentType, frame = "delta", "text/event-stream", "data: %s\n\ndata: [DONE]\n\n"
	}
	w.Header().Set("Content-Type", contentType)
	fmt.Fprintf(w, frame, encode(object{
		"id": "bench", "model": "bench", "choices": []object{{"index": 0, field: message, "finish_reason": finish}},
		"usage": object{"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
	}))
}

// task takes the job's time over one turn, and returns the turn's tool call, if it has one.
func (m *model) task(body []byte, turn int) *toolCall {
	m.mu.Lock()
	j, seen := m.job, &m.log
	if seen.requests++; seen.requests == 1 {
		seen.firstBytes = len(body)
	}
	if turn > 0 {
		seen.lastBody = body
	}
	seen.inFlight++
	seen.peak = max(seen.peak, seen.inFlight)
	m.mu.Unlock()

	time.Sleep(j.latency)

	m.mu.Lock()
	defer m.mu.Unlock()
	seen.inFlight--
	if turn >= len(j.calls) {
		return nil
	}
	return &j.calls[turn]
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) // only maps, strings and numbers come here
	return string(encoded)
}
