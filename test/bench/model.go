package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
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

// toolCall has its arguments as JSON, in which taskPlaceholder stands for the agent's prompt.
type toolCall struct{ name, arguments string }

const taskPlaceholder = "{task}"

func (c *toolCall) forTask(task string) *toolCall {
	if c == nil {
		return nil
	}
	return &toolCall{c.name, strings.ReplaceAll(c.arguments, taskPlaceholder, task)}
}

// model answers each task by repeating its prompt, after it has made the job's tool calls one by one.
// Unlike package scripted it also serves the peers, which send other shapes and may not stream.
type model struct {
	mu  sync.Mutex
	job job
	log modelLog
	// replies numbers the replies, so that no two tool calls have the same id.
	replies atomic.Int64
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

// reply is a text, or else a tool call.
type reply struct {
	number int64
	text   string
	call   *toolCall
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(r.Body); err != nil {
		return
	}
	switch request := body.Bytes(); r.URL.Path {
	case "/v1/chat/completions":
		sendCompletion(w, m.answer(request, `"role":"tool"`), bytes.Contains(request, []byte(`"stream":true`)))
	case "/v1/messages":
		sendMessage(w, m.answer(request, `"type":"tool_result"`))
	default:
		http.NotFound(w, r)
	}
}

// answer tells the turn by how often the request has the protocol's mark of a tool's result.
func (m *model) answer(body []byte, resultMark string) reply {
	turn := bytes.Count(body, []byte(resultMark))
	answer := reply{number: m.replies.Add(1), text: "ok"}
	switch task := findTask(body); {
	case task != "":
		answer.text, answer.call = task, m.task(body, turn).forTask(task)
	case bytes.Contains(body, []byte(launchPrompt)) && turn == 0:
		m.mu.Lock()
		answer.call = &toolCall{"workflow", encode(object{"name": "bench", "args": m.job.args()})}
		m.mu.Unlock()
	case resultPattern.Match(body):
		answer.text = string(resultPattern.Find(body))
	}
	return answer
}

func findTask(request []byte) string {
	return string(taskPattern.Find(request[max(bytes.Index(request, []byte("bench-task-")), 0):]))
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
