package model

import (
	"math"
	"testing"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestSearch(t *testing.T) {
	claude := serveAnthropic(t, stream(messageStart, opens("server_tool_use"),
		`{"type":"content_block_start","index":1,"content_block":{"type":"web_search_tool_result","content":[`+
			`{"title":"A","url":"https://a.example/"},{"title":"B","url":"https://www.b.example/"}]}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"text","text":"Found."}}`, messageEnd, messageStop))
	claude.config.Id = "claude-sonnet-5"
	gpt := serveResponses(t, respond(200, completed(
		`{"type":"web_search_call","status":"completed","action":{"sources":[{"url":"https://a.example/"},{"url":"https://b.example/"}]}}`,
		`{"type":"message","content":[{"text":"Found.","annotations":[{"title":"A","url":"https://a.example/"}]}]}`)))
	gpt.config.Id = "gpt-5"

	for e, tool := range map[*endpoint]string{
		claude: `[{"allowed_domains":["example"],"max_uses":5,"name":"web_search","type":"web_search_20250305"}]`,
		gpt:    `[{"filters":{"allowed_domains":["example"]},"type":"web_search"}]`,
	} {
		e.config.Price = &configv1.Price{}
		query := Query{Text: "q", AllowedDomains: []string{"example"}, BlockedDomains: []string{"B.example"}}
		found, err := e.pool.Client(e.config).Search(t.Context(), query, &Request{Observe: func(a Activity) {
			equal(t, "text shown as the agent's", a.TextDelta, "")
		}})
		equal(t, "error", err, nil)
		equal(t, "text", found.Text, "Found.")
		equal(t, "sources", found.Sources, []Source{{Title: "A", URL: "https://a.example/"}})
		equal(t, "fee in cents", math.Round(found.Usage.Cost*100), 1)
		equal(t, "tools", e.sent(0, "tools").Raw, tool)
	}
}

func TestAnAnswerWithoutASearchIsRefused(t *testing.T) {
	e := serveResponses(t, respondOK())
	for _, tc := range []struct {
		id       string
		requests int
	}{{"qwen3:8b", 0}, {"gpt-oss:20b", 0}, {"gpt-5", 1}} {
		e.config.Id = tc.id
		found, err := e.pool.Client(e.config).Search(t.Context(), Query{Text: "q"}, &Request{})
		equal(t, "overflow", as[*Rejection](t, err).Overflow, false)
		equal(t, "requests", e.count(), tc.requests)
		equal(t, "billed", found.Usage != nil, tc.requests > 0)
	}
}
