package executor

import (
	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/executor/programs"
	"github.com/skein/skein/pkg/model"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const bytesPerToken = 4

// meter gathers what a session uses. Each program reports that in its own way, if at all:
//
//	Qwen Code   after each request, in a chunk's _meta
//	Codex       after each request, only how full the context is
//	Claude      after each prompt, in the response, with the session's cost in an update
//	Gemini      after each prompt, in the response's _meta
type meter struct {
	*spec
	// unrecorded is what no message holds yet.
	unrecorded *agentv1.Usage
	// sessionCost is the last total that the program gave.
	sessionCost float64

	// These start again with each prompt. said is the bytes of output that nothing has counted.
	counted    bool
	said, sent int
	context    int64
}

func (m *meter) add(usage *agentv1.Usage) {
	if m.Price != nil {
		usage.Cost = model.Cost(usage, m.Price)
	}
	m.unrecorded, m.counted, m.said = model.AddUsage(m.unrecorded, usage), true, 0
}

// take gives nil if all is recorded.
func (m *meter) take() (usage *agentv1.Usage) {
	usage, m.unrecorded = m.unrecorded, nil
	return usage
}

func (m *meter) update(update gjson.Result) {
	if usage := readUsage(update.Get("_meta.usage")); usage != nil {
		m.add(usage)
	}
	if update.Get("sessionUpdate").Str != "usage_update" {
		return
	}
	if total := update.Get("cost.amount").Float(); m.Price == nil && update.Get("cost.currency").Str == "USD" && total > m.sessionCost {
		m.unrecorded, m.sessionCost = model.AddUsage(m.unrecorded, &agentv1.Usage{Cost: total - m.sessionCost}), total
	}
	used := update.Get("used").Int()
	// A request is billed for its whole context. Codex repeats the figure when no request was made.
	if isNew := used != m.context || m.said > 0; isNew && used > 0 && m.program.Name == programs.Codex {
		m.add(m.estimate(used))
	}
	m.context = used
}

func (m *meter) estimate(total int64) *agentv1.Usage {
	output := min(total, int64(m.said+bytesPerToken-1)/bytesPerToken)
	return &agentv1.Usage{InputTokens: total - output, OutputTokens: output, Estimated: true}
}

// promptEnded takes the prompt's response, which is empty if there was none.
func (m *meter) promptEnded(response gjson.Result) {
	reported := readUsage(response.Get("usage"))
	if quota := response.Get("_meta.quota.token_count"); reported == nil && quota.Get("input_tokens").Int() > 0 {
		reported = &agentv1.Usage{InputTokens: quota.Get("input_tokens").Int(), OutputTokens: max(0, quota.Get("output_tokens").Int())}
	}
	switch {
	case m.counted:
	case reported != nil:
		m.add(reported)
	case m.said > 0:
		m.add(m.estimate(max(m.context, int64(m.sent+m.said)/bytesPerToken+1)))
	}
	m.counted, m.said = false, 0
}

// readUsage gives nil for a report of nothing. Programs differ on whether inputTokens holds the cached ones.
func readUsage(report gjson.Result) *agentv1.Usage {
	count := func(field string) int64 { return max(0, report.Get(field).Int()) }
	output := count("outputTokens")
	input := max(count("inputTokens"), count("cachedReadTokens"), count("totalTokens")-output)
	if input+output == 0 {
		return nil
	}
	return &agentv1.Usage{InputTokens: input, CachedTokens: count("cachedReadTokens"), OutputTokens: output}
}
