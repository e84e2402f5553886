package model

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/model/internal/wire"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// bytesPerToken is the usual density of English and code.
const bytesPerToken = 4

// Conversation is one agent's series of requests. It encodes each message once.
// It belongs to one goroutine.
type Conversation struct {
	client   *Client
	messages []wire.Encoded
	protocol wire.Protocol // what the messages were encoded for
	// refused is the signed reasoning that the endpoint would not take back.
	refused map[string]bool
	callIDs map[string]bool
	asked   bool

	// The size of the last answered request, in bytes and as the endpoint counted it.
	lastBytes, lastTokens int64
}

// Begin starts a conversation.
func (c *Client) Begin() *Conversation { return &Conversation{client: c} }

// Crowded reports whether the request would leave little of the model's context
// window for an answer. It is false if the window is not known.
func (c *Conversation) Crowded(r *Request) bool {
	config := c.client.serving().config
	window := config.GetContextWindow()
	return window > 0 && c.inputTokens(r) > window-min(max(config.GetMaxOutputTokens(), window/8), window/2)
}

// Estimate gives the input tokens of a request, and their cost. What the last request held counts as cached.
func (c *Conversation) Estimate(r *Request) *agentv1.Usage {
	tokens := wire.Tokens{Input: c.inputTokens(r)}
	tokens.Cached = min(c.lastTokens, tokens.Input)
	return &agentv1.Usage{
		InputTokens: tokens.Input, CachedTokens: tokens.Cached, Cost: cost(tokens, c.client.serving().config.GetPrice()), Estimated: true,
	}
}

func (c *Conversation) inputTokens(r *Request) int64 {
	size := c.encode(r, c.client.protocol()).Size()
	if c.lastTokens > 0 && size >= c.lastBytes {
		return c.lastTokens + (size-c.lastBytes)/bytesPerToken
	}
	return size / bytesPerToken
}

// encode renders a body without its options, which are small.
func (c *Conversation) encode(r *Request, protocol wire.Protocol) wire.Pieces {
	same := 0
	for protocol == c.protocol && same < min(len(c.messages), len(r.Messages)) && c.messages[same].Message == r.Messages[same] {
		same++
	}
	c.messages, c.protocol = c.messages[:same], protocol
	replay := wire.Replay{ModelID: c.client.ID(), Refused: c.refused}
	for _, m := range r.Messages[same:] {
		c.messages = append(c.messages, wire.Encoded{Message: m, JSON: protocol.Message(m, replay)})
		for _, call := range m.ToolCalls {
			c.claim(call.Id)
		}
	}
	joined := protocol.Join(c.messages)
	return append(append(make(wire.Pieces, 0, len(joined)+2), c.client.preamble(protocol, r.System, r.Tools)), joined...)
}

// closing renders a body from the end of its last message.
func closing(options map[string]any) []byte {
	return append([]byte("],"), wire.Marshal(options)[1:]...)
}

// dropRefused leaves out from now on the reasoning that a fault is about, and reports whether any of it was still sent.
func (c *Conversation) dropRefused(f *wire.Fault) (dropped bool) {
	for _, key := range c.protocol.Refused(f, c.messages) {
		if key != "" && !c.refused[key] {
			if c.refused == nil {
				c.refused = map[string]bool{}
			}
			c.refused[key], dropped = true, true
		}
	}
	if dropped {
		c.messages = nil
	}
	return dropped
}

// claim reports whether a call id is new to the conversation.
func (c *Conversation) claim(id string) bool {
	if id == "" || c.callIDs[id] {
		return false
	}
	if c.callIDs == nil {
		c.callIDs = map[string]bool{}
	}
	c.callIDs[id] = true
	return true
}

// accept turns a finished draft into a message.
func (c *Conversation) accept(d *wire.Draft) *agentv1.Message {
	limit := c.client.config.GetMaxOutputTokens()
	// Some servers report a call that ran into the limit as complete.
	ranIntoLimit := len(d.Calls) > 0 && limit > 0 && d.Usage.Output >= limit
	m := &agentv1.Message{
		Role: agentv1.Role_ROLE_ASSISTANT, Model: c.client.ID(), Text: d.Text.String(), Reasoning: d.Reasoning.String(),
		IsError: d.Ending == wire.CutOff || ranIntoLimit,
	}
	if d.Kept != nil {
		m.ProviderJson = string(wire.Marshal(d.Kept))
	}
	for _, call := range d.Calls {
		id := call.ID
		for !c.claim(id) {
			id = "call_" + rand.Text()
		}
		m.ToolCalls = append(m.ToolCalls, &agentv1.ToolCall{
			Id: id, Name: cmp.Or(call.Name, "unnamed"), ArgumentsJson: tidyArguments(call.Arguments.String()),
			ProviderJson: string(call.Extra),
		})
	}
	return m
}

// tidyArguments undoes harmless slips, and leaves invalid JSON for the caller to report.
func tidyArguments(arguments string) string {
	arguments = strings.TrimSpace(plaintext.Valid(arguments))
	var inner string
	if strings.HasPrefix(arguments, `"`) && json.Unmarshal([]byte(arguments), &inner) == nil && wire.IsObject([]byte(inner)) {
		return inner
	}
	return cmp.Or(arguments, "{}")
}

// calibrate learns the request's true size, and warns if the server seems to have dropped much of it.
func (c *Conversation) calibrate(bytes, tokens int64) (warning string) {
	const noticeable, sparsest = 24 << 10, 9
	if tokens*sparsest >= bytes {
		c.lastBytes, c.lastTokens = bytes, tokens
		return ""
	}
	// Signatures and encrypted reasoning are long, and are not counted as text is.
	for _, m := range c.messages {
		bytes -= int64(len(m.Message.ProviderJson))
	}
	if tokens == 0 || tokens*sparsest >= bytes || bytes < noticeable || c.client.learned.warnedOfCutInput.Swap(true) {
		return ""
	}
	return fmt.Sprintf("%s counted %d input tokens of about %d sent, so it may be cutting long input: "+
		"enlarge the server's context window, and set the model's contextWindowSize to match", c.client, tokens, bytes/bytesPerToken)
}
