package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/skein/skein/pkg/secret"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Client calls one model. It is safe for concurrent use, and worth keeping:
// its conversations share their encoded instructions and tools.
type Client struct {
	pool     *Pool
	config   *configv1.Model
	protocol protocol
	limiter  *limiter
	learned  *learned

	url     string
	header  http.Header
	extra   map[string]json.RawMessage
	secrets []string
	// place names the model and its endpoint in messages.
	place string
	// unusable is what is wrong with the settings.
	unusable *Outage

	mu        sync.Mutex
	preambles []*preamble
}

type preamble struct {
	system  string
	tools   []Tool
	encoded []byte
}

// Client returns a client for the model. A fault in its settings is reported by the first request.
func (p *Pool) Client(config *configv1.Model) *Client {
	c := &Client{pool: p, config: config, protocol: openAI{}}
	if config.GetProtocol() == configv1.Protocol_PROTOCOL_ANTHROPIC {
		c.protocol = anthropic{}
	}
	c.unusable = cmp.Or(c.setAddress(), c.setHeader(), c.setExtra())
	secret.Add(config.GetApiKey())
	c.limiter, c.learned = p.shared(account{c.url, fmt.Sprint(c.header)}, deployment{c.url, c.ID()})
	return c
}

// ID is the model's id.
func (c *Client) ID() string { return c.config.GetId() }

// Priced reports whether the model's usage has a cost.
func (c *Client) Priced() bool { return c.config.GetPrice() != nil }

// String names the model and its endpoint, without credentials.
func (c *Client) String() string { return c.place }

func (c *Client) setAddress() *Outage {
	address, err := url.Parse(strings.TrimSpace(c.config.GetBaseUrl()))
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		c.place = c.ID()
		return &Outage{BadAddress, fmt.Sprintf("the base URL of %s is not an http:// or https:// address", c.ID())}
	}
	base := strings.TrimRight(address.Path, "/")
	c.place = fmt.Sprintf("%s at %s://%s%s", c.ID(), address.Scheme, address.Host, base)
	address.Path = c.protocol.path(base)
	c.url = address.String()
	password, _ := address.User.Password()
	c.secrets = append(c.secrets, password, address.RawQuery)
	return nil
}

func (c *Client) setHeader() *Outage {
	c.header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"skein"}}
	key := strings.TrimSpace(c.config.GetApiKey())
	c.protocol.authorize(c.header, key)
	c.secrets = append(c.secrets, key)
	for name, value := range c.config.GetHeaders() {
		c.header.Set(name, strings.TrimSpace(value))
		c.secrets = append(c.secrets, strings.TrimPrefix(c.header.Get(name), "Bearer "))
	}
	for name, values := range c.header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(values[0]) {
			return &Outage{BadKey, fmt.Sprintf("the %q header for %s holds a character that HTTP does not allow", name, c.place)}
		}
	}
	return nil
}

func (c *Client) setExtra() *Outage {
	if extra := c.config.GetExtraBodyJson(); extra != "" {
		if err := json.Unmarshal([]byte(extra), &c.extra); err != nil {
			return &Outage{UnknownModel, fmt.Sprintf("the extra request fields for %s are not a JSON object", c.place)}
		}
	}
	for _, ours := range []string{"model", "messages", "system", "tools", "stream"} {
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
	return text
}

func (c *Client) preamble(system string, tools []Tool) []byte {
	const kept = 32
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.preambles {
		if p.system == system && slices.EqualFunc(p.tools, tools, sameTool) {
			return p.encoded
		}
	}
	p := &preamble{system, slices.Clone(tools), c.protocol.preamble(system, tools)}
	c.preambles = slices.Insert(c.preambles[:min(len(c.preambles), kept-1)], 0, p)
	return p.encoded
}

func sameTool(a, b Tool) bool {
	return a.Name == b.Name && a.Description == b.Description && bytes.Equal(a.Parameters, b.Parameters)
}

// closing renders a body from the end of its last message.
func (c *Client) closing(r *Request, q quirks) []byte {
	options := c.protocol.options(r, c.config, q)
	options["model"], options["stream"] = c.ID(), true
	for name, value := range c.extra {
		// The effort that a script asks for beats the settings' own.
		if _, asked := options[name]; !asked || !slices.Contains([]string{"reasoning_effort", "thinking", "output_config"}, name) {
			options[name] = value
		}
	}
	return append([]byte("],"), marshal(options)[1:]...)
}
