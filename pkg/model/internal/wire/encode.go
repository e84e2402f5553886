package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/intern"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	// NoOutput stands in for empty text, which strict servers reject.
	NoOutput = "(no output)"
	// CacheMark replaces the closing brace of the last block that Claude is to cache.
	CacheMark = `,"cache_control":{"type":"ephemeral"}}`
)

// Marshal encodes values whose types, and any raw JSON in them, are known to be valid.
func Marshal(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Errorf("encode a model request: %w", err))
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Pieces are JSON in parts, which other requests may share.
type Pieces [][]byte

// Bytes puts the pieces together.
func (p Pieces) Bytes() []byte { return slices.Concat(p...) }

// Size is the number of bytes.
func (p Pieces) Size() (n int64) {
	for _, piece := range p {
		n += int64(len(piece))
	}
	return n
}

// AppendTo adds the pieces to a list, with their last bytes replaced.
func (p Pieces) AppendTo(list Pieces, drop int, ending []byte) Pieces {
	last := p[len(p)-1]
	return append(append(list, p[:len(p)-1]...), last[:len(last)-drop], ending)
}

// MarshalAround encodes a value whose last string is empty, with text in that string's place.
// Agents that send the same long text, such as a file that they all read, then share its encoding.
func MarshalAround(value any, text string) Pieces {
	outline := Marshal(value)
	at := bytes.LastIndex(outline, []byte(`""`))
	if len(text) < intern.Long {
		return Pieces{outline[:at], Marshal(text), outline[at+2:]}
	}
	return Pieces{outline[:at], intern.Of(text).JSON(), outline[at+2:]}
}

// MarshalItems encodes a list without its brackets.
func MarshalItems[T any](items []T) []byte {
	list := Marshal(items)
	return list[1 : len(list)-1]
}

// IsObject reports whether text is a valid JSON object.
func IsObject(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text)
}

// Present reports whether an optional member has a value.
func Present(member json.RawMessage) bool { return len(member) > 0 && string(member) != "null" }

// Arguments returns a call's arguments as a valid object: some servers reject every later request otherwise.
func Arguments(call *agentv1.ToolCall) json.RawMessage {
	if arguments := []byte(call.ArgumentsJson); IsObject(arguments) {
		return arguments
	}
	return json.RawMessage("{}")
}

// UserText tells Skein's own words apart from the user's.
func UserText(m *agentv1.Message) string {
	if m.Role == agentv1.Role_ROLE_USER {
		return m.Text
	}
	return "<system-reminder>\n" + m.Text + "\n</system-reminder>"
}

// TextOr replaces blank text.
func TextOr(text, fallback string) string {
	if strings.TrimSpace(text) == "" {
		return fallback
	}
	return text
}

// ByModel reports whether a message is one of the model's turns.
func (e Encoded) ByModel() bool { return e.Message.Role == agentv1.Role_ROLE_ASSISTANT }

// JoinWithCommas lists the messages as they are.
func JoinWithCommas(messages []Encoded) Pieces {
	comma := []byte(",")
	pieces := make(Pieces, 0, 3*len(messages))
	for i, m := range messages {
		if i > 0 {
			pieces = append(pieces, comma)
		}
		pieces = append(pieces, m.JSON...)
	}
	return pieces
}

// EndsTurn reports whether the other side speaks after the ith message.
func EndsTurn(messages []Encoded, i int) bool {
	return i == len(messages)-1 || messages[i].ByModel() != messages[i+1].ByModel()
}

// CacheMarks picks the ends of the last two user turns, or -1: the newer writes the cache,
// and the older finds what the previous request wrote, however many blocks lie between.
func CacheMarks(messages []Encoded) (marks [2]int) {
	marks = [2]int{-1, -1}
	for i, found := len(messages)-1, 0; i >= 0 && found < len(marks); i-- {
		if !messages[i].ByModel() && EndsTurn(messages, i) {
			marks[found], found = i, found+1
		}
	}
	return marks
}

// Kept decodes what a turn stored for its provider. It gives the zero value for another model's turn.
func Kept[T any](m *agentv1.Message, modelID string) (kept T) {
	if m.ProviderJson == "" || m.Model != modelID || json.Unmarshal([]byte(m.ProviderJson), &kept) != nil {
		return *new(T)
	}
	return kept
}

// ContainsAny reports whether text holds one of the parts.
func ContainsAny(text string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(text, part) {
			return true
		}
	}
	return false
}

// PlainName fits a tool's name, which a model may have made up, to the alphabet that providers demand.
func PlainName(name string) string {
	return strings.Map(func(r rune) rune {
		if IsNameCharacter(r) {
			return r
		}
		return '_'
	}, name)
}

// IsNameCharacter reports whether providers take r in a name or an id.
func IsNameCharacter(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}
