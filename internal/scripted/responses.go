package scripted

import (
	"encoding/json"
	"fmt"
	"maps"
)

func parseResponses(request *Request) error {
	var wire struct {
		Model, Instructions string
		Tools               []struct {
			Tool
			Type string
		}
		Input []struct {
			Type, Role, ID, Name, Arguments string
			Content, Output                 text
			CallID                          string `json:"call_id"`
			Encrypted                       string `json:"encrypted_content"`
		}
	}
	if err := json.Unmarshal(request.Body, &wire); err != nil {
		return err
	}
	request.Model, request.System = wire.Model, wire.Instructions
	for _, tool := range wire.Tools {
		if tool.Type == "web_search" {
			request.Search = true
		} else {
			request.Tools = append(request.Tools, tool.Tool)
		}
	}
	for _, item := range wire.Input {
		switch {
		case item.ID != "" && item.Encrypted == "":
			return fmt.Errorf("item with id '%s' not found: items are not persisted when `store` is false", item.ID)
		case item.Type == "reasoning":
			request.fromModel()
		case item.Type == "function_call":
			turn := request.fromModel()
			turn.Calls = append(turn.Calls, Call{ID: item.CallID, Name: item.Name, Arguments: item.Arguments})
		case item.Type == "function_call_output":
			request.add(Message{Role: "tool", Text: string(item.Output), ToolCallID: item.CallID})
		case item.Role == "assistant":
			request.fromModel().Text += string(item.Content)
		default:
			request.add(Message{Role: item.Role, Text: string(item.Content)})
		}
	}
	return request.checkTools(mostOpenAITools)
}

func renderResponses(r Reply, request *Request) []byte {
	var stream events
	output := []object{}
	add := func(item object, deltaType, delta string) {
		index := len(output)
		item["id"], output = fmt.Sprint("item_", index), append(output, item)
		stream.add("response.output_item.added", object{"output_index": index, "item": begun(item)})
		if delta != "" {
			stream.add("response."+deltaType+".delta", object{"output_index": index, "delta": delta})
		}
		stream.add("response.output_item.done", object{"output_index": index, "item": item})
	}
	stream.add("response.created", object{"response": object{"id": "resp_1", "status": "in_progress"}})
	if r.Reasoning != "" {
		summary := []object{{"type": "summary_text", "text": r.Reasoning}}
		add(object{"type": "reasoning", "summary": summary, "encrypted_content": seal(r.Reasoning)}, "reasoning_summary_text", r.Reasoning)
	}
	if request.Search && r.Sources != nil {
		add(object{"type": "web_search_call", "status": "completed", "action": object{"sources": r.sources()}}, "", "")
	}
	if r.Text != "" {
		content := []object{{"type": "output_text", "text": r.Text}}
		add(object{"type": "message", "role": "assistant", "content": content}, "output_text", r.Text)
	}
	for _, call := range r.Calls {
		item := object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": call.Arguments}
		add(item, "function_call_arguments", call.Arguments)
	}
	usage := object{
		"input_tokens": r.Usage.Input, "input_tokens_details": object{"cached_tokens": r.Usage.Cached}, "output_tokens": r.Usage.Output,
		"total_tokens": r.Usage.Input + r.Usage.Output,
	}
	stream.add("response.completed", object{"response": object{"id": "resp_1", "status": "completed", "output": output, "usage": usage}})
	return stream
}

// begun gives an item as it is announced, without what the deltas bring.
func begun(item object) object {
	empty := maps.Clone(item)
	delete(empty, "encrypted_content")
	for field, nothing := range (object{"content": []object{}, "summary": []object{}, "arguments": ""}) {
		if empty[field] != nil {
			empty[field] = nothing
		}
	}
	return empty
}
