package scripted

import (
	"encoding/json"
	"fmt"
)

// mostOpenAITools is the limit on both of OpenAI's protocols.
const mostOpenAITools = 128

type wireCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func parseChat(request *Request) error {
	var wire struct {
		Model    string
		Tools    []struct{ Function Tool }
		Messages []struct {
			Role       string
			Content    text
			ToolCallID string     `json:"tool_call_id"`
			ToolCalls  []wireCall `json:"tool_calls"`
		}
	}
	if err := json.Unmarshal(request.Body, &wire); err != nil {
		return err
	}
	request.Model = wire.Model
	for _, tool := range wire.Tools {
		request.Tools = append(request.Tools, tool.Function)
	}
	for _, m := range wire.Messages {
		message := Message{Role: m.Role, Text: string(m.Content), ToolCallID: m.ToolCallID}
		for _, call := range m.ToolCalls {
			message.Calls = append(message.Calls, Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		request.add(message)
	}
	return request.checkTools(mostOpenAITools)
}

func renderChat(r Reply, _ *Request) []byte {
	delta, finish := object{"role": "assistant", "content": r.Text}, "stop"
	if r.Reasoning != "" {
		delta["reasoning_content"] = r.Reasoning
	}
	if len(r.Calls) > 0 {
		calls := make([]wireCall, len(r.Calls))
		for i, call := range r.Calls {
			calls[i] = wireCall{Index: i, ID: call.ID}
			calls[i].Function.Name, calls[i].Function.Arguments = call.Name, call.Arguments
		}
		delta["tool_calls"], finish = calls, "tool_calls"
	}
	return fmt.Appendf(nil, `data: {"choices":[{"index":0,"delta":%s}]}

data: {"choices":[{"index":0,"delta":{},"finish_reason":%q}]}

data: {"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}

data: [DONE]

`, encode(delta), finish, r.Usage.Input, r.Usage.Output, r.Usage.Cached)
}
