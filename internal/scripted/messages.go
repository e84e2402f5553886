package scripted

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

func parseMessages(request *Request) error {
	var wire struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		System    text
		Tools     []struct {
			Type, Name, Description string
			InputSchema             json.RawMessage `json:"input_schema"`
		}
		Messages []struct {
			Role    string
			Content []messageBlock
		}
	}
	if err := json.Unmarshal(request.Body, &wire); err != nil {
		return err
	}
	if wire.MaxTokens == 0 {
		return errors.New("max_tokens: field required")
	}
	request.Model, request.System = wire.Model, string(wire.System)
	for _, tool := range wire.Tools {
		if strings.HasPrefix(tool.Type, "web_search") {
			request.Search = true
		} else {
			request.Tools = append(request.Tools, Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.InputSchema})
		}
	}
	for i, m := range wire.Messages {
		for j, block := range m.Content {
			if err := block.addTo(request, m.Role); err != nil {
				return fmt.Errorf("messages.%d.content.%d: %w", i, j, err)
			}
		}
	}
	return request.checkTools(0)
}

type messageBlock struct {
	Type, Text, Thinking, Signature, ID, Name string
	Input                                     json.RawMessage
	ToolUseID                                 string `json:"tool_use_id"`
	Content                                   text
}

func (b messageBlock) addTo(request *Request, role string) error {
	switch {
	case b.Type == "thinking" && b.Signature != seal(b.Thinking):
		return errors.New("invalid `signature` in `thinking` block")
	case b.Type == "text" && strings.TrimSpace(b.Text) == "":
		return errors.New("text content blocks must be non-empty")
	case b.Type == "tool_use":
		turn := request.fromModel()
		turn.Calls = append(turn.Calls, Call{ID: b.ID, Name: b.Name, Arguments: string(b.Input)})
	case b.Type == "tool_result":
		request.add(Message{Role: "tool", Text: string(b.Content), ToolCallID: b.ToolUseID})
	case role == "assistant":
		request.fromModel().Text += b.Text
	default:
		request.add(Message{Role: role, Text: b.Text})
	}
	return nil
}

func renderMessages(r Reply, request *Request) []byte {
	var stream events
	index, stop := 0, "end_turn"
	add := func(block object, deltas ...object) {
		stream.add("content_block_start", object{"index": index, "content_block": block})
		for _, delta := range deltas {
			stream.add("content_block_delta", object{"index": index, "delta": delta})
		}
		stream.add("content_block_stop", object{"index": index})
		index++
	}
	usage := object{"input_tokens": r.Usage.Input - r.Usage.Cached, "cache_read_input_tokens": r.Usage.Cached, "output_tokens": 1}
	stream.add("message_start", object{"message": object{"role": "assistant", "usage": usage}})
	if r.Reasoning != "" {
		add(object{"type": "thinking", "thinking": ""},
			object{"type": "thinking_delta", "thinking": r.Reasoning}, object{"type": "signature_delta", "signature": seal(r.Reasoning)})
	}
	if request.Search && r.Sources != nil {
		add(object{"type": "server_tool_use", "id": "search", "name": "web_search"})
		add(object{"type": "web_search_tool_result", "tool_use_id": "search", "content": r.sources()})
	}
	if r.Text != "" {
		add(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": r.Text})
	}
	for _, call := range r.Calls {
		stop = "tool_use"
		add(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}},
			object{"type": "input_json_delta", "partial_json": call.Arguments})
	}
	stream.add("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": r.Usage.Output}})
	stream.add("message_stop", object{})
	return stream
}
