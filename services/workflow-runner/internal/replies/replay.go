package replies

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/skein/skein/pkg/agent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// Recorded is an agent that answered, in a run that is to be replayed.
type Recorded struct {
	// Record names its transcript. Of two agents that fit a request equally, the one with the higher number is taken.
	Record int64
	Label  string
	// Opening and Vote are its record's.
	Opening []byte
	Vote    int32
}

// Replay offers the agents of one recorded run, each once. It is safe for concurrent use.
type Replay struct {
	transcript func(ctx context.Context, record int64) ([]*agentv1.Message, error)

	mu sync.Mutex
	// byPrompt has the agents by the history in their opening.
	byPrompt map[string][]Recorded
	byLabel  map[string]int64
	taken    map[int64]bool
}

// NewReplay reads a transcript only when an agent needs it.
func NewReplay(agents []Recorded, transcript func(ctx context.Context, record int64) ([]*agentv1.Message, error)) *Replay {
	r := &Replay{transcript: transcript, byPrompt: map[string][]Recorded{}, byLabel: map[string]int64{}, taken: map[int64]bool{}}
	for _, recorded := range slices.SortedFunc(slices.Values(agents), func(a, b Recorded) int { return cmp.Compare(b.Record, a.Record) }) {
		if len(recorded.Opening) >= historyBytes {
			prompt := string(recorded.Opening[:historyBytes])
			r.byPrompt[prompt] = append(r.byPrompt[prompt], recorded)
			r.byLabel[recorded.Label] = max(r.byLabel[recorded.Label], recorded.Record)
		}
	}
	return r
}

// LoadReplay offers a run in the store.
func LoadReplay(ctx context.Context, store *journal.Store, runID string) (*Replay, error) {
	answered := map[int64]Recorded{}
	err := store.History.Each(ctx, runID, func(entry *journalv1.Entry) {
		record := entry.GetRecord()
		if delete(answered, record.GetId()); record.GetState() == journalv1.RecordState_RECORD_STATE_FINISHED {
			answered[record.GetId()] = Recorded{record.GetId(), record.GetLabel(), record.GetOpening(), record.GetVote()}
		}
	})
	return NewReplay(slices.Collect(maps.Values(answered)), func(ctx context.Context, record int64) ([]*agentv1.Message, error) {
		return store.Transcripts.Get(ctx, runID, record)
	}), err
}

// recall gives the recorded agent that opened with a request. Failing that, it gives the closest, for the difference to be shown.
func (r *Replay) recall(ctx context.Context, g *Agent, request *agentv1.RequestDigest) (closest []*agentv1.Message, err error) {
	g.attempt.journal.Group.Lock()
	label, vote := g.record.GetLabel(), g.record.GetNth()
	g.attempt.journal.Group.Unlock()
	if g.replayed != 0 {
		return r.transcript(ctx, g.replayed)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	candidates := r.byPrompt[string(keyOf(request, 0)[:historyBytes])]
	for _, sameVote := range []bool{true, false} {
		for _, candidate := range candidates {
			if r.taken[candidate.Record] || (candidate.Vote == vote) != sameVote {
				continue
			}
			messages, err := r.transcript(ctx, candidate.Record)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(messages, func(m *agentv1.Message) bool {
				return m.Request != nil && agent.SameRequest(g.Use(), m.Request, request)
			}) {
				r.taken[candidate.Record], g.replayed = true, candidate.Record
				return messages, nil
			}
			closest = messages
		}
	}
	if namesake := r.byLabel[label]; closest == nil && namesake != 0 && !r.taken[namesake] {
		return r.transcript(ctx, namesake)
	}
	return closest, nil
}
