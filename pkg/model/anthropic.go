package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const (
	// The API requires an output limit. A model that allows less says so, and is asked again.
	defaultMaxTokens  = 32000
	minThinkingBudget = 1024

	// cacheMark replaces the closing brace of the last block to be cached.
	cacheMark = `,"cache_control":{"type":"ephemeral"}}`
)

// thinkingMode is how effort is turned into thinking, from the newest models to the oldest.
type thinkingMode int

const (
	adaptiveThinking thinkingMode = iota
	budgetedThinking
	noThinking
)

// anthropic is the Messages protocol.
type anthropic struct{}

func (anthropic) path(base string) string {
	return strings.TrimSuffix(strings.TrimSuffix(base, "/messages"), "/v1") + "/v1/messages"
}

func (anthropic) authorize(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`

	Thinking  *string `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	ToolUseID string `json:"tool_use_id,omitempty"`
	Content   any    `json:"content,omitempty"`
	IsError   bool   `json:"is_error,omitempty"`
}

// preamble marks the tools and the instructions apart, as agents of different types share only the tools.
func (anthropic) preamble(system string, tools []Tool) []byte {
	out := []byte("{")
	if len(tools) > 0 {
		list := make([]map[string]any, len(tools))
		for i, tool := range tools {
			list[i] = map[string]any{"name": tool.Name, "description": tool.Description, "input_schema": tool.parameters()}
		}
		out = append(append(out, `"tools":`...), bytes.TrimSuffix(marshal(list), []byte("}]"))...)
		out = append(out, cacheMark+"],"...)
	}
	if strings.TrimSpace(system) != "" {
		out = append(append(out, `"system":[`...), bytes.TrimSuffix(marshal(block{Type: "text", Text: system}), []byte("}"))...)
		out = append(out, cacheMark+"],"...)
	}
	return append(out, `"messages":[`...)
}

// message encodes content blocks alone, for join to group by speaker.
func (anthropic) message(m *agentv1.Message, modelID string, q quirks) []byte {
	switch m.Role {
	case agentv1.Role_ROLE_ASSISTANT:
		list := marshal(assistantBlocks(m, modelID, q))
		return list[1 : len(list)-1]
	case agentv1.Role_ROLE_TOOL:
		return marshal(block{Type: "tool_result", ToolUseID: toolUseID(m.ToolCallId), Content: textOr(m.Text, noOutput), IsError: m.IsError})
	default:
		return marshal(block{Type: "text", Text: textOr(userText(m), "(empty)")})
	}
}

// assistantBlocks puts signed thinking back where it was among the turn's other blocks.
func assistantBlocks(m *agentv1.Message, modelID string, q quirks) (blocks []block) {
	text, calls := m.Text, m.ToolCalls
	addText := func(part string) {
		if strings.TrimSpace(part) != "" {
			blocks = append(blocks, block{Type: "text", Text: part})
		}
	}
	addCall := func(call *agentv1.ToolCall) {
		blocks = append(blocks, block{Type: "tool_use", ID: toolUseID(call.Id), Name: plainName(call.Name), Input: sendable(call)})
	}
	if q.reasoning == replayAsReceived {
		for _, kept := range providerDataOf(m, modelID).Blocks {
			switch {
			case kept.Type == "text":
				text = strings.TrimPrefix(text, kept.Text)
				addText(kept.Text)
			case kept.Type != "tool_use":
				blocks = append(blocks, kept)
			case len(calls) > 0:
				addCall(calls[0])
				calls = calls[1:]
			}
		}
	}
	addText(text)
	for _, call := range calls {
		addCall(call)
	}
	if len(m.ToolCalls) == 0 && strings.TrimSpace(m.Text) == "" {
		addText(noOutput)
	}
	return blocks
}

var notInNames = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^a-zA-Z0-9_-]`) })

func plainName(name string) string { return notInNames().ReplaceAllString(name, "_") }

// toolUseID fits another provider's id to the API's alphabet, keeping different ids apart.
func toolUseID(id string) string {
	return notInNames().ReplaceAllStringFunc(id, func(r string) string { return "_" + strconv.Itoa(int([]rune(r)[0])) + "_" })
}

// join marks the ends of the last two user turns: the newer writes the cache, and
// the older finds what the previous request wrote, however many blocks lie between.
func (anthropic) join(messages []encoded) [][]byte {
	byModel := func(i int) bool { return messages[i].message.Role == agentv1.Role_ROLE_ASSISTANT }
	endsTurn := func(i int) bool { return i == len(messages)-1 || byModel(i) != byModel(i+1) }
	firstMarked := len(messages)
	for i, marks := len(messages)-1, 0; i >= 0 && marks < 2; i-- {
		if !byModel(i) && endsTurn(i) {
			firstMarked, marks = i, marks+1
		}
	}

	comma, end, mark := []byte(","), []byte("]}"), []byte(cacheMark)
	user, assistant := []byte(`{"role":"user","content":[`), []byte(`{"role":"assistant","content":[`)
	var pieces [][]byte
	for i, m := range messages {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		if starts := i == 0 || endsTurn(i-1); starts && byModel(i) {
			pieces = append(pieces, assistant)
		} else if starts {
			pieces = append(pieces, user)
		}
		switch {
		case !endsTurn(i):
			pieces = append(pieces, m.json)
		case i >= firstMarked && !byModel(i):
			pieces = append(pieces, m.json[:len(m.json)-1], mark, end)
		default:
			pieces = append(pieces, m.json, end)
		}
	}
	return pieces
}

func (anthropic) options(r *Request, config *configv1.Model, q quirks) map[string]any {
	limit := cmp.Or(q.maxTokens, config.GetMaxOutputTokens(), defaultMaxTokens)
	options := map[string]any{"max_tokens": limit}
	if effort := q.effort(r.Effort); effort != "" {
		options["output_config"] = map[string]string{"effort": effort}
	}
	budget := min(map[string]int64{"low": 2048, "medium": 6144, "high": 12288, "xhigh": 20480, "max": 24576}[r.Effort], limit*3/4)
	switch {
	case r.Effort == "", q.reasoning == replayNotHere:
	case q.thinking == adaptiveThinking:
		options["thinking"] = map[string]any{"type": "adaptive"}
	case q.thinking == budgetedThinking && budget >= minThinkingBudget:
		options["thinking"] = map[string]any{"type": "enabled", "budget_tokens": budget}
	}
	if r.RequireTool && !q.noToolChoice && options["thinking"] == nil {
		options["tool_choice"] = map[string]string{"type": "any"}
	}
	return options
}

var outputLimitPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`max_tokens: \d+ (?:>|\\u003e) (\d+)|max_tokens[^\[]*\[1, (\d+)\]`)
})

func (anthropic) adapt(complaint string, r *Request, q quirks) quirks {
	limit := outputLimitPattern().FindStringSubmatch(complaint)
	switch {
	case limit != nil:
		q.maxTokens, _ = strconv.ParseInt(limit[1]+limit[2], 10, 64) // if out of range, rejected again
	case r.RequireTool && !q.noToolChoice:
		q.noToolChoice = true
	case containsAny(complaint, "signature", "`thinking` block", "thinking block", "redacted_thinking"):
		q.reasoning = replayNotHere
	case r.Effort != "" && q.thinking < noThinking && containsAny(complaint, "thinking", "adaptive"):
		q.thinking++
	case q.effort(r.Effort) != "" && containsAny(complaint, "effort", "output_config"):
		q = q.withLessEffort(r.Effort)
	}
	return q
}
