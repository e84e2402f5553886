package responses

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/model/internal/schema"
	"github.com/skein/skein/pkg/model/internal/wire"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// kept is what a turn stores for its provider.
type kept struct {
	// Items is the output of a turn that has encrypted reasoning or phases in it. Its calls are placeholders.
	Items []keptItem `json:"items,omitempty"`
}

type keptItem struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	Encrypted string `json:"encrypted_content,omitempty"`
	Summary   []part `json:"summary,omitempty"`
	Text      string `json:"text,omitempty"`
	// Phase tells a remark between calls from the final answer.
	Phase string `json:"phase,omitempty"`
}

type part struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// input is an item of a request. Only reasoning has an id: any other would refer to something stored.
type input struct {
	Type    string  `json:"type"`
	Role    string  `json:"role,omitempty"`
	Content *string `json:"content,omitempty"`
	Phase   string  `json:"phase,omitempty"`

	CallID    string  `json:"call_id,omitempty"`
	Name      string  `json:"name,omitempty"`
	Arguments string  `json:"arguments,omitempty"`
	Output    *string `json:"output,omitempty"`

	ID        string `json:"id,omitempty"`
	Encrypted string `json:"encrypted_content,omitempty"`
	Summary   []part `json:"summary,omitzero"`
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	// Strict is on unless it is turned off, and would make every optional property required.
	Strict bool `json:"strict"`
}

func (p Protocol) Preamble(system string, tools []wire.Tool) []byte {
	out := []byte("{")
	if len(tools) > 0 {
		list := make([]tool, len(tools))
		for i, t := range tools {
			list[i] = tool{Type: "function", Name: t.Name, Description: t.Description, Parameters: schema.Fit(t.Parameters, p.dialect)}
		}
		out = append(append(append(out, `"tools":`...), wire.Marshal(list)...), ',')
	}
	if system != "" {
		out = append(append(append(out, `"instructions":`...), wire.Marshal(system)...), ',')
	}
	return append(out, `"input":[`...)
}

func (Protocol) Message(m *agentv1.Message, replay wire.Replay) wire.Pieces {
	switch m.Role {
	case agentv1.Role_ROLE_ASSISTANT:
		return wire.Pieces{wire.MarshalItems(assistantItems(m, replay))}
	case agentv1.Role_ROLE_TOOL:
		result := input{Type: "function_call_output", CallID: callID(m.ToolCallId), Output: new("")}
		return wire.MarshalAround(result, wire.TextOr(m.Text, wire.NoOutput))
	default:
		return wire.MarshalAround(input{Type: "message", Role: "user", Content: new("")}, wire.UserText(m))
	}
}

// assistantItems puts reasoning back where it was among the turn's other items.
func assistantItems(m *agentv1.Message, replay wire.Replay) (items []input) {
	calls, spoke := m.ToolCalls, false
	addText := func(text, phase string) {
		if strings.TrimSpace(text) != "" {
			items, spoke = append(items, input{Type: "message", Role: "assistant", Content: &text, Phase: phase}), true
		}
	}
	addCall := func(call *agentv1.ToolCall) {
		items = append(items, input{
			Type: "function_call", CallID: callID(call.Id), Name: wire.PlainName(call.Name), Arguments: string(wire.Arguments(call)),
		})
	}
	for _, stored := range wire.Kept[kept](m, replay.ModelID).Items {
		switch {
		case stored.Type == "message":
			addText(stored.Text, stored.Phase)
		case stored.Type == "reasoning" && !replay.Refused[stored.Encrypted]:
			summary := append([]part{}, stored.Summary...) // required, even if it is empty
			items = append(items, input{Type: "reasoning", ID: stored.ID, Encrypted: stored.Encrypted, Summary: summary})
		case stored.Type == "function_call" && len(calls) > 0:
			addCall(calls[0])
			calls = calls[1:]
		}
	}
	if !spoke {
		addText(m.Text, "")
	}
	for _, call := range calls {
		addCall(call)
	}
	// The API refuses reasoning that leads to nothing.
	if len(items) == 0 || items[len(items)-1].Type == "reasoning" {
		addText(wire.NoOutput, "")
	}
	return items
}

// callID shortens another provider's id to what the API takes, keeping different ids apart.
func callID(id string) string {
	const longest = 64
	if len(id) <= longest {
		return id
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))
}

func (Protocol) Join(messages []wire.Encoded) wire.Pieces { return wire.JoinWithCommas(messages) }

// Refused is the reasoning that an error names, or all so far if it names none. Another organization's key cannot decrypt it.
func (Protocol) Refused(f *wire.Fault, messages []wire.Encoded) []string {
	undecryptable := f.Mentions("invalid_encrypted_content") || f.Mentions("encrypted") && f.Mentions("verified", "decrypt")
	if !undecryptable && !f.Mentions("'rs_") {
		return nil
	}
	var all, named []string
	for _, m := range messages {
		for _, stored := range wire.Kept[kept](m.Message, m.Message.Model).Items {
			all = append(all, stored.Encrypted)
			if stored.ID != "" && mentionsID(f, stored.ID) {
				named = append(named, stored.Encrypted)
			}
		}
	}
	if len(named) > 0 {
		return named
	}
	return all
}

func mentionsID(f *wire.Fault, id string) bool {
	id = strings.ToLower(id)
	return f.Mentions(id+" ", id+"'", id+".", id+`"`, id+`\"`)
}
