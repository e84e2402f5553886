package model

import (
	"cmp"

	"github.com/skein/skein/pkg/model/internal/catalog"
	"github.com/skein/skein/pkg/model/internal/wire"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// searchFee is what Anthropic and OpenAI charge for one web search, in US dollars.
const searchFee = 0.01

// AddKnownFacts gives a well-known model the price and the context window that its settings leave out.
func AddKnownFacts(m *configv1.Model) *configv1.Model {
	known, found := catalog.Find(baseOf(m), m.Id)
	if !found {
		return m
	}
	m.ContextWindow = cmp.Or(m.ContextWindow, known.ContextWindow)
	if m.Price == nil && known.Input+known.Output > 0 {
		m.Price = &configv1.Price{Input: known.Input, CachedInput: known.CachedInput, CacheWrite: known.CacheWrite, Output: known.Output}
	}
	return m
}

// Priced reports whether a model's usage has a cost: it has a price, or its provider reports what it charges.
func Priced(m *configv1.Model) bool {
	return m.GetPrice() != nil || wire.On(baseOf(m), "openrouter.ai")
}

// bill prices a try, estimating what the endpoint did not count. A cost that the provider reports wins.
func bill(d *wire.Draft, requestBytes int64, price *configv1.Price) *agentv1.Usage {
	t, estimated := d.Usage, false
	if t.Input <= 0 && t.Output <= 0 {
		t.Input, estimated = requestBytes/bytesPerToken, true
	}
	if estimated || d.Ending == wire.Unfinished && t.Output <= 1 {
		t.Output, estimated = int64(d.Size+bytesPerToken-1)/bytesPerToken, true
	}
	t.Cached, t.Output = max(0, t.Cached), max(0, t.Output)
	t.Input = max(t.Input, t.Cached)

	usage := &agentv1.Usage{InputTokens: t.Input, CachedTokens: t.Cached, OutputTokens: t.Output, Estimated: estimated}
	if d.Cost != nil && *d.Cost >= 0 {
		usage.Cost = *d.Cost
	} else if price != nil {
		usage.Cost = cost(t, price) + float64(d.Searches)*searchFee
	}
	return usage
}

// Cost prices usage that another program has reported.
func Cost(usage *agentv1.Usage, price *configv1.Price) float64 {
	return cost(wire.Tokens{Input: usage.GetInputTokens(), Cached: usage.GetCachedTokens(), Output: usage.GetOutputTokens()}, price)
}

func cost(t wire.Tokens, price *configv1.Price) float64 {
	written := min(max(0, t.CacheWrite), t.Input-t.Cached)
	return (float64(t.Input-t.Cached-written)*price.GetInput() +
		float64(t.Cached)*cmp.Or(price.GetCachedInput(), price.GetInput()) +
		float64(written)*cmp.Or(price.GetCacheWrite(), price.GetInput()) +
		float64(t.Output)*price.GetOutput()) / 1e6
}
