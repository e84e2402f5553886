package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// protocol is one provider's wire format.
type protocol interface {
	path(base string) string
	authorize(header http.Header, key string)
	// preamble renders a body from its opening brace up to its first message.
	preamble(system string, tools []Tool) []byte
	message(m *agentv1.Message, modelID string, q quirks) []byte
	// join returns the pieces of the list of messages, given each one's encoding.
	join(messages []encoded) [][]byte
	// options returns the body's other members.
	options(r *Request, config *configv1.Model, q quirks) map[string]any
	// adapt returns the quirks under which a rejected request might pass.
	adapt(complaint string, r *Request, q quirks) quirks
	newDecoder(d *draft) decoder
}

// marshal encodes values whose types, and any raw JSON in them, are known to be valid.
func marshal(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Errorf("encode a model request: %w", err))
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// isObject reports whether text is a valid JSON object.
func isObject(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text)
}

// parameters stands in for a missing schema.
func (t Tool) parameters() json.RawMessage {
	if !isObject(t.Parameters) {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return t.Parameters
}

// sendable returns a call's arguments as a valid object: some servers reject every later request otherwise.
func sendable(call *agentv1.ToolCall) json.RawMessage {
	if arguments := []byte(call.ArgumentsJson); isObject(arguments) {
		return arguments
	}
	return json.RawMessage("{}")
}

// userText tells Skein's own words apart from the user's.
func userText(m *agentv1.Message) string {
	if m.Role == agentv1.Role_ROLE_USER {
		return m.Text
	}
	return "<system-reminder>\n" + m.Text + "\n</system-reminder>"
}
