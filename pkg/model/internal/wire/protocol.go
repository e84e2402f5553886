// Package wire holds what the model protocols share: their interface, a reply as it arrives, event streams and errors.
package wire

import (
	"encoding/json"
	"net/http"
	"net/url"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Protocol is a provider's wire format, with the quirks of one model at one endpoint.
// Its values are immutable and comparable: equal values encode alike.
//
// A request's body is Preamble, then the pieces of Join, then "]," and the members of Options.
type Protocol interface {
	Traits() Traits
	// Address is where requests go.
	Address(base url.URL, modelID string) url.URL
	// Authorize sets the protocol's headers. The key may be empty.
	Authorize(header http.Header, key Key)

	// Preamble renders a body from its opening brace up to its first message.
	Preamble(system string, tools []Tool) []byte
	Message(m *agentv1.Message, replay Replay) Pieces
	// Join returns the pieces of the list of messages.
	Join(messages []Encoded) Pieces
	// Options returns the body's other members.
	Options(call Call) map[string]any
	// Effort is what the model really gets of call.Effort, or "" for nothing.
	Effort(call Call) string

	// Read fills the draft from a successful response. An error that the endpoint sent is a *Fault.
	Read(response *http.Response, reply *Draft) error
	// Refused lists the signed reasoning in the messages that a rejection is about, as keys for Replay.Refused.
	Refused(f *Fault, messages []Encoded) []string
	// Adapt returns the protocol under which a rejected request might pass, or itself if there is none.
	// lasting is false for a change that suits this request alone.
	Adapt(f *Fault, call Call) (adapted Protocol, lasting bool)
}

// Traits are what a client has to know of a protocol.
type Traits struct {
	// Name is for people.
	Name string
	// MaxTools is the most tools in a request; 0 is any number.
	MaxTools int
	// CachesAtMarks is set if only a prefix that ends at a marked block is cached, as opposed to any prefix.
	CachesAtMarks bool
}

// Key is a credential.
type Key struct {
	Value string
	// ShortLived marks a token that a command printed.
	ShortLived bool
}

// Tool is a function that a model may call.
type Tool struct {
	Name        string
	Description string
	// Parameters is a JSON Schema of an object.
	Parameters json.RawMessage
}

// Encoded is a message with its encoding.
type Encoded struct {
	Message *agentv1.Message
	JSON    Pieces
}

// Replay says which of a transcript's reasoning may go back.
type Replay struct {
	// ModelID gets only what it made itself.
	ModelID string
	// Refused holds what the endpoint would not take back.
	Refused map[string]bool
}

// Call is what a request asks for, apart from its instructions, tools and messages.
type Call struct {
	Model *configv1.Model
	// Extra is the settings' additions to every body.
	Extra map[string]json.RawMessage
	// Effort is the request's own or, with DefaultEffort, that of the settings.
	Effort        string
	DefaultEffort bool
	RequireTool   bool
	// Search, if set, offers the provider's own web search.
	Search *Search
}

// Search narrows a web search.
type Search struct{ AllowedDomains, BlockedDomains []string }

// AddExtra lays the settings' members over a body's. Those that carry the effort yield to a request's own.
func (c Call) AddExtra(options map[string]any, effortMembers ...string) map[string]any {
	kept := map[string]bool{}
	for _, name := range effortMembers {
		kept[name] = options[name] != nil && c.Effort != "" && !c.DefaultEffort
	}
	for name, value := range c.Extra {
		if !kept[name] {
			options[name] = value
		}
	}
	return options
}
