package anthropic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/model/internal/schema"
	"github.com/skein/skein/pkg/model/internal/wire"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// kept is what a turn stores for its provider.
type kept struct {
	// Blocks is the content of a turn that has thinking in it. Its calls are placeholders.
	Blocks []block `json:"blocks,omitempty"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`

	Thinking  *string `json:"thinking,omitempty"`
	Signature string  `json:"signature,omitempty"`
	Data      string  `json:"data,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	ToolUseID string `json:"tool_use_id,omitempty"`
	Content   any    `json:"content,omitempty"`
	IsError   bool   `json:"is_error,omitempty"`
}

// seal identifies a block of thinking. Servers that copy the API may leave theirs unsigned.
func (b block) seal() string { return cmp.Or(b.Signature, b.Data, "unsigned") }

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	// Eager has a long argument arrive as it is written, and not after minutes of silence.
	Eager bool `json:"eager_input_streaming,omitempty"`
}

// Preamble marks the tools and the instructions apart, as agents of different types share only the tools.
func (p Protocol) Preamble(system string, tools []wire.Tool) []byte {
	out := []byte("{")
	addMarked := func(name string, items []byte) {
		out = append(append(out, `"`+name+`":[`...), bytes.TrimSuffix(items, []byte("}"))...)
		out = append(out, wire.CacheMark+"],"...)
	}
	if len(tools) > 0 {
		list := make([]tool, len(tools))
		for i, t := range tools {
			list[i] = tool{t.Name, t.Description, schema.Fit(t.Parameters, p.dialect), !p.noEagerInput}
		}
		addMarked("tools", wire.MarshalItems(list))
	}
	if strings.TrimSpace(system) != "" {
		addMarked("system", wire.Marshal(block{Type: "text", Text: system}))
	}
	return append(out, `"messages":[`...)
}

// Message encodes content blocks alone, for Join to group by speaker.
func (Protocol) Message(m *agentv1.Message, replay wire.Replay) wire.Pieces {
	switch m.Role {
	case agentv1.Role_ROLE_ASSISTANT:
		return wire.Pieces{wire.MarshalItems(assistantBlocks(m, replay))}
	case agentv1.Role_ROLE_TOOL:
		text := wire.TextOr(m.Text, wire.NoOutput)
		return wire.MarshalAround(block{Type: "tool_result", ToolUseID: toolUseID(m.ToolCallId), Content: "", IsError: m.IsError}, text)
	default:
		return wire.Pieces{wire.Marshal(block{Type: "text", Text: wire.TextOr(wire.UserText(m), "(empty)")})}
	}
}

// assistantBlocks puts signed thinking back where it was among the turn's other blocks.
func assistantBlocks(m *agentv1.Message, replay wire.Replay) (blocks []block) {
	text, calls := m.Text, m.ToolCalls
	addText := func(part string) {
		if strings.TrimSpace(part) != "" {
			blocks = append(blocks, block{Type: "text", Text: part})
		}
	}
	addCall := func(call *agentv1.ToolCall) {
		use := block{Type: "tool_use", ID: toolUseID(call.Id), Name: wire.PlainName(call.Name), Input: wire.Arguments(call)}
		blocks = append(blocks, use)
	}
	for _, stored := range wire.Kept[kept](m, replay.ModelID).Blocks {
		switch {
		case stored.Type == "text":
			text = strings.TrimPrefix(text, stored.Text)
			addText(stored.Text)
		case stored.Type != "tool_use":
			if !replay.Refused[stored.seal()] {
				blocks = append(blocks, stored)
			}
		case len(calls) > 0:
			addCall(calls[0])
			calls = calls[1:]
		}
	}
	addText(text)
	for _, call := range calls {
		addCall(call)
	}
	if len(m.ToolCalls) == 0 && strings.TrimSpace(m.Text) == "" {
		addText(wire.NoOutput)
	}
	return blocks
}

// toolUseID fits another provider's id to the API's alphabet, keeping different ids apart.
func toolUseID(id string) string {
	var fitted strings.Builder
	for _, r := range id {
		if wire.IsNameCharacter(r) {
			fitted.WriteRune(r)
		} else {
			fitted.WriteString("_" + strconv.Itoa(int(r)) + "_")
		}
	}
	return fitted.String()
}

func (Protocol) Join(messages []wire.Encoded) wire.Pieces {
	marks := wire.CacheMarks(messages)
	comma, end, mark := []byte(","), []byte("]}"), []byte(wire.CacheMark)
	user, assistant := []byte(`{"role":"user","content":[`), []byte(`{"role":"assistant","content":[`)
	pieces := make(wire.Pieces, 0, 5*len(messages)+len(marks))
	for i, m := range messages {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		if starts := i == 0 || wire.EndsTurn(messages, i-1); starts && m.ByModel() {
			pieces = append(pieces, assistant)
		} else if starts {
			pieces = append(pieces, user)
		}
		switch {
		case !wire.EndsTurn(messages, i):
			pieces = append(pieces, m.JSON...)
		case i == marks[0] || i == marks[1]:
			pieces = append(m.JSON.AppendTo(pieces, len("}"), mark), end)
		default:
			pieces = append(append(pieces, m.JSON...), end)
		}
	}
	return pieces
}

var blockPathPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`messages\.(\d+\.content\.\d+)`) })

// Refused is the thinking that an error points at, or all so far if it points at none.
func (p Protocol) Refused(f *wire.Fault, messages []wire.Encoded) (seals []string) {
	if !f.Mentions("thinking") || !f.Mentions("signature", "cannot be modified", "`data`", "different conversation") {
		return nil
	}
	sent := gjson.Parse("[" + string(p.Join(messages).Bytes()) + "]")
	add := func(blocks ...gjson.Result) {
		for _, b := range blocks {
			if strings.HasSuffix(b.Get("type").Str, "thinking") {
				seals = append(seals, block{Signature: b.Get("signature").Str, Data: b.Get("data").Str}.seal())
			}
		}
	}
	for _, path := range blockPathPattern().FindAllStringSubmatch(f.Body(), -1) {
		add(sent.Get(path[1]))
	}
	if len(seals) == 0 {
		add(sent.Get("#.content|@flatten").Array()...)
	}
	return seals
}
