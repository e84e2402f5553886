package model

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/skein/skein/pkg/model/internal/wire"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// route is where requests go under a protocol.
type route struct {
	protocol wire.Protocol
	url      string
	// header has the settings' key, if there is no command for one.
	header http.Header
}

func (c *Client) setAddress() *Outage {
	c.base, c.place = baseOf(c.config), c.ID()
	if c.base.Host == "" || (c.base.Scheme != "http" && c.base.Scheme != "https") {
		return &Outage{BadAddress, fmt.Sprintf("the base URL of %s is not an http:// or https:// address", c.ID())}
	}
	c.place = fmt.Sprintf("%s at %s://%s%s", c.ID(), c.base.Scheme, c.base.Host, c.base.Path)
	password, _ := c.base.User.Password()
	c.secrets = append(c.secrets, password, c.base.RawQuery)
	return nil
}

// baseOf gives the zero URL for one that does not parse.
func baseOf(config *configv1.Model) url.URL {
	address, err := url.Parse(strings.TrimSpace(config.GetBaseUrl()))
	if err != nil {
		return url.URL{}
	}
	address.Path = strings.TrimRight(address.Path, "/")
	return *address
}

func (c *Client) route(protocol wire.Protocol) *route {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.routes[protocol] == nil {
		address, key := protocol.Address(c.base, c.ID()), wire.Key{Value: strings.TrimSpace(c.config.GetApiKey())}
		c.routes[protocol] = &route{protocol, address.String(), c.newHeader(protocol, key)}
	}
	return c.routes[protocol]
}

// header takes the key that a command printed, or "".
func (c *Client) header(r *route, key string) http.Header {
	if key == "" {
		return r.header
	}
	return c.newHeader(r.protocol, wire.Key{Value: key, ShortLived: true})
}

func (c *Client) newHeader(protocol wire.Protocol, key wire.Key) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"skein"}}
	protocol.Authorize(header, key)
	for name, value := range c.config.GetHeaders() {
		header.Set(name, strings.TrimSpace(value))
	}
	return header
}

func (c *Client) checkHeader(header http.Header) *Outage {
	c.secrets = append(c.secrets, strings.TrimSpace(c.config.GetApiKey()))
	for name := range c.config.GetHeaders() {
		c.secrets = append(c.secrets, strings.TrimPrefix(header.Get(name), "Bearer "))
	}
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(values[0]) {
			return &Outage{BadKey, fmt.Sprintf("the %q header for %s holds a character that HTTP does not allow", name, c.place)}
		}
	}
	return nil
}
