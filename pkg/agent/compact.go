package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/model"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	// maxCompactions is for one turn. Each one halves the history.
	maxCompactions = 6
	// worthCompacting keeps a small window from having a small history summarized at every turn.
	worthCompacting = 4 << 10
	// shortestResult is the least of a tool result that is still of use.
	shortestResult  = 1 << 10
	shortestSummary = 1 << 10
)

// compaction is the detail_json of a summary: what it leaves of the history before it.
type compaction struct {
	// Keep is how many of the latest steps stay.
	Keep int `json:"keep,omitempty"`
	// ClipResults, if set, keeps every step instead, with tool results cut to this many bytes.
	ClipResults int `json:"clip_results,omitempty"`
	// Applied says that the history around it is already what it left.
	Applied bool `json:"applied,omitempty"`
}

// Compacted gives a history that shows a model the same, without what its summaries have replaced.
// The history must end in a user's message. With no summary to apply, it gives nil.
func Compacted(history []*agentv1.Message) []*agentv1.Message {
	const applied = `{"applied":true}`
	pending := func(m *agentv1.Message) bool { return m.Role == agentv1.Role_ROLE_SUMMARY && m.DetailJson != applied }
	if !slices.ContainsFunc(history, pending) {
		return nil
	}
	var t transcript
	for _, m := range history {
		t.add(m)
	}
	messages := t.messages()
	for i, m := range messages {
		if m.Role == agentv1.Role_ROLE_SUMMARY {
			messages[i] = &agentv1.Message{Role: m.Role, Text: m.Text, Time: m.Time, DetailJson: applied}
		}
	}
	return messages
}

// compact makes a summary that halves the history. Clipping tool results costs nothing, so that comes first.
func (a *agent) compact(ctx context.Context) (*agentv1.Message, error) {
	size := a.log.size()
	for limit := size / 2; limit >= shortestResult; limit = limit * 3 / 4 {
		if a.log.sizeWithin(limit) <= size/2 {
			text := fmt.Sprintf("Tool results so far were cut to %d bytes each, to fit the model's context.", limit)
			return a.summary(text, compaction{ClipResults: limit}, nil), nil
		}
	}

	old := a.log.steps
	for kept := 0; len(old) > 0; old = old[:len(old)-1] {
		if kept += a.log.sizeOf(old[len(old)-1], size); kept > size/4 {
			break
		}
	}
	summary, usage, err := a.summarize(ctx, old, size)
	if err != nil {
		return nil, err
	}
	return a.summary(summaryOpening+summary, compaction{Keep: len(a.log.steps) - len(old)}, usage), nil
}

func (a *agent) summary(text string, c compaction, usage *agentv1.Usage) *agentv1.Message {
	detail, _ := json.Marshal(c) // two integers
	return &agentv1.Message{Role: agentv1.Role_ROLE_SUMMARY, Text: text, DetailJson: string(detail), Usage: usage, Model: a.client.ID()}
}

// summarize asks the model, and falls back on an abridged record if it cannot or will not.
func (a *agent) summarize(ctx context.Context, steps []*step, size int) (string, *agentv1.Usage, error) {
	const longestTask = 4 << 10
	limit := max(size/4, shortestSummary)
	var task string
	if a.log.task != nil {
		task = clip(a.log.task.message.Text, longestTask)
	}
	for room := max(size*3/4, shortestSummary); room >= shortestSummary; {
		record := a.log.record(steps, room)
		prompt := fmt.Sprintf(summaryPrompt, task, record, min(limit/8, 1500))
		request := a.request(summarySystem, []*agentv1.Message{{Role: agentv1.Role_ROLE_USER, Text: prompt}})
		request.Observe = func(activity Activity) {
			if !activity.Waiting {
				activity = Activity{Text: "compacting the history"}
			}
			a.observe(activity)
		}
		turn, err := a.ask(ctx, a.client.Begin(), request)
		if _, rejected := errors.AsType[*model.Rejection](err); err != nil && !rejected {
			return "", nil, err
		}
		if summary := strings.TrimSpace(turn.Message.GetText()); summary != "" {
			return clip(summary, limit), turn.Usage, nil
		}
		if !isOverflow(err) {
			return a.log.record(steps, limit), turn.Message.GetUsage(), nil
		}
		room = len(record) / 2
	}
	return a.log.record(steps, limit), nil, nil
}

func (t *transcript) applySummary(m *agentv1.Message) {
	t.progress = progress{} // what the model no longer sees, it may well read again
	var c compaction
	_ = json.Unmarshal([]byte(m.DetailJson), &c) // without detail, it stands in for everything
	if c.Applied {
		t.steps = append(t.steps, &step{message: m})
		return
	}
	if c.ClipResults > 0 {
		for _, s := range t.steps {
			for i := range s.calls {
				if call := &s.calls[i]; len(call.result.GetText()) > c.ClipResults {
					clipped := toolResult(call.ToolCall, clip(call.result.Text, c.ClipResults))
					clipped.IsError, call.result = call.result.IsError, clipped
				}
			}
		}
		return
	}
	kept := t.steps[len(t.steps)-min(max(c.Keep, 0), len(t.steps)):]
	var steps []*step
	if t.task != nil && !slices.Contains(kept, t.task) {
		steps = append(steps, t.task)
	}
	t.steps = append(append(steps, &step{message: m}), kept...)
}

// size is the bytes that compaction could remove.
func (t *transcript) size() int { return t.sizeWithin(1 << 40) }

func (t *transcript) sizeWithin(resultLimit int) (size int) {
	for _, s := range t.steps {
		size += t.sizeOf(s, resultLimit)
	}
	return size
}

func (t *transcript) sizeOf(s *step, resultLimit int) int {
	const framing = 40
	if s == t.task {
		return 0
	}
	size := framing + len(s.message.Text) + len(s.message.Reasoning)
	for _, call := range s.calls {
		size += 2*framing + len(call.ArgumentsJson) + min(len(call.result.GetText()), resultLimit)
	}
	return size
}

// record tells the steps as text, within limit bytes. The longest entries give way first.
func (t *transcript) record(steps []*step, limit int) string {
	var entries []string
	for _, s := range steps {
		switch m := s.message; {
		case s == t.task, m.Text == "":
		case m.Role == agentv1.Role_ROLE_ASSISTANT:
			entries = append(entries, "Agent: "+m.Text)
		case m.Role == agentv1.Role_ROLE_USER:
			entries = append(entries, "User: "+m.Text)
		default:
			entries = append(entries, "Note: "+strings.TrimPrefix(m.Text, summaryOpening))
		}
		for i := range s.calls {
			call := &s.calls[i]
			entries = append(entries, "Call: "+call.Name+" "+call.ArgumentsJson, "Result: "+call.settled().Text)
		}
	}
	const shortestEntry = 160
	for each := limit; ; each = max(each*3/4, shortestEntry) {
		total := 0
		for _, entry := range entries {
			total += min(len(entry), each) + 1
		}
		if total <= limit || each == shortestEntry {
			for i, entry := range entries {
				entries[i] = clip(entry, each)
			}
			return clip(strings.Join(entries, "\n"), limit)
		}
	}
}

// clip cuts the middle out of text that is over limit bytes, which must leave room to say so.
func clip(text string, limit int) string {
	const gap = "\n[... left out to fit the context ...]\n"
	if len(text) <= limit {
		return text
	}
	room := max(limit-len(gap), 0)
	return strings.ToValidUTF8(text[:room*2/3]+gap+text[len(text)-room/3:], "")
}
