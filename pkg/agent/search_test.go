package agent

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

var searchForSkeins = scripted.Use(rules.ToolSearch, `{"query":"skeins","allowed_domains":["wool.example"]}`)

func TestTheProviderSearchesAndIsPaid(t *testing.T) {
	b := newBench(t)
	kit := newKit(b, func(s *configv1.Snapshot) {
		m := s.Models.Models[0]
		m.Id, m.Protocol, m.BaseUrl, s.Models.DefaultModel = "claude-opus-5", configv1.Protocol_PROTOCOL_ANTHROPIC, b.URL, "claude-opus-5"
	})
	equal(t, "warnings", len(b.become(kit, &scriptv1.Agent{Tools: []string{"WebSearch"}})), 0)
	var decision rules.Decision
	b.authorize = func(_ context.Context, action *agentv1.Action) (Grant, error) {
		decision = kit.env.Policy.Decide(action)
		return Grant{}, nil
	}
	b.On("task", searchForSkeins, scripted.Say("{tool}"))
	b.On("skeins", scripted.Reply{Text: "Coils of yarn.", Sources: []string{"https://wool.example/skein"}})
	mentions(t, b.run().Text, "Coils of yarn.", "- https://wool.example/skein")
	equal(t, "verdict", decision.Verdict, rules.Ask)
	equal(t, "the rule on offer", decision.AllowRule, rules.ToolSearch)
	var usage *agentv1.Usage
	for _, m := range b.messages {
		usage = model.AddUsage(usage, m.Usage)
	}
	equal(t, "input tokens of three requests", usage.InputTokens, 300)
}

func TestAnMCPToolSearches(t *testing.T) {
	type input struct {
		Q     string `json:"q"`
		Count []int  `json:"count,omitempty"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "engine"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "find"}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat("found "+in.Q, 1+len(in.Count))}}}, nil, nil
	})
	site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(site.Close)
	const find = "mcp__engine__find"
	start := func(permissions *configv1.Permissions, options *scriptv1.Agent) (*bench, *Kit) {
		b := newBench(t)
		kit := newKit(b, func(s *configv1.Snapshot) {
			s.McpServers, s.WebSearchTool, s.Permissions = []*configv1.McpServer{{Name: "engine", Url: site.URL}}, find, permissions
		})
		b.become(kit, options)
		b.On("task", searchForSkeins, scripted.Say("{tool}"))
		return b, kit
	}

	for _, ask := range [][]string{nil, {find}} {
		b, kit := start(&configv1.Permissions{Allow: []string{"WebSearch"}, Ask: ask}, &scriptv1.Agent{})
		b.authorize = func(_ context.Context, action *agentv1.Action) (Grant, error) {
			equal(t, "it asks", kit.env.Policy.Decide(action).Verdict == rules.Ask, ask != nil)
			return Grant{}, nil
		}
		equal(t, "answer", b.run().Text, "found skeins site:wool.example")
	}

	denied, _ := start(&configv1.Permissions{Deny: []string{find}}, &scriptv1.Agent{})
	disallowed, _ := start(nil, &scriptv1.Agent{DisallowedTools: []string{"mcp__engine"}})
	for _, b := range []*bench{denied, disallowed} {
		mentions(t, b.run().Text, `no tool named "web_search"`)
	}

	// The server's own schema holds, after text is decoded where it wants a list.
	b, _ := start(nil, &scriptv1.Agent{})
	b.On("task", scripted.Use(find, `{"count":[1]}`), scripted.Use(find, `{"q":"x","count":"[1]"}`), scripted.Say("{tool}"))
	equal(t, "answer", b.run().Text, "found xfound x")
	mentions(t, b.Requests("")[1].LastTool, "the input does not match the schema", "missing property 'q'")
}

func TestAnAgentThatIsMeantToSearchAndCannotIsWarnedOf(t *testing.T) {
	for name, tc := range map[string]struct {
		options *scriptv1.Agent
		warns   bool
	}{
		"by its type":      {&scriptv1.Agent{AgentType: "Auditor"}, true},
		"by its tools":     {&scriptv1.Agent{Tools: []string{"Read", "web_search"}}, true},
		"by its prompt":    {&scriptv1.Agent{Prompt: "Use WebSearch."}, true},
		"an MCP tool":      {&scriptv1.Agent{Prompt: "Use mcp__brave__brave_web_search."}, false},
		"one that may not": {&scriptv1.Agent{DisallowedTools: []string{"WebSearch"}}, false},
	} {
		b := newBench(t)
		warnings := b.become(newKit(b, nil), tc.options)
		equal(t, name, slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, "skein.webSearch") }), tc.warns)
	}
}
