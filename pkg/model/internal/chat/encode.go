package chat

import (
	"encoding/json"
	"slices"

	"github.com/skein/skein/pkg/model/internal/schema"
	"github.com/skein/skein/pkg/model/internal/wire"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// placeholderSignature is Google's word for a call that Gemini did not make.
const placeholderSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

// inlineReasoning marks reasoning that came in no field, and so goes back in none.
const inlineReasoning = "none"

// kept is what a turn stores for its provider.
type kept struct {
	// ReasoningField is set when the server does not call it reasoning_content.
	ReasoningField   string           `json:"reasoning_field,omitempty"`
	ReasoningDetails []map[string]any `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage  `json:"extra_content,omitempty"`
}

type message struct {
	Role             string           `json:"role"`
	ToolCallID       string           `json:"tool_call_id,omitempty"`
	Content          string           `json:"content"`
	ToolCalls        []toolCall       `json:"tool_calls,omitempty"`
	ReasoningContent *string          `json:"reasoning_content,omitempty"`
	Reasoning        string           `json:"reasoning,omitempty"`
	ReasoningDetails []map[string]any `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage  `json:"extra_content,omitempty"`
}

// markable is a message that ends in a part, where a cache mark can go.
type markable struct {
	Role       string  `json:"role"`
	ToolCallID string  `json:"tool_call_id,omitempty"`
	Content    [1]part `json:"content"`
}

type part struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// A markable's encoding ends in unmarkedEnd.
const (
	unmarkedEnd = "}]}"
	markedEnd   = wire.CacheMark + "]}"
)

type toolCall struct {
	ID           string          `json:"id,omitempty"`
	Type         string          `json:"type"`
	Function     function        `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

type function struct {
	Name        string          `json:"name"`
	Arguments   string          `json:"arguments,omitempty"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

func (p Protocol) Preamble(system string, tools []wire.Tool) []byte {
	out := []byte("{")
	if len(tools) > 0 {
		list := make([]toolCall, len(tools))
		for i, tool := range tools {
			parameters := schema.Fit(tool.Parameters, p.dialect)
			list[i] = toolCall{Type: "function", Function: function{Name: tool.Name, Description: tool.Description, Parameters: parameters}}
		}
		out = append(append(append(out, `"tools":`...), wire.Marshal(list)...), ',')
	}
	out = append(out, `"messages":[`...)
	if system == "" {
		return out
	}
	out = append(out, p.textMessage("system", system, "").Bytes()...)
	if p.marksCache {
		out = append(out[:len(out)-len(unmarkedEnd)], markedEnd...)
	}
	return append(out, ',')
}

func (p Protocol) Message(m *agentv1.Message, replay wire.Replay) wire.Pieces {
	switch m.Role {
	case agentv1.Role_ROLE_ASSISTANT:
		return wire.Pieces{wire.Marshal(p.assistantMessage(m, replay))}
	case agentv1.Role_ROLE_TOOL:
		return p.textMessage("tool", wire.TextOr(m.Text, wire.NoOutput), m.ToolCallId)
	default:
		return p.textMessage("user", wire.UserText(m), "")
	}
}

func (p Protocol) textMessage(role, text, callID string) wire.Pieces {
	if p.marksCache {
		return wire.MarshalAround(markable{Role: role, ToolCallID: callID, Content: [1]part{{Type: "text"}}}, wire.TextOr(text, "(empty)"))
	}
	return wire.MarshalAround(message{Role: role, ToolCallID: callID}, text)
}

func (p Protocol) assistantMessage(m *agentv1.Message, replay wire.Replay) message {
	own := m.Model == replay.ModelID && !replay.Refused[m.ProviderJson]
	var data kept
	if own {
		data = wire.Kept[kept](m, replay.ModelID)
	}
	out := message{Role: "assistant", Content: m.Text, ExtraContent: data.ExtraContent}
	if len(m.ToolCalls) == 0 {
		out.Content = wire.TextOr(m.Text, wire.NoOutput)
	}
	for i, call := range m.ToolCalls {
		sent := toolCall{ID: call.Id, Type: "function", Function: function{Name: call.Name, Arguments: string(wire.Arguments(call))}}
		switch extra := []byte(call.ProviderJson); {
		case own && !replay.Refused[call.ProviderJson] && wire.IsObject(extra):
			sent.ExtraContent = extra
		case p.signsCalls && i == 0 && data.ReasoningDetails == nil: // of parallel calls, only the first is signed
			sent.ExtraContent = json.RawMessage(placeholderSignature)
		}
		out.ToolCalls = append(out.ToolCalls, sent)
	}
	switch {
	case p.reasoning == replayAlways:
		out.ReasoningContent = &m.Reasoning
	case p.reasoning == replayNever, !own:
	case data.ReasoningDetails != nil:
		out.ReasoningDetails = data.ReasoningDetails
	case data.ReasoningField == "reasoning":
		out.Reasoning = m.Reasoning
	case data.ReasoningField == "" && m.Reasoning != "":
		out.ReasoningContent = &m.Reasoning
	}
	return out
}

func (p Protocol) Join(messages []wire.Encoded) wire.Pieces {
	if p.marksCache {
		messages = slices.Clone(messages)
		for _, i := range wire.CacheMarks(messages) {
			if i >= 0 {
				messages[i].JSON = messages[i].JSON.AppendTo(nil, len(unmarkedEnd), []byte(markedEnd))
			}
		}
	}
	return wire.JoinWithCommas(messages)
}
