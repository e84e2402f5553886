package model

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestResolve(t *testing.T) {
	models := &configv1.Models{
		DefaultModel: "main",
		Models:       []*configv1.Model{{Id: "main", BaseUrl: "home", Price: &configv1.Price{Input: 1}}, {Id: "big", BaseUrl: "away"}},
		Aliases:      map[string]string{"opus": "big"},
	}
	for requested, want := range map[string]string{
		"": "main home", "inherit": "main home", "Opus": "big away", "big": "big away", "haiku": "main home", "literal": "literal home",
		"opus[1m]": "big away",
	} {
		m, warning, err := Resolve(models, requested)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, requested, m.Id+" "+m.BaseUrl, want)
		equal(t, requested+" warns", warning != "", requested == "haiku")
		equal(t, requested+" has the default's price", m.Price != nil, m.Id == "main")
	}

	models.Allowed = []string{"main"}
	if _, _, err := Resolve(models, "opus"); err == nil || !strings.Contains(err.Error(), `"big" is not allowed`) {
		t.Errorf("an alias for a model that is not allowed: %v", err)
	}
	if _, _, err := Resolve(&configv1.Models{MissingEndpoint: "set one"}, ""); err == nil || err.Error() != "set one" {
		t.Errorf("no endpoint: %v", err)
	}
}

func TestANameMayChooseAProtocol(t *testing.T) {
	models := &configv1.Models{DefaultModel: "m", Models: []*configv1.Model{
		{Id: "m", BaseUrl: "claude", Protocol: configv1.Protocol_PROTOCOL_ANTHROPIC}, {Id: "n", BaseUrl: "first"}, {Id: "m", BaseUrl: "second"},
	}}
	for requested, want := range map[string][2]string{
		"anthropic:m": {"m", "claude"}, "openai:m": {"m", "second"}, "OpenAI:qwen3:8b": {"qwen3:8b", "first"}, "qwen3:8b": {"qwen3:8b", "claude"},
	} {
		m, _, err := Resolve(models, requested)
		equal(t, "error", err, nil)
		equal(t, requested, [2]string{m.GetId(), m.GetBaseUrl()}, want)
	}
	models.Models = models.Models[:1]
	if _, _, err := Resolve(models, "openai:m"); err == nil {
		t.Error("a protocol with no endpoint was resolved")
	}
}

func TestSubagentsHaveADefaultOfTheirOwn(t *testing.T) {
	models := &configv1.Models{DefaultModel: "main", SubagentModel: "small", Models: []*configv1.Model{{Id: "main"}}}
	for _, tc := range []struct {
		requested, want string
		forced          bool
	}{{"", "small", false}, {"inherit", "main", false}, {"big", "big", false}, {"big", "small", true}} {
		models.ForceSubagentModel = tc.forced
		m, _, _ := ResolveSubagent(models, tc.requested)
		equal(t, tc.requested, m.GetId(), tc.want)
	}
}

func TestAClaudeThatTheEndpointLacksGoesByItsFamily(t *testing.T) {
	e := serve(t, sayOK(), complain(404, "no such model"), sayOK())
	models := &configv1.Models{DefaultModel: "m", Models: []*configv1.Model{e.config}, Aliases: map[string]string{"opus": "big"}}
	for _, tc := range []struct {
		requested, answers string
		requests           int
	}{{"claude-opus-5", "claude-opus-5", 1}, {"claude-opus-4-1", "big", 3}, {"claude-opus-4-1", "big", 4}} {
		e.config, _, _ = Resolve(models, tc.requested)
		turn, err := e.ask(t, Request{})
		equal(t, "error", err, nil)
		equal(t, "model", turn.Message.GetModel(), tc.answers)
		equal(t, "requests", e.count(), tc.requests)
		equal(t, "warns", strings.Contains(turn.Warning, "so big is used"), tc.answers == "big")
	}
}

