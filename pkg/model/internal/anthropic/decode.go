package anthropic

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/model/internal/wire"
)

type event struct {
	Type         string          `json:"type"`
	Error        json.RawMessage `json:"error"`
	Index        int             `json:"index"`
	ContentBlock block           `json:"content_block"`
	// Message is an object in message_start, and text in the errors of some gateways.
	Message json.RawMessage `json:"message"`
	Delta   struct {
		Text        string `json:"text"`
		Thinking    string `json:"thinking"`
		Signature   string `json:"signature"`
		PartialJSON string `json:"partial_json"`
		StopReason  string `json:"stop_reason"`
	} `json:"delta"`
	Usage usage `json:"usage"`

	// A response that was not streamed.
	Content    []block `json:"content"`
	StopReason string  `json:"stop_reason"`
}

type usage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
	wire.Charge
}

type decoder struct {
	*wire.Draft
	blocks  []*openBlock
	byIndex map[int]*openBlock
	// silentWork is what the model is doing in a block that may show nothing until it closes.
	silentWork string
	counted    usage
}

type openBlock struct {
	block
	words, signature strings.Builder
	call             *wire.DraftCall
}

func (Protocol) Read(response *http.Response, reply *wire.Draft) error {
	var events io.Reader = response.Body
	if strings.HasPrefix(response.Header.Get("Content-Type"), eventStreamType) {
		events = &frameReader{frames: response.Body}
	}
	return wire.ReadEvents(events, &decoder{Draft: reply, byIndex: map[int]*openBlock{}}, reply)
}

func (d *decoder) Event(data []byte) (last bool, err error) {
	var e event
	if wire.Unmarshal(data, &e) != nil {
		return false, wire.Unreadable(data)
	}
	if wire.Present(e.Error) || e.Type == "" || strings.HasSuffix(e.Type, "error") {
		return false, wire.Classify(0, nil, data)
	}
	switch e.Type {
	case "ping":
		if d.silentWork != "" {
			d.Working(d.silentWork)
		}
	case "message_start":
		var started struct{ Usage usage }
		_ = json.Unmarshal(e.Message, &started) // without usage, the bill is an estimate
		d.count(started.Usage)
		d.Working(wire.Thinking)
	case "content_block_start":
		d.Hold(len(data))
		d.byIndex[e.Index] = d.start(e.ContentBlock)
	case "content_block_delta":
		open := d.byIndex[e.Index]
		if open == nil {
			return false, wire.Unreadable(data)
		}
		if e.Delta.Signature != "" {
			d.Hold(len(e.Delta.Signature))
			open.signature.WriteString(e.Delta.Signature)
		}
		d.extend(open, e.Delta.Text+e.Delta.Thinking+e.Delta.PartialJSON)
	case "content_block_stop":
		if d.silentWork != "" {
			d.Working(d.silentWork)
		}
		d.silentWork = ""
	case "message", "message_delta":
		for _, whole := range e.Content {
			d.start(whole)
		}
		d.count(e.Usage)
		return false, d.stop(cmp.Or(e.Delta.StopReason, e.StopReason))
	case "message_stop":
		return true, nil
	default:
		// The API adds kinds of event, but a piece of a block under an unknown name is damage.
		if e.Delta.Text+e.Delta.PartialJSON != "" {
			return false, wire.Unreadable(data)
		}
	}
	return false, nil
}

func (d *decoder) start(b block) *openBlock {
	open := &openBlock{block: b}
	open.signature.WriteString(b.Signature)
	d.blocks, d.silentWork = append(d.blocks, open), ""
	switch b.Type {
	case "tool_use":
		d.silentWork, open.call = wire.WritingCall, d.AddCall()
		open.call.ID, open.call.Name = b.ID, b.Name
	case "thinking", "redacted_thinking":
		d.silentWork = wire.Thinking
		d.Working(wire.Thinking)
		if b.Thinking != nil {
			d.extend(open, *b.Thinking)
		}
	case "server_tool_use":
		d.silentWork = wire.Searching
		d.Working(wire.Searching)
	case "web_search_tool_result":
		d.addSources(gjson.ParseBytes(wire.Marshal(b.Content)))
	default:
		d.extend(open, b.Text)
	}
	return open
}

// addSources takes a list of results. A search that failed has an object instead, and costs nothing.
func (d *decoder) addSources(results gjson.Result) {
	if !results.IsArray() {
		return
	}
	d.Searches++
	for _, result := range results.Array() {
		d.Sources = append(d.Sources, wire.Source{Title: result.Get("title").Str, URL: result.Get("url").Str})
	}
}

func (d *decoder) extend(open *openBlock, delta string) {
	switch open.Type {
	case "tool_use":
		d.AddArguments(open.call, delta)
	case "thinking":
		open.words.WriteString(delta)
		d.AddReasoning(delta)
	case "text":
		open.words.WriteString(delta)
		d.AddText(delta)
	}
}

// count keeps the latest of each figure: they are cumulative, and later events may omit some.
func (d *decoder) count(u usage) {
	c := &d.counted
	c.Input, c.Output = cmp.Or(u.Input, c.Input), cmp.Or(u.Output, c.Output)
	c.CacheRead, c.CacheWrite = cmp.Or(u.CacheRead, c.CacheRead), cmp.Or(u.CacheWrite, c.CacheWrite)
	d.Usage = wire.Tokens{Input: c.Input + c.CacheRead + c.CacheWrite, Cached: c.CacheRead, CacheWrite: c.CacheWrite, Output: c.Output}
	d.Cost = cmp.Or(u.Dollars(), d.Cost)
}

func (d *decoder) stop(reason string) error {
	d.silentWork = ""
	switch reason {
	case "":
	case "max_tokens", "model_context_window_exceeded", "pause_turn":
		d.Ending = wire.CutOff
	case "refusal":
		d.Ending = wire.Declined
	case "schema_enforcement_failed":
		return &wire.Fault{Kind: wire.Malformed, Message: "the tool call did not match its schema"}
	default:
		d.Ending = wire.Complete
	}
	return nil
}

// Finish keeps the order of the blocks if any is signed.
func (d *decoder) Finish() {
	var blocks []block
	signed := false
	for _, open := range d.blocks {
		words := open.words.String()
		switch {
		case open.call != nil:
			if open.call.Arguments.Len() == 0 && wire.Present(open.Input) {
				open.call.Arguments.Write(open.Input)
			}
			blocks = append(blocks, block{Type: open.Type})
		case open.Type == "text":
			blocks = append(blocks, block{Type: open.Type, Text: words})
		case open.Type == "thinking" && (open.signature.Len() > 0 || d.Ending == wire.Complete):
			blocks, signed = append(blocks, block{Type: open.Type, Thinking: &words, Signature: open.signature.String()}), true
		case open.Type == "redacted_thinking":
			blocks, signed = append(blocks, block{Type: open.Type, Data: open.Data}), true
		}
	}
	if signed {
		d.Kept = kept{blocks}
	}
}
