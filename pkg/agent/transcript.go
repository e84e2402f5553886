package agent

import (
	"slices"
	"strings"

	"github.com/skein/skein/pkg/intern"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// transcript folds messages into what the model is shown and what the loop
// counts. It is the loop's only memory, so a resumed agent behaves as a live one.
type transcript struct {
	steps []*step
	// task is the user's latest message, which compaction keeps.
	task *step
	// foundTools are those that tool_search has loaded.
	foundTools []string
	counts
}

// counts begin again with each user message and restart.
type counts struct {
	turns int
	// badAnswers are replies in prose, and structured answers that were sent back.
	badAnswers    int
	lastBadAnswer string
	// longestRejected and longestProse are the bytes of the longest of each kind.
	longestRejected, longestProse int
	// cutOffs, silences and malformed tool calls are in a row.
	cutOffs       int
	silences      int
	malformed     int
	lastMalformed string
	lastWasProse  bool
	lastWords     string
	// report is the latest text that came beside tool calls.
	report           string
	turnsSinceReport int
	progress         progress
}

// step is a message to the model, or a turn of its own with what became of each call.
type step struct {
	message *agentv1.Message
	calls   []callState
}

type callState struct {
	*agentv1.ToolCall
	writeStarted bool
	result       *agentv1.Message
	// shared keeps a long result on offer to other agents that get the same one.
	shared *intern.Text
}

func (t *transcript) add(m *agentv1.Message) {
	switch m.Role {
	case agentv1.Role_ROLE_USER:
		t.task = &step{message: m}
		t.steps, t.counts = append(t.steps, t.task), counts{}
	case agentv1.Role_ROLE_RESTART:
		t.steps, t.counts = append(t.steps, &step{message: m}), counts{}
	case agentv1.Role_ROLE_NOTE:
		// A note with usage only records a cost, such as a lost reply's. One with an error tells of a malformed call.
		if m.Usage == nil {
			t.steps = append(t.steps, &step{message: m})
		}
		if m.IsError {
			t.turns, t.malformed = t.turns+1, t.malformed+1
			_, t.lastMalformed, _ = strings.Cut(m.Text, "\n")
		}
	case agentv1.Role_ROLE_ASSISTANT:
		t.addTurn(m)
	case agentv1.Role_ROLE_TOOL_START:
		if call := t.unanswered(m.ToolCallId); call != nil && m.Writes {
			call.writeStarted = true
		}
	case agentv1.Role_ROLE_TOOL:
		t.addResult(m)
	case agentv1.Role_ROLE_SUMMARY:
		t.applySummary(m)
	}
}

func (t *transcript) addTurn(m *agentv1.Message) {
	turn := &step{message: m, calls: make([]callState, len(m.ToolCalls))}
	for i, call := range m.ToolCalls {
		turn.calls[i].ToolCall = call
	}
	t.steps = append(t.steps, turn)

	silent := strings.TrimSpace(m.Text) == ""
	if !silent {
		t.lastWords = m.Text
	}
	if len(m.ToolCalls) > 0 && !m.IsError {
		t.turnsSinceReport++
		if !silent {
			t.report, t.turnsSinceReport = m.Text, 0
		}
	}
	t.turns, t.malformed = t.turns+1, 0
	t.lastWasProse = len(m.ToolCalls) == 0 && !m.IsError
	t.cutOffs = streak(t.cutOffs, m.IsError)
	t.silences = streak(t.silences, t.lastWasProse && silent)
	if t.lastWasProse {
		t.badAnswers, t.lastBadAnswer = t.badAnswers+1, "the model answered in prose"
		t.longestProse = max(t.longestProse, len(m.Text))
	}
}

func streak(count int, continues bool) int {
	if continues {
		return count + 1
	}
	return 0
}

func (t *transcript) addResult(m *agentv1.Message) {
	call := t.unanswered(m.ToolCallId)
	if call == nil {
		return
	}
	if call.result = m; len(m.Text) >= intern.Long {
		call.shared = intern.Of(m.Text)
	}
	if call.Name == answerTool && m.IsError {
		t.badAnswers++
		t.lastBadAnswer, _, _ = strings.Cut(m.Text, "\n")
		t.lastWords = call.ArgumentsJson
		t.longestRejected = max(t.longestRejected, len(call.ArgumentsJson))
	}
	if call.Name == toolSearch {
		t.addFoundTools(m)
	}
	if turn := t.latestTurn(); !slices.ContainsFunc(turn.calls, func(c callState) bool { return c.result == nil }) {
		t.progress.add(turn)
	}
}

// latestTurn is empty if the model has made none.
func (t *transcript) latestTurn() *step {
	for _, s := range slices.Backward(t.steps) {
		if s.message.Role == agentv1.Role_ROLE_ASSISTANT {
			return s
		}
	}
	return &step{}
}

// unanswered finds a call of the latest turn.
func (t *transcript) unanswered(id string) *callState {
	turn := t.latestTurn()
	for i := range turn.calls {
		if call := &turn.calls[i]; call.Id == id && call.result == nil {
			return call
		}
	}
	return nil
}

// callOf gives the call that a message is the result of, or nil.
func (t *transcript) callOf(result *agentv1.Message) *agentv1.ToolCall {
	for _, s := range t.steps {
		if i := slices.IndexFunc(s.calls, func(c callState) bool { return c.result == result }); i >= 0 {
			return s.calls[i].ToolCall
		}
	}
	return nil
}

// openTurn is the model's latest turn, unless something has been said to it since.
func (t *transcript) openTurn() *step {
	if n := len(t.steps); n > 0 && t.steps[n-1].message.Role == agentv1.Role_ROLE_ASSISTANT {
		return t.steps[n-1]
	}
	return nil
}

// messages is what the model is sent. Calls that were left behind get a result here.
func (t *transcript) messages() []*agentv1.Message {
	messages := make([]*agentv1.Message, 0, 2*len(t.steps))
	for _, s := range t.steps {
		messages = append(messages, s.message)
		for i := range s.calls {
			messages = append(messages, s.calls[i].settled())
		}
	}
	return messages
}

func (c *callState) settled() *agentv1.Message {
	if c.result == nil && c.writeStarted {
		c.result = errorResult(c.ToolCall, unknownOutcome)
	} else if c.result == nil {
		c.result = errorResult(c.ToolCall, notRun)
	}
	return c.result
}

func toolResult(call *agentv1.ToolCall, text string) *agentv1.Message {
	if text = plaintext.Valid(text); len(text) >= intern.Long {
		text = intern.Of(text).String()
	}
	return &agentv1.Message{Role: agentv1.Role_ROLE_TOOL, ToolCallId: call.Id, ToolName: call.Name, Text: text}
}

func errorResult(call *agentv1.ToolCall, text string) *agentv1.Message {
	m := toolResult(call, text)
	m.IsError = true
	return m
}
