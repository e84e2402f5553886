package scripted

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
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

func parseRequest(r *http.Request, body []byte) (*Request, error) {
	var wire struct {
		Model    string
		Tools    []struct{ Function Tool }
		Messages []struct {
			Role       string
			Content    string
			ToolCallID string     `json:"tool_call_id"`
			ToolCalls  []wireCall `json:"tool_calls"`
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return nil, err
	}
	request := &Request{Context: r.Context(), Header: r.Header, Body: body, Model: wire.Model}
	for _, tool := range wire.Tools {
		request.Tools = append(request.Tools, tool.Function)
	}
	for _, m := range wire.Messages {
		message := Message{Role: m.Role, Text: m.Content, ToolCallID: m.ToolCallID}
		for _, call := range m.ToolCalls {
			message.Calls = append(message.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		request.add(message)
	}
	return request, nil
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