func TestKnownFacts(t *testing.T) {
	haiku := &configv1.Price{Input: 1, CachedInput: 0.1, CacheWrite: 1.25, Output: 5}
	for _, id := range []string{
		"claude-haiku-4-5", "Claude-Haiku-4-5-20251001", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5@20251001", "anthropic/claude-haiku-4.5",
	} {
		m := AddKnownFacts(&configv1.Model{Id: id, BaseUrl: "http://gateway"})
		equal(t, id, m.Price, haiku)
		equal(t, id+"'s window", m.ContextWindow, 200_000)
	}
	for _, tc := range []struct {
		url, id string
		priced  bool
	}{
		{"https://api.deepseek.com/v1", "deepseek-v4-pro", true}, {"http://localhost", "deepseek-v4-pro", false}, {"http://localhost", "gpt-oss:20b", false},
		{"https://api.openai.com/v1", "gpt-5.6", true},
		{"https://api.openai.com/v1", "gpt-4o-2024-11-20", true}, {"https://openrouter.ai/api/v1", "brand/new", true},
	} {
		equal(t, tc.url+" "+tc.id, Priced(AddKnownFacts(&configv1.Model{Id: tc.id, BaseUrl: tc.url})), tc.priced)
	}
	own := &configv1.Model{Id: "gpt-5", ContextWindow: 9, Price: &configv1.Price{}}
	equal(t, "settings win", AddKnownFacts(proto.CloneOf(own)), own)
}

func TestAFingerprintCoversParametersAndNoKey(t *testing.T) {
	pool := NewPool()
	defer pool.Close()
	fingerprint := func(change *configv1.Model) string {
		m := &configv1.Model{Id: "m", BaseUrl: "http://a/v1", ApiKey: testKey, ExtraBodyJson: `{"a":1,"b":2}`}
		proto.Merge(m, change)
		return pool.Client(m).Fingerprint()
	}
	for _, same := range []*configv1.Model{{ApiKey: "other"}, {BaseUrl: "http://u:p@a/v1/?key=k"}, {ExtraBodyJson: `{"b":2, "a":1}`}, {ContextWindow: 9}} {
		equal(t, same.String(), fingerprint(same), fingerprint(nil))
	}
	for _, other := range []*configv1.Model{{Id: "n"}, {BaseUrl: "http://b/v1"}, {ExtraBodyJson: `{"a":2}`}, {Effort: "low"}, {MaxOutputTokens: 9}} {
		equal(t, other.String(), fingerprint(other) == fingerprint(nil), false)
	}
}

func TestAFingerprintCoversRoutingAndNoCredential(t *testing.T) {
	pool := NewPool()
	defer pool.Close()
	type endpoint struct{ query, header, value string }
	fingerprint := func(e endpoint) string {
		m := &configv1.Model{Id: "m", BaseUrl: "http://a/v1?" + e.query}
		if e.header != "" {
			m.Headers = map[string]string{e.header: e.value}
		}
		return pool.Client(m).Fingerprint()
	}
	// Stored replies are found by this value.
	equal(t, "a plain endpoint", fingerprint(endpoint{}), "11efcff2ce4b66156efb181fe278122c73c8695e0809b5131329391df057a3a8")

	const config = `{"targets":[{"api_key":"%s","override_params":{"model":"%s"}}]}`
	for _, same := range [][2]endpoint{
		{{query: "api-version=1&apiKey=old&sig=old"}, {query: "sig=new&api-version=%31&apiKey=new"}},
		{{query: "code=old&access_token=old"}, {}},
		{{header: "Authorization", value: "Basic old"}, {}},
		{{header: "x-portkey-api-key", value: "old"}, {}},
		{{header: "X-Gateway", value: "Bearer old"}, {}},
		{{header: "X-Request-Id", value: "job 1"}, {}},
		{{header: "X-Model", value: "a "}, {header: "x-model", value: "a"}},
		{{"", "x-portkey-config", fmt.Sprintf(config, "old", "a")}, {"", "x-portkey-config", fmt.Sprintf(config, "new", "a")}},
	} {
		equal(t, fmt.Sprint(same), fingerprint(same[0]), fingerprint(same[1]))
	}

	seen := map[string]endpoint{}
	for _, e := range []endpoint{
		{}, {query: "deployment=a"}, {query: "deployment=b"}, {query: "deployment=a;b"}, {query: "deployment=%zz"}, {query: "api-version=1"},
		{query: "x-model=a"}, {"", "x-model", "a"}, {"", "x-model", "b"}, {"", "anthropic-beta", "context-1m"}, {"", "x-max-tokens", "9"},
		{"", "x-portkey-provider", "a"}, {"", "x-portkey-virtual-key", "a"}, {"", "x-portkey-virtual-key", "b"},
		{"", "x-portkey-config", fmt.Sprintf(config, "key", "a")}, {"", "x-portkey-config", fmt.Sprintf(config, "key", "b")},
	} {
		if other, taken := seen[fingerprint(e)]; taken {
			t.Errorf("%v has the fingerprint of %v", e, other)
		}
		seen[fingerprint(e)] = e
	}
}
