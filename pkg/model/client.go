package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/model/internal/anthropic"
	"github.com/skein/skein/pkg/model/internal/chat"
	"github.com/skein/skein/pkg/model/internal/responses"
	"github.com/skein/skein/pkg/model/internal/wire"
	"github.com/skein/skein/pkg/secret"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Client calls one model. It is safe for concurrent use, and worth keeping:
// its conversations share their encoded instructions and tools.
type Client struct {
	pool    *Pool
	config  *configv1.Model
	limiter *limiter
	learned *learned
	// fallback answers if the endpoint lacks the model. It may be nil, and so may keys.
	fallback *Client
	keys     *keyCommand

	base url.URL
	// initial is the protocol before anything has been learned.
	initial wire.Protocol
	extra   map[string]json.RawMessage
	secrets []string
	// place names the model and its endpoint in messages.
	place string
	// unusable is what is wrong with the settings.
	unusable *Outage

	mu        sync.Mutex
	routes    map[wire.Protocol]*route
	preambles []*preamble
	warned    map[string]bool
}

type preamble struct {
	protocol wire.Protocol
	system   string
	tools    []Tool
	encoded  []byte
}

// Client returns a client for the model. A fault in its settings is reported by the first request.
func (p *Pool) Client(config *configv1.Model) *Client {
	c := &Client{pool: p, config: config, routes: map[wire.Protocol]*route{}, warned: map[string]bool{}}
	c.unusable = c.setAddress()
	switch config.GetProtocol() {
	case configv1.Protocol_PROTOCOL_ANTHROPIC:
		c.initial = anthropic.New(c.base, c.ID())
	case configv1.Protocol_PROTOCOL_RESPONSES:
		c.initial = responses.New(c.base, c.ID())
	default:
		c.initial = chat.New(c.base, c.ID())
	}
	first := c.route(c.initial)
	c.unusable = cmp.Or(c.unusable, c.checkHeader(first.header), c.setExtra())
	secret.Add(config.GetApiKey())
	c.limiter, c.learned = p.shared(deployment{account{first.url, fmt.Sprint(first.header, config.GetKeyCommand())}, c.ID()})
	if command := config.GetKeyCommand(); command != "" {
		c.keys = p.keyCommand(command)
	}
	if fallback := config.GetFallback(); fallback != nil {
		c.fallback = p.Client(fallback)
	}
	return c
}

// ID is the model's id.
func (c *Client) ID() string { return c.config.GetId() }

// Priced reports whether the model's usage has a cost.
func (c *Client) Priced() bool {
	return Priced(c.config) && (c.fallback == nil || c.fallback.Priced())
}

// String names the model and its endpoint, without credentials.
func (c *Client) String() string { return c.place }

// Protocol names the protocol that the model last answered on, or will be asked on first.
func (c *Client) Protocol() string { return c.serving().protocol().Traits().Name }

// MaxTools is the most tools that a request may offer; 0 is any number.
func (c *Client) MaxTools() int {
	c = c.serving()
	return cmp.Or(int(c.learned.maxTools.Load()), c.initial.Traits().MaxTools)
}

// serving is the client that answers for this one.
func (c *Client) serving() *Client {
	if c.fallback != nil && c.learned.missing.Load() {
		return c.fallback
	}
	return c
}

func (c *Client) protocol() wire.Protocol {
	if learned := c.learned.protocol.Load(); learned != nil {
		return *learned
	}
	return c.initial
}

// otherProtocol returns the other one of OpenAI's two protocols, if the fault asks for it.
func (c *Client) otherProtocol(current wire.Protocol, f *wire.Fault) wire.Protocol {
	if _, isChat := current.(chat.Protocol); isChat && chat.WantsResponses(f) {
		return responses.New(c.base, c.ID())
	}
	if _, isResponses := current.(responses.Protocol); isResponses && responses.WantsChat(f) {
		return chat.New(c.base, c.ID())
	}
	return nil
}

func (c *Client) setExtra() *Outage {
	if extra := c.config.GetExtraBodyJson(); extra != "" {
		if err := json.Unmarshal([]byte(extra), &c.extra); err != nil {
			return &Outage{UnknownModel, fmt.Sprintf("the extra request fields for %s are not a JSON object", c.place)}
		}
	}
	for _, ours := range []string{"model", "messages", "input", "system", "instructions", "tools", "stream"} {
		delete(c.extra, ours)
	}
	return nil
}

// redact removes the credentials that an endpoint may quote in an error.
func (c *Client) redact(text string) string {
	for _, secret := range c.secrets {
		// Anything shorter is a placeholder, and would match ordinary words.
		if len(secret) >= 6 {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	if c.keys != nil {
		return secret.Redact(text)
	}
	return text
}

func (c *Client) preamble(protocol wire.Protocol, system string, tools []Tool) []byte {
	const kept = 32
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.preambles {
		if p.system == system && p.protocol == protocol && slices.EqualFunc(p.tools, tools, sameTool) {
			return p.encoded
		}
	}
	p := &preamble{protocol, system, slices.Clone(tools), protocol.Preamble(system, tools)}
	c.preambles = slices.Insert(c.preambles[:min(len(c.preambles), kept-1)], 0, p)
	return p.encoded
}

func sameTool(a, b Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Parameters, b.Parameters)
}

// call adds the settings to what a request asks for.
func (c *Client) call(r *Request) wire.Call {
	call := wire.Call{Model: c.config, Extra: c.extra, Effort: r.Effort, RequireTool: r.RequireTool, Search: r.search}
	if r.Effort == "" && r.search == nil {
		call.Effort, call.DefaultEffort = c.config.GetEffort(), true
	}
	return call
}

// once returns a warning the first time, and then "".
func (c *Client) once(warning string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.warned[warning] {
		return ""
	}
	c.warned[warning] = true
	return warning
}
