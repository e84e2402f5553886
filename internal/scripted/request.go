package scripted

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// noteOpening starts Skein's own words to a model, which travel as user messages.
const noteOpening = "<system-reminder>"

// Request is one call to the model.
type Request struct {
	// Context ends when the client goes away or the server closes.
	Context context.Context
	Header  http.Header
	Body    []byte

	Model  string
	System string
	Tools  []Tool
	// Search is set if the provider's own web search is offered.
	Search bool
	// Messages is the conversation, without the system message.
	Messages []Message

	// Prompt is the user's latest message. Skein's own notes do not count.
	Prompt string
	// Turn is the number of answers that the model has given since Prompt.
	Turn int
	// Note is the latest of Skein's notes since the model last answered.
	Note string
	// LastTool is the latest tool result.
	LastTool string
}

// Message is one entry of a conversation.
type Message struct {
	// Role is user, assistant or tool.
	Role       string
	Text       string
	Calls      []Call
	ToolCallID string
}

// Tool is a tool that the model was offered.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// ToolNames lists the tools offered, in order.
func (r *Request) ToolNames() []string {
	names := make([]string, len(r.Tools))
	for i, tool := range r.Tools {
		names[i] = tool.Name
	}
	return names
}

// Offers reports whether the model may call the tool.
func (r *Request) Offers(tool string) bool { return slices.Contains(r.ToolNames(), tool) }

// text is content that comes as a string, or in parts.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []struct{ Text text }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*t += part.Text
	}
	return err
}

// fromModel returns the model's turn that is being read, and begins one if the last message is not.
func (r *Request) fromModel() *Message {
	if n := len(r.Messages); n == 0 || r.Messages[n-1].Role != "assistant" {
		r.add(Message{Role: "assistant"})
	}
	return &r.Messages[len(r.Messages)-1]
}

// checkTools refuses what the providers do. A limit of 0 is none.
func (r *Request) checkTools(limit int) error {
	if limit > 0 && len(r.Tools) > limit {
		return fmt.Errorf("invalid 'tools': array too long. Expected an array with maximum length %d, but got %d", limit, len(r.Tools))
	}
	for _, tool := range r.Tools {
		for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
			if gjson.GetBytes(tool.Parameters, keyword).Exists() {
				return fmt.Errorf("invalid schema for %s: %s is not supported at the top level", tool.Name, keyword)
			}
		}
	}
	return nil
}

func (r *Request) add(m Message) {
	switch {
	case m.Role == "system":
		r.System = m.Text
		return
	case m.Role == "assistant":
		r.Turn++
		r.Note = ""
	case m.Role == "tool":
		r.LastTool = m.Text
	case strings.HasPrefix(m.Text, noteOpening):
		r.Note = m.Text
	default:
		r.Prompt, r.Turn = m.Text, 0
	}
	r.Messages = append(r.Messages, m)
}
