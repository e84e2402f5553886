package chat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/model/internal/wire"
)

type chunk struct {
	Error   json.RawMessage `json:"error"`
	Object  string          `json:"object"`
	Choices []struct {
		Delta        *delta          `json:"delta"`
		Message      *delta          `json:"message"`
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage *usage `json:"usage"`
}

type usage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Total      int64 `json:"total_tokens"`
	CacheHits  int64 `json:"prompt_cache_hit_tokens"`
	Details    struct {
		Cached     int64 `json:"cached_tokens"`
		CacheWrite int64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	wire.Charge
}

type delta struct {
	Content          any               `json:"content"`
	Refusal          string            `json:"refusal"`
	ReasoningContent string            `json:"reasoning_content"`
	Reasoning        any               `json:"reasoning"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details"`
	ExtraContent     json.RawMessage   `json:"extra_content"`
	ToolCalls        []callDelta       `json:"tool_calls"`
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

type decoder struct {
	*wire.Draft
	byID    map[string]*wire.DraftCall
	byIndex map[int]*wire.DraftCall
	kept    kept
	details details
}

func (Protocol) Read(response *http.Response, reply *wire.Draft) error {
	return wire.ReadEvents(response.Body, &decoder{Draft: reply}, reply)
}

func (d *decoder) Event(data []byte) (last bool, err error) {
	var chunk chunk
	if wire.Unmarshal(data, &chunk) != nil {
		return false, wire.Unreadable(data)
	}
	if chunk.Usage != nil {
		d.count(chunk.Usage)
	}
	if wire.Present(chunk.Error) || chunk.Object == "error" || len(chunk.Choices) == 0 && !isHarmless(data, &chunk) {
		return false, wire.Classify(0, nil, data)
	}
	if len(chunk.Choices) == 0 {
		return false, nil
	}
	choice := chunk.Choices[0]
	if wire.Present(choice.Error) {
		return false, wire.Classify(0, nil, choice.Error)
	}
	if delta := cmp.Or(choice.Delta, choice.Message); delta != nil && !d.delta(delta) {
		return false, wire.Unreadable(data)
	}
	return false, d.stop(strings.ToLower(choice.FinishReason))
}

// isHarmless tells a chunk that merely has no choices from an error of an unusual shape.
func isHarmless(data []byte, chunk *chunk) bool {
	fields := gjson.ParseBytes(data)
	for _, name := range []string{"message", "detail", "errors", "error_message", "error_msg", "base_resp.status_code"} {
		if value := fields.Get(name); value.Str != "" || value.Num != 0 || value.IsObject() || value.Get("#").Int() > 0 {
			return false
		}
	}
	isChunk := chunk.Choices != nil || chunk.Usage != nil || chunk.Object == "chat.completion.chunk"
	return isChunk || wire.IsKeepAlive(cmp.Or(fields.Get("type").Str, chunk.Object)) || len(fields.Map()) == 0
}

func (d *decoder) count(u *usage) {
	if u.Prompt+u.Completion > 0 {
		d.Usage = wire.Tokens{
			Input: u.Prompt, Cached: max(u.Details.Cached, u.CacheHits), CacheWrite: u.Details.CacheWrite,
			Output: max(u.Completion, u.Total-u.Prompt), // Gemini counts thinking in the total alone
		}
	}
	d.Cost = cmp.Or(u.Dollars(), d.Cost)
}

func (d *decoder) stop(reason string) error {
	switch {
	case reason == "", reason == "null":
	case strings.Contains(reason, "malformed_function_call"):
		return &wire.Fault{Kind: wire.Malformed, Message: "the server could not parse the tool call"}
	case wire.ContainsAny(reason, "error", "abort", "cancel", "timeout", "fail", "interrupt", "insufficient_system_resource"):
		return fmt.Errorf("the server stopped with %q", reason)
	case wire.ContainsAny(reason, "content_filter", "safety", "sensitive", "recitation", "refusal", "prohibited", "blocklist", "guardrail"):
		d.Ending = wire.Declined
	case wire.ContainsAny(reason, "length", "max_tokens", "max_output_tokens", "token_limit", "context_window"):
		d.Ending = max(d.Ending, wire.CutOff)
	default:
		d.Ending = max(d.Ending, wire.Complete)
	}
	return nil
}

// delta reports whether it could read the content.
func (d *decoder) delta(delta *delta) bool {
	// Servers that send both names send the same text in each.
	if reasoning, _ := delta.Reasoning.(string); reasoning != "" && delta.ReasoningContent == "" {
		d.kept.ReasoningField = "reasoning"
		d.AddReasoning(reasoning)
	}
	d.AddReasoning(delta.ReasoningContent)
	for _, piece := range delta.ReasoningDetails {
		d.Hold(d.details.add(piece))
		d.Working(wire.Thinking)
	}
	readable := addContent(delta.Content, d.AddText, d.AddReasoning)
	if delta.Refusal != "" {
		d.AddText(delta.Refusal)
		d.Ending = wire.Declined
	}
	for _, piece := range delta.ToolCalls {
		d.extend(d.callFor(piece), piece)
	}
	if wire.Present(delta.ExtraContent) {
		d.kept.ExtraContent = delta.ExtraContent
	}
	return readable
}

// addContent takes a string or a list of parts, and reports whether it was given one.
func addContent(content any, text, reasoning func(string)) bool {
	switch content := content.(type) {
	case nil:
	case string:
		text(content)
	case []any:
		for _, part := range content {
			fields, ok := part.(map[string]any)
			if !ok || !addContent(fields["text"], text, reasoning) || !addContent(fields["thinking"], reasoning, reasoning) {
				return false
			}
		}
	default:
		return false
	}
	return true
}

func (d *decoder) Finish() {
	// A signature that came beside the calls belongs to the first.
	if len(d.Calls) > 0 && d.Calls[0].Extra == nil {
		d.Calls[0].Extra, d.kept.ExtraContent = d.kept.ExtraContent, nil
	}
	d.kept.ReasoningDetails = d.details.blocks
	d.moveInlineThoughts()
	if k := d.kept; k.ReasoningField != "" || k.ReasoningDetails != nil || k.ExtraContent != nil {
		d.Kept = k
	}
}

// moveInlineThoughts is for a server with no reasoning parser, which leaves the thoughts in the text.
func (d *decoder) moveInlineThoughts() {
	rest, opened := strings.CutPrefix(strings.TrimSpace(d.Text.String()), "<think>")
	if !opened || d.Reasoning.Len() > 0 {
		return
	}
	if thoughts, answer, closed := strings.Cut(rest, "</think>"); closed || d.Ending == wire.CutOff {
		d.Text.Reset()
		d.Text.WriteString(strings.TrimSpace(answer))
		d.Reasoning.WriteString(strings.TrimSpace(thoughts))
		d.kept.ReasoningField = inlineReasoning
	}
}
