package model

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// draft is a turn as it arrives, in terms that every protocol shares.
type draft struct {
	// progress is called for real output only, never for keep-alives.
	progress func(Activity)

	text, reasoning strings.Builder
	calls           []*draftCall
	// size is the bytes of output so far.
	size     int
	ending   ending
	usage    tokens
	provider providerData
}

type draftCall struct {
	id, name  string
	arguments strings.Builder
	// extra must go back with the call.
	extra json.RawMessage
}

type ending int

const (
	unfinished ending = iota
	complete
	cutOff
	declined
)

// tokens are as the endpoint reported them; input includes cached and cacheWrite.
type tokens struct{ input, cached, cacheWrite, output int64 }

// providerData is the content of Message.provider_json. Only the model that made it is sent it.
type providerData struct {
	// ReasoningField is set when the server does not call it reasoning_content.
	ReasoningField   string           `json:"reasoning_field,omitempty"`
	ReasoningDetails []map[string]any `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage  `json:"extra_content,omitempty"`
	// Blocks is the content of an Anthropic turn that has thinking in it.
	Blocks []block `json:"blocks,omitempty"`
}

// providerDataOf returns nothing for a turn that another model made.
func providerDataOf(m *agentv1.Message, modelID string) (data providerData) {
	if m.ProviderJson == "" || m.Model != modelID || json.Unmarshal([]byte(m.ProviderJson), &data) != nil {
		return providerData{}
	}
	return data
}

func (d *draft) addText(delta string) {
	d.add(&d.text, delta, Activity{Text: "writing", TextDelta: delta})
}

func (d *draft) addReasoning(delta string) {
	d.add(&d.reasoning, delta, Activity{Text: "thinking", ReasoningDelta: delta})
}

func (d *draft) addArguments(call *draftCall, delta string) {
	d.add(&call.arguments, delta, Activity{Text: "writing a tool call"})
}

func (d *draft) addCall() *draftCall {
	const overhead = 16
	call := &draftCall{}
	d.calls, d.size = append(d.calls, call), d.size+overhead
	d.progress(Activity{Text: "writing a tool call"})
	return call
}

func (d *draft) add(to *strings.Builder, delta string, activity Activity) {
	if delta != "" {
		to.WriteString(delta)
		d.size += len(delta)
		d.progress(activity)
	}
}

// bill prices the try, estimating what the endpoint did not count.
func (d *draft) bill(requestBytes int64, price *configv1.Price) *agentv1.Usage {
	t := d.usage
	usage := &agentv1.Usage{InputTokens: t.input, CachedTokens: max(0, t.cached), OutputTokens: max(0, t.output)}
	if t.input <= 0 && t.output <= 0 {
		usage.InputTokens, usage.Estimated = requestBytes/bytesPerToken, true
	}
	if usage.Estimated || d.ending == unfinished && t.output <= 1 {
		usage.OutputTokens, usage.Estimated = int64(d.size+bytesPerToken-1)/bytesPerToken, true
	}
	usage.InputTokens = max(usage.InputTokens, usage.CachedTokens)
	written := min(max(0, t.cacheWrite), usage.InputTokens-usage.CachedTokens)
	usage.Cost = (float64(usage.InputTokens-usage.CachedTokens-written)*price.GetInput() +
		float64(usage.CachedTokens)*cmp.Or(price.GetCachedInput(), price.GetInput()) +
		float64(written)*cmp.Or(price.GetCacheWrite(), price.GetInput()) +
		float64(usage.OutputTokens)*price.GetOutput()) / 1e6
	return usage
}

// accept turns a finished draft into a message.
func (c *Conversation) accept(d *draft) *agentv1.Message {
	limit := c.client.config.GetMaxOutputTokens()
	m := &agentv1.Message{
		Role: agentv1.Role_ROLE_ASSISTANT, Model: c.client.ID(), Text: d.text.String(), Reasoning: d.reasoning.String(),
		// Some servers report a call that ran into the limit as complete.
		IsError: d.ending == cutOff || len(d.calls) > 0 && limit > 0 && d.usage.output >= limit,
	}
	// A server with no reasoning parser leaves the thoughts in the text.
	if rest, ok := strings.CutPrefix(strings.TrimSpace(m.Text), "<think>"); ok && m.Reasoning == "" {
		if thoughts, answer, closed := strings.Cut(rest, "</think>"); closed || m.IsError {
			m.Reasoning, m.Text = strings.TrimSpace(thoughts), strings.TrimSpace(answer)
			d.provider.ReasoningField = inlineReasoning
		}
	}
	if data := string(marshal(d.provider)); data != "{}" {
		m.ProviderJson = plaintext.Valid(data)
	}
	for _, call := range d.calls {
		id := call.id
		for !c.claim(id) {
			id = "call_" + rand.Text()
		}
		m.ToolCalls = append(m.ToolCalls, &agentv1.ToolCall{
			Id: id, Name: cmp.Or(call.name, "unnamed"), ArgumentsJson: tidyArguments(call.arguments.String()),
			ProviderJson: plaintext.Valid(string(call.extra)),
		})
	}
	return m
}

// tidyArguments undoes harmless slips, and leaves invalid JSON for the caller to report.
func tidyArguments(arguments string) string {
	arguments = strings.TrimSpace(plaintext.Valid(arguments))
	var inner string
	if strings.HasPrefix(arguments, `"`) && json.Unmarshal([]byte(arguments), &inner) == nil && isObject([]byte(inner)) {
		return inner
	}
	return cmp.Or(arguments, "{}")
}
