package model

import (
	"cmp"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// AddUsage returns the sum of two usages, either of which may be nil.
func AddUsage(a, b *agentv1.Usage) *agentv1.Usage {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return &agentv1.Usage{
		InputTokens: a.InputTokens + b.InputTokens, CachedTokens: a.CachedTokens + b.CachedTokens,
		OutputTokens: a.OutputTokens + b.OutputTokens, Cost: a.Cost + b.Cost, Estimated: a.Estimated || b.Estimated,
	}
}

// TotalTokens is input and output together, which is what a cap on tokens counts.
func TotalTokens(usage *agentv1.Usage) int64 { return usage.GetInputTokens() + usage.GetOutputTokens() }
