package model

import (
	"encoding/json"
	"net/http"
	"strings"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// inlineReasoning marks reasoning that came in no field, and so goes back in none.
const inlineReasoning = "none"

// openAI is the chat completions protocol.
type openAI struct{}

func (openAI) path(base string) string {
	return strings.TrimSuffix(base, "/chat/completions") + "/chat/completions"
}

func (openAI) authorize(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

type chatMessage struct {
	Role             string           `json:"role"`
	Content          string           `json:"content"`
	ToolCallID       string           `json:"tool_call_id,omitempty"`
	ToolCalls        []chatCall       `json:"tool_calls,omitempty"`
	ReasoningContent *string          `json:"reasoning_content,omitempty"`
	Reasoning        string           `json:"reasoning,omitempty"`
	ReasoningDetails []map[string]any `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage  `json:"extra_content,omitempty"`
}

type chatCall struct {
	ID           string          `json:"id,omitempty"`
	Type         string          `json:"type"`
	Function     chatFunction    `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

type chatFunction struct {
	Name        string          `json:"name"`
	Arguments   string          `json:"arguments,omitempty"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

func (openAI) preamble(system string, tools []Tool) []byte {
	out := []byte("{")
	if len(tools) > 0 {
		list := make([]chatCall, len(tools))
		for i, tool := range tools {
			list[i] = chatCall{Type: "function", Function: chatFunction{Name: tool.Name, Description: tool.Description, Parameters: tool.parameters()}}
		}
		out = append(append(append(out, `"tools":`...), marshal(list)...), ',')
	}
	out = append(out, `"messages":[`...)
	if system != "" {
		out = append(append(out, marshal(chatMessage{Role: "system", Content: system})...), ',')
	}
	return out
}

func (openAI) message(m *agentv1.Message, modelID string, q quirks) []byte {
	switch m.Role {
	case agentv1.Role_ROLE_ASSISTANT:
		return marshal(assistantMessage(m, modelID, q))
	case agentv1.Role_ROLE_TOOL:
		return marshal(chatMessage{Role: "tool", ToolCallID: m.ToolCallId, Content: textOr(m.Text, noOutput)})
	default:
		return marshal(chatMessage{Role: "user", Content: userText(m)})
	}
}

func assistantMessage(m *agentv1.Message, modelID string, q quirks) chatMessage {
	own, data := m.Model == modelID, providerDataOf(m, modelID)
	out := chatMessage{Role: "assistant", Content: m.Text, ExtraContent: data.ExtraContent}
	if len(m.ToolCalls) == 0 {
		out.Content = textOr(m.Text, noOutput)
	}
	for _, call := range m.ToolCalls {
		sent := chatCall{ID: call.Id, Type: "function", Function: chatFunction{Name: call.Name, Arguments: string(sendable(call))}}
		if extra := []byte(call.ProviderJson); own && isObject(extra) {
			sent.ExtraContent = extra
		}
		out.ToolCalls = append(out.ToolCalls, sent)
	}
	switch {
	case q.reasoning == replayAlways:
		out.ReasoningContent = &m.Reasoning
	case q.reasoning == replayNever, !own:
	case data.ReasoningDetails != nil:
		out.ReasoningDetails = data.ReasoningDetails
	case data.ReasoningField == "reasoning":
		out.Reasoning = m.Reasoning
	case data.ReasoningField == "" && m.Reasoning != "":
		out.ReasoningContent = &m.Reasoning
	}
	return out
}

// noOutput stands in for empty text, which strict servers reject.
const noOutput = "(no output)"

func textOr(text, fallback string) string {
	if strings.TrimSpace(text) == "" {
		return fallback
	}
	return text
}

func (openAI) join(messages []encoded) [][]byte {
	comma := []byte(",")
	pieces := make([][]byte, 0, 2*len(messages))
	for i, m := range messages {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		pieces = append(pieces, m.json)
	}
	return pieces
}

func (openAI) options(r *Request, config *configv1.Model, q quirks) map[string]any {
	options := map[string]any{}
	if !q.noStreamOptions {
		options["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	if effort := q.effort(r.Effort); effort != "" {
		options["reasoning_effort"] = effort
	}
	if r.RequireTool && !q.noToolChoice {
		options["tool_choice"] = "required"
	}
	if limit := config.GetMaxOutputTokens(); limit > 0 && q.maxCompletionTokens {
		options["max_completion_tokens"] = limit
	} else if limit > 0 {
		options["max_tokens"] = limit
	}
	return options
}

func (openAI) adapt(complaint string, r *Request, q quirks) quirks {
	switch {
	case !q.noStreamOptions && containsAny(complaint, "stream_options", "include_usage"):
		q.noStreamOptions = true
	case r.RequireTool && !q.noToolChoice:
		// Whatever the words, the reminder alone may do.
		q.noToolChoice = true
	case !q.maxCompletionTokens && strings.Contains(complaint, "max_completion_tokens"):
		q.maxCompletionTokens = true
	case q.effort(r.Effort) != "" && containsAny(complaint, "effort", "does not support thinking", "think value"):
		q = q.withLessEffort(r.Effort)
	case strings.Contains(complaint, "reasoning_content") && containsAny(complaint, "missing", "passed back", "sent back", "required"):
		q.reasoning = replayAlways
	case containsAny(complaint, "reasoning_content", "reasoning_details", "'reasoning'", `"reasoning\"`, ".reasoning"):
		q.reasoning = replayNever
	}
	return q
}
