package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

type chatChunk struct {
	Error   json.RawMessage `json:"error"`
	Object  string          `json:"object"`
	Choices []struct {
		Delta        *chatDelta      `json:"delta"`
		Message      *chatDelta      `json:"message"`
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
		Total      int64 `json:"total_tokens"`
		CacheHits  int64 `json:"prompt_cache_hit_tokens"`
		Details    struct {
			Cached     int64 `json:"cached_tokens"`
			CacheWrite int64 `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
}

type chatDelta struct {
	Content          any              `json:"content"`
	Refusal          string           `json:"refusal"`
	ReasoningContent string           `json:"reasoning_content"`
	Reasoning        any              `json:"reasoning"`
	ReasoningDetails []map[string]any `json:"reasoning_details"`
	ExtraContent     json.RawMessage  `json:"extra_content"`
	ToolCalls        []callDelta      `json:"tool_calls"`
}

type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

type chatDecoder struct {
	*draft
	byID    map[string]*draftCall
	byIndex map[int]*draftCall
	details []map[string]any
	refused bool
}

func (openAI) newDecoder(d *draft) decoder { return &chatDecoder{draft: d} }

func (d *chatDecoder) event(data []byte) (last bool, err error) {
	switch {
	case string(data) == "[DONE]":
		return true, nil
	case data[0] == '[':
		return false, classify(0, nil, data)
	case data[0] != '{':
		return false, nil // a keep-alive
	}
	var chunk chatChunk
	if err := json.Unmarshal(data, &chunk); err != nil {
		return false, fmt.Errorf("unreadable event: %w", err)
	}
	if present(chunk.Error) || chunk.Object == "error" {
		return false, classify(0, nil, data)
	}
	if u := chunk.Usage; u != nil && u.Prompt+u.Completion > 0 {
		// Gemini counts thinking in the total alone.
		d.usage = tokens{u.Prompt, max(u.Details.Cached, u.CacheHits), u.Details.CacheWrite, max(u.Completion, u.Total-u.Prompt)}
	}
	if len(chunk.Choices) == 0 {
		return false, nil
	}
	choice := chunk.Choices[0]
	if present(choice.Error) {
		return false, classify(0, nil, choice.Error)
	}
	if delta := cmp.Or(choice.Delta, choice.Message); delta != nil {
		d.delta(delta)
	}
	switch reason := strings.ToLower(choice.FinishReason); {
	case reason == "error", reason == "abort", reason == "insufficient_system_resource", strings.Contains(reason, "malformed_function_call"):
		return false, fmt.Errorf("the server stopped with %q", reason)
	case d.refused, strings.HasPrefix(reason, "content_filter"):
		d.ending = declined
	case reason == "length", reason == "max_tokens", reason == "model_length":
		d.ending = cutOff
	case reason != "" && reason != "null":
		d.ending = max(d.ending, complete)
	}
	return false, nil
}

func (d *chatDecoder) delta(delta *chatDelta) {
	// Servers that send both names send the same text in each.
	if reasoning, _ := delta.Reasoning.(string); reasoning != "" && delta.ReasoningContent == "" {
		d.provider.ReasoningField = "reasoning"
		d.addReasoning(reasoning)
	}
	d.addReasoning(delta.ReasoningContent)
	for _, detail := range delta.ReasoningDetails {
		d.details = append(d.details, detail)
		d.progress(Activity{Text: "thinking"})
	}
	addContent(delta.Content, d.addText, d.addReasoning)
	d.addText(delta.Refusal)
	d.refused = d.refused || delta.Refusal != ""
	for _, piece := range delta.ToolCalls {
		d.extend(d.callFor(piece), piece)
	}
	if present(delta.ExtraContent) {
		d.provider.ExtraContent = delta.ExtraContent
	}
}

// addContent takes a string or a list of parts.
func addContent(content any, text, reasoning func(string)) {
	switch content := content.(type) {
	case string:
		text(content)
	case []any:
		for _, part := range content {
			fields, _ := part.(map[string]any)
			addContent(fields["text"], text, reasoning)
			addContent(fields["thinking"], reasoning, reasoning)
		}
	}
}

// callFor finds the call that a piece belongs to. Neither its id nor its index can be relied on.
func (d *chatDecoder) callFor(piece callDelta) *draftCall {
	if d.byID == nil {
		d.byID, d.byIndex = map[string]*draftCall{}, map[int]*draftCall{}
	}
	var call *draftCall
	if piece.Index != nil {
		call = d.byIndex[*piece.Index]
	}
	if call == nil && len(d.calls) > 0 {
		// A signature may come alone, before or after the rest of its call.
		latest := d.calls[len(d.calls)-1]
		signatureAlone := piece.Function.Name == "" && !present(piece.Function.Arguments) && present(piece.ExtraContent)
		if piece.Index == nil || signatureAlone || latest.name == "" && latest.id == "" && latest.extra != nil {
			call = latest
		}
	}
	if known := d.byID[piece.ID]; known != nil && call != nil && call.id != piece.ID {
		call = known
	}
	if call == nil || startsAnother(call, piece) {
		call = d.addCall()
	}
	if piece.ID != "" {
		call.id, d.byID[piece.ID] = piece.ID, call
	}
	if piece.Index != nil {
		d.byIndex[*piece.Index] = call
	}
	return call
}

func startsAnother(call *draftCall, piece callDelta) bool {
	if piece.ID != "" && call.id != "" {
		return piece.ID != call.id
	}
	// With no ids to go by, a name after finished arguments is the only sign.
	soFar := call.arguments.String()
	return piece.Function.Name != "" && call.name != "" && strings.HasSuffix(soFar, "}") && json.Valid([]byte(soFar)) &&
		(piece.Function.Name != call.name || argumentsOf(piece) != "" || piece.ID != "")
}

func (d *chatDecoder) extend(call *draftCall, piece callDelta) {
	call.name = cmp.Or(piece.Function.Name, call.name)
	d.addArguments(call, argumentsOf(piece))
	if present(piece.ExtraContent) {
		call.extra = piece.ExtraContent
	}
}

// argumentsOf takes a piece of JSON text, or a whole object.
func argumentsOf(piece callDelta) (text string) {
	if raw := piece.Function.Arguments; present(raw) && json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

func (d *chatDecoder) finish() {
	// A signature that came beside the calls belongs to the first.
	if len(d.calls) > 0 && d.calls[0].extra == nil {
		d.calls[0].extra, d.provider.ExtraContent = d.provider.ExtraContent, nil
	}
	d.provider.ReasoningDetails = joinDetails(d.details)
}

// joinDetails rebuilds OpenRouter's signed reasoning blocks from their streamed pieces.
func joinDetails(pieces []map[string]any) (blocks []map[string]any) {
	var text strings.Builder
	var open string
	for _, piece := range pieces {
		kind, _ := piece["type"].(string)
		field := strings.TrimPrefix(kind, "reasoning.")
		joinable := field == "text" || field == "summary"
		if key := fmt.Sprint(kind, piece["index"]); key != open || !joinable {
			blocks, open = append(blocks, map[string]any{}), key
			text.Reset()
		}
		block := blocks[len(blocks)-1]
		maps.DeleteFunc(piece, func(_ string, value any) bool { return value == nil || value == "" })
		maps.Copy(block, piece)
		if joinable {
			more, _ := piece[field].(string)
			text.WriteString(more)
			block[field] = text.String()
		}
	}
	return blocks
}
