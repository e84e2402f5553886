package model

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/model/internal/anthropic"
	"github.com/skein/skein/pkg/model/internal/responses"
	"github.com/skein/skein/pkg/model/internal/wire"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

const searchInstructions = "Search the web for the user's query. Report what the pages say, briefly, and name the page for each fact. " +
	"If they do not answer it, say so. Add nothing from memory."

// Query is a web search. A domain includes its subdomains.
type Query struct {
	Text                           string
	AllowedDomains, BlockedDomains []string
}

// Findings are the model's report on a search, and the pages that it found.
type Findings struct {
	Text    string
	Sources []Source
	// Usage includes the provider's fee, and may come with an error.
	Usage *agentv1.Usage
}

// Source is a web page. Its title may be empty.
type Source = wire.Source

// CanSearch reports whether a model has its provider's own web search.
func CanSearch(m *configv1.Model) bool {
	base := baseOf(m)
	switch m.GetProtocol() {
	case configv1.Protocol_PROTOCOL_ANTHROPIC:
		return anthropic.CanSearch(base, m.GetId())
	case configv1.Protocol_PROTOCOL_RESPONSES:
		return responses.IsNative(base) || responses.IsOpenAIs(m.GetId())
	default:
		return wire.On(base, "api.openai.com")
	}
}

// CanSearch reports whether Search can work.
func (c *Client) CanSearch() bool { return CanSearch(c.serving().config) }

// Search has the model use its provider's web search, in a request of its own.
// Of r it reads Stall, Halt, Admit, Spent and Observe. Its errors are those of Ask.
func (c *Client) Search(ctx context.Context, query Query, r *Request) (Findings, error) {
	if c = c.serving(); !c.CanSearch() {
		return Findings{}, &Rejection{Reason: c.place + " has no web search"}
	}
	if c.config.GetProtocol() == configv1.Protocol_PROTOCOL_OPENAI {
		config := proto.CloneOf(c.config)
		config.Protocol = configv1.Protocol_PROTOCOL_RESPONSES
		c = c.pool.Client(config)
	}
	request := &Request{
		System: searchInstructions, Messages: []*agentv1.Message{{Role: agentv1.Role_ROLE_USER, Text: query.Text}},
		Stall: r.Stall, Halt: r.Halt, Admit: r.Admit, Spent: r.Spent,
		// The report is a tool's result, and not the agent's own words.
		Observe: func(a Activity) {
			if !a.Waiting {
				a = Activity{Text: wire.Searching}
			}
			r.observe(a)
		},
		search: &wire.Search{AllowedDomains: query.AllowedDomains, BlockedDomains: query.BlockedDomains},
	}
	if len(query.BlockedDomains) > 0 {
		request.System += " Use nothing from " + strings.Join(query.BlockedDomains, ", ") + "."
	}
	turn, reply, err := c.Begin().ask(ctx, request)
	switch {
	case err != nil:
		return Findings{Usage: turn.Usage}, err
	case reply.Searches == 0:
		// An answer from memory must not pass for what the web says.
		reason := fmt.Sprintf("%s made no search, and said: %s", c, plaintext.ClipBytes(plaintext.OneLine(turn.Message.Text), 200))
		return Findings{Usage: turn.Usage}, &Rejection{Reason: reason}
	case turn.Message.IsError:
		turn.Message.Text += "\n\n(The report was cut off here.)"
	}
	return Findings{Text: turn.Message.Text, Sources: query.keep(reply.Sources), Usage: turn.Usage}, nil
}

// keep lists each page once, and none that the query rules out.
func (q Query) keep(found []Source) (sources []Source) {
	for _, source := range found {
		address, err := url.Parse(source.URL)
		if err != nil || address.Host == "" || wire.On(*address, q.BlockedDomains...) {
			continue
		}
		if i := slices.IndexFunc(sources, func(s Source) bool { return s.URL == source.URL }); i >= 0 {
			sources[i].Title = cmp.Or(sources[i].Title, source.Title)
		} else {
			sources = append(sources, source)
		}
	}
	return sources
}
