package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

type messageEvent struct {
	Type         string          `json:"type"`
	Error        json.RawMessage `json:"error"`
	Index        int             `json:"index"`
	ContentBlock block           `json:"content_block"`
	Message      struct {
		Usage messageUsage `json:"usage"`
	} `json:"message"`
	Delta struct {
		Text        string `json:"text"`
		Thinking    string `json:"thinking"`
		Signature   string `json:"signature"`
		PartialJSON string `json:"partial_json"`
		StopReason  string `json:"stop_reason"`
	} `json:"delta"`
	Usage messageUsage `json:"usage"`

	// A response that was not streamed.
	Content    []block `json:"content"`
	StopReason string  `json:"stop_reason"`
}

type messageUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

type messageDecoder struct {
	*draft
	blocks  []*openBlock
	byIndex map[int]*openBlock
	counted messageUsage
}

type openBlock struct {
	block
	words strings.Builder
	call  *draftCall
}

func (anthropic) newDecoder(d *draft) decoder {
	return &messageDecoder{draft: d, byIndex: map[int]*openBlock{}}
}

func (d *messageDecoder) event(data []byte) (last bool, err error) {
	if data[0] != '{' {
		return false, nil
	}
	var event messageEvent
	if err := json.Unmarshal(data, &event); err != nil {
		return false, fmt.Errorf("unreadable event: %w", err)
	}
	if present(event.Error) {
		return false, classify(0, nil, data)
	}
	switch event.Type {
	case "message_start":
		d.count(event.Message.Usage)
	case "content_block_start":
		d.byIndex[event.Index] = d.start(event.ContentBlock)
	case "content_block_delta":
		if open := d.byIndex[event.Index]; open != nil {
			open.Signature += event.Delta.Signature
			d.extend(open, event.Delta.Text+event.Delta.Thinking+event.Delta.PartialJSON)
		}
	case "message", "message_delta":
		for _, whole := range event.Content {
			d.start(whole)
		}
		d.count(event.Usage)
		d.stop(cmp.Or(event.Delta.StopReason, event.StopReason))
	}
	return event.Type == "message_stop", nil
}

func (d *messageDecoder) start(b block) *openBlock {
	open := &openBlock{block: b}
	d.blocks = append(d.blocks, open)
	switch b.Type {
	case "tool_use":
		open.call = d.addCall()
		open.call.id, open.call.name = b.ID, b.Name
	case "thinking":
		d.progress(Activity{Text: "thinking"})
		if b.Thinking != nil {
			d.extend(open, *b.Thinking)
		}
	default:
		d.extend(open, b.Text)
	}
	return open
}

func (d *messageDecoder) extend(open *openBlock, delta string) {
	switch open.Type {
	case "tool_use":
		d.addArguments(open.call, delta)
	case "thinking":
		open.words.WriteString(delta)
		d.addReasoning(delta)
	case "text":
		open.words.WriteString(delta)
		d.addText(delta)
	}
}

// count keeps the latest of each figure: they are cumulative, and later events may omit some.
func (d *messageDecoder) count(u messageUsage) {
	before := d.counted
	u = messageUsage{cmp.Or(u.Input, before.Input), cmp.Or(u.CacheRead, before.CacheRead), cmp.Or(u.CacheWrite, before.CacheWrite), cmp.Or(u.Output, before.Output)}
	d.counted, d.usage = u, tokens{u.Input + u.CacheRead + u.CacheWrite, u.CacheRead, u.CacheWrite, u.Output}
}

func (d *messageDecoder) stop(reason string) {
	switch reason {
	case "":
	case "max_tokens", "model_context_window_exceeded":
		d.ending = cutOff
	case "refusal":
		d.ending = declined
	default:
		d.ending = complete
	}
}

// finish keeps the order of the blocks if any is signed. Calls are kept as placeholders.
func (d *messageDecoder) finish() {
	var kept []block
	signed := false
	for _, open := range d.blocks {
		words := open.words.String()
		switch {
		case open.call != nil:
			if open.call.arguments.Len() == 0 && present(open.Input) {
				open.call.arguments.Write(open.Input)
			}
			kept = append(kept, block{Type: open.Type})
		case open.Type == "text":
			kept = append(kept, block{Type: open.Type, Text: words})
		case open.Type == "thinking" && (open.Signature != "" || d.ending == complete):
			kept, signed = append(kept, block{Type: open.Type, Thinking: &words, Signature: open.Signature}), true
		case open.Type == "redacted_thinking":
			kept, signed = append(kept, block{Type: open.Type, Data: open.Data}), true
		}
	}
	if signed {
		d.provider.Blocks = kept
	}
}
