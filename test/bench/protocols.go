package main

import (
	"fmt"
	"net/http"
)

// sendCompletion answers in OpenAI's Chat Completions.
func sendCompletion(w http.ResponseWriter, answer reply, stream bool) {
	message, finish := object{"role": "assistant", "content": answer.text}, "stop"
	if call := answer.call; call != nil {
		function := object{"name": call.name, "arguments": call.arguments}
		message["content"], finish = "", "tool_calls"
		message["tool_calls"] = []object{{"index": 0, "id": fmt.Sprint("call_", answer.number), "type": "function", "function": function}}
	}
	field, contentType, frame := "message", "application/json", "%s"
	if stream {
		field, contentType, frame = "delta", "text/event-stream", "data: %s\n\ndata: [DONE]\n\n"
	}
	w.Header().Set("Content-Type", contentType)
	fmt.Fprintf(w, frame, encode(object{
		"id": "bench", "model": "bench", "choices": []object{{"index": 0, field: message, "finish_reason": finish}},
		"usage": object{"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
	}))
}

// claudeTools are Claude Code's names for the tools that the model calls.
var claudeTools = map[string]string{"read_file": "Read", "workflow": "Workflow"}

// sendMessage answers Claude Code, in a stream of Anthropic's Messages.
func sendMessage(w http.ResponseWriter, answer reply) {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": answer.text}, "end_turn"
	if call := answer.call; call != nil {
		block = object{"type": "tool_use", "id": fmt.Sprint("toolu_", answer.number), "name": claudeTools[call.name], "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": call.arguments}, "tool_use"
	}
	message := object{
		"id": fmt.Sprint("msg_", answer.number), "type": "message", "role": "assistant", "model": "bench",
		"content": []any{}, "usage": object{"input_tokens": 100, "output_tokens": 0},
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []object{
		{"type": "message_start", "message": message},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": 10}},
		{"type": "message_stop"},
	} {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], encode(event))
	}
}
