package replies

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/model"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	// A saving is worth a word from this many tokens, and this share of what was paid.
	leastTokens, leastShare = 10_000, 0.25
	// The estimate reads a sample, so that its cost does not grow with the run.
	sampleAgents, sampleBytes = 16, 512 << 10
)

// Reusable estimates what reuse would have saved an attempt that did without. It is nil unless that
// is much. Call it once the attempt's work has stopped.
func (a *Attempt) Reusable(ctx context.Context) (*runnerv1.Saving, error) {
	var paid *agentv1.Usage
	var turns int32
	for _, g := range a.answered {
		paid, turns = model.AddUsage(paid, g.record.GetUsage()), turns+g.record.GetTurns()
	}
	if model.TotalTokens(paid) < leastTokens {
		return nil, nil
	}

	// Keys are digests, so their order is as good as a random one.
	slices.SortFunc(a.answered, func(x, y *Agent) int { return bytes.Compare(x.record.Opening, y.record.Opening) })
	var sampled, unchanged int64
	read := 0
	for _, g := range a.answered[:min(len(a.answered), sampleAgents)] {
		tokens, size, err := g.unchangedTokens(ctx)
		if err != nil {
			return nil, err
		}
		sampled, unchanged = sampled+model.TotalTokens(g.record.GetUsage()), unchanged+tokens
		if read += size; read > sampleBytes {
			break
		}
	}
	share := float64(unchanged) / float64(max(sampled, 1))
	saving := &runnerv1.Saving{
		Turns: int32(share*float64(turns) + 0.5), Tokens: int64(share * float64(model.TotalTokens(paid))),
		Cost: share * paid.GetCost(), OutputTokens: int64(share * float64(paid.GetOutputTokens())),
	}
	if share < leastShare || saving.Tokens < leastTokens {
		return nil, nil
	}
	return saving, nil
}

// unchangedTokens counts the agent's tokens up to the first result that differs from what the same call
// gave an earlier agent with its task. Digests cannot tell: after the first turn, each had its own replies.
func (g *Agent) unchangedTokens(ctx context.Context) (tokens int64, bytesRead int, err error) {
	a := g.attempt
	found, err := a.store.Replies.Find(ctx, g.record.Opening, a.runID)
	if err != nil || found == nil {
		return 0, 0, err
	}
	earlier, err := a.store.Transcripts.Get(ctx, found.RunID, found.Record)
	if err != nil {
		return 0, 0, err
	}
	own, err := a.store.Transcripts.Get(ctx, a.runID, g.record.GetId())
	if err != nil {
		return 0, 0, err
	}
	then, now := resultsByCall{}, resultsByCall{}
	for _, m := range earlier {
		then.add(m)
		bytesRead += proto.Size(m)
	}
	for _, m := range own {
		call := now.add(m)
		if before, made := then.results[call]; made && before != now.results[call] {
			break
		}
		tokens += model.TotalTokens(m.GetUsage())
	}
	return tokens, bytesRead, nil
}

// resultsByCall folds a transcript into the first result of each distinct call, without the working folder's path.
type resultsByCall struct {
	folder string
	// calls has each call's tool and arguments, by its id.
	calls   map[string]string
	results map[string]string
}

// add returns the call that a message is the result of, if it is one.
func (r *resultsByCall) add(m *agentv1.Message) (call string) {
	if r.calls == nil {
		r.calls, r.results = map[string]string{}, map[string]string{}
	}
	if folders := m.GetRequest().GetFolders(); len(folders) > 0 {
		r.folder = folders[0]
	}
	for _, made := range m.GetToolCalls() {
		r.calls[made.GetId()] = made.GetName() + strings.ReplaceAll(made.GetArgumentsJson(), r.folder, "")
	}
	if m.GetRole() != agentv1.Role_ROLE_TOOL {
		return ""
	}
	call = r.calls[m.GetToolCallId()]
	if _, seen := r.results[call]; !seen {
		r.results[call] = strings.ReplaceAll(m.GetText(), r.folder, "")
	}
	return call
}
