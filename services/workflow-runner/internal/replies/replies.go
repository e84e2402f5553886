// Package replies offers a run's agents the replies of earlier runs, and offers theirs to later ones.
//
// The replies themselves stay in the journal's transcripts. This package keeps an index from each
// request to the transcript that answered it; pkg/agent follows that transcript while its own requests match.
package replies

import (
	"context"
	"slices"
	"time"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// indexDelay lets many replies share a write of the index. A crash in between costs later runs only a saving.
const indexDelay = 250 * time.Millisecond

// Attempt is one attempt's use of stored replies. The journal's group lock guards it and its agents:
// a method needs that lock unless it takes a context.
type Attempt struct {
	store   *journal.Store
	journal *journal.Writer
	runID   string
	reuse   bool
	// replay is nil unless the run replays another.
	replay *Replay
	// fresh has the labels that ask anew, and whether an agent has had each.
	fresh map[string]bool

	// voters has the record that holds each vote on an opening request.
	voters map[string]*journalv1.Record
	// answered are the agents that paid for an answer in this attempt.
	answered []*Agent

	pending []journal.Reply
	flusher *time.Timer
}

// Begin takes the records of the run's earlier attempts, which keep their votes.
func Begin(store *journal.Store, w *journal.Writer, run *runnerv1.Run, replay *Replay, earlier []*journalv1.Record) *Attempt {
	a := &Attempt{
		store: store, journal: w, runID: run.GetId(), reuse: run.GetReuse(), replay: replay,
		fresh: map[string]bool{}, voters: map[string]*journalv1.Record{},
	}
	for _, label := range run.GetFresh() {
		a.fresh[label] = false
	}
	for _, record := range earlier {
		if record.Opening != nil && !retired(record) {
			a.voters[string(record.Opening)] = record
		}
	}
	return a
}

func retired(record *journalv1.Record) bool {
	return record.GetState() == journalv1.RecordState_RECORD_STATE_RETIRED
}

// Close adds to the journal what is yet to be indexed.
func (a *Attempt) Close() { a.flush() }

// UnusedFresh gives the labels that were to ask anew, and that no agent had.
func (a *Attempt) UnusedFresh() (labels []string) {
	for label, used := range a.fresh {
		if !used {
			labels = append(labels, label)
		}
	}
	slices.Sort(labels)
	return labels
}

func (a *Attempt) index(reply journal.Reply) {
	if a.pending = append(a.pending, reply); a.flusher == nil {
		a.flusher = time.AfterFunc(indexDelay, func() {
			a.journal.Group.Lock()
			defer a.journal.Group.Unlock()
			a.flush()
		})
	}
}

func (a *Attempt) flush() {
	if a.flusher != nil {
		a.flusher.Stop()
		a.journal.IndexReplies(a.pending)
		a.flusher, a.pending = nil, nil
	}
}

// Agent is one agent's part in it.
type Agent struct {
	attempt *Attempt
	record  *journalv1.Record
	// fresh says that it asks anew, and that its replies replace the stored ones.
	fresh bool
	// replayed is the recorded agent that it has taken in a replay. Only Recall uses it.
	replayed int64
}

// Agent takes a record that has just started. forced says that a resume was told to run it again.
func (a *Attempt) Agent(record *journalv1.Record, forced bool) *Agent {
	_, named := a.fresh[record.GetLabel()]
	if named {
		a.fresh[record.GetLabel()] = true
	}
	return &Agent{attempt: a, record: record, fresh: forced || named}
}

// Use says how the agent takes stored replies. It is nil if the agent takes none.
func (g *Agent) Use() *agentv1.StoredReplies {
	switch {
	case g.attempt.replay != nil:
		return &agentv1.StoredReplies{LookUp: true, Replay: true, Offline: true}
	case g.attempt.reuse && !g.fresh:
		return &agentv1.StoredReplies{LookUp: true}
	}
	return nil
}

// Continue offers again what the record's earlier attempts were told, in case they ended in a failure or a crash.
func (g *Agent) Continue(history []*agentv1.Message) {
	g.Withdraw()
	for _, m := range history {
		g.Add(m)
	}
}

// Add takes each message of the agent's transcript, and offers the replies among them.
func (g *Agent) Add(m *agentv1.Message) {
	// A replay would put old replies ahead of newer ones. A reply with no model's digest was stored before there were any.
	if g.attempt.replay == nil && m.GetRequest().GetModel() != nil {
		g.attempt.index(journal.Reply{Key: g.key(m.Request), Record: g.record.GetId()})
	}
}

// Withdraw stops offering the replies of an agent that failed.
func (g *Agent) Withdraw() {
	g.attempt.flush()
	g.attempt.journal.WithdrawReplies(g.record.GetId())
}

// Answered says that the agent has ended with an answer.
func (g *Agent) Answered() {
	if a := g.attempt; !a.reuse && a.replay == nil && !g.fresh && g.record.Opening != nil {
		a.answered = append(a.answered, g)
	}
}

// key gives a request's key in the index. The agent's first request settles its vote.
func (g *Agent) key(request *agentv1.RequestDigest) []byte {
	if g.record.Opening == nil {
		g.takeVote(request)
	}
	return keyOf(request, g.record.GetVote())
}

// takeVote keeps agents that open with the same request apart. The script's order of calls decides,
// not the order of their replies, so that each lane gets the same vote in every run.
func (g *Agent) takeVote(opening *agentv1.RequestDigest) {
	a, record := g.attempt, g.record
	for record.Vote = record.GetNth(); ; record.Vote++ {
		record.Opening = keyOf(opening, record.Vote)
		if holder := a.voters[string(record.Opening)]; holder == nil || retired(holder) {
			break
		}
	}
	a.voters[string(record.Opening)] = record
	if g.fresh {
		a.flush()
		a.journal.ReplaceReplies(record.Opening)
	}
}

// Recall is the agent's agent.ReplySource.
func (g *Agent) Recall(ctx context.Context, request *agentv1.RequestDigest) ([]*agentv1.Message, error) {
	a := g.attempt
	if a.replay != nil {
		return a.replay.recall(ctx, g, request)
	}
	a.journal.Group.Lock()
	key, opening := g.key(request), g.record.Opening
	a.journal.Group.Unlock()

	found, err := a.store.Replies.Find(ctx, key, a.runID)
	if err == nil && found == nil && slices.Equal(key, opening) {
		// An agent with the same prompt shows whether the model, the tools or the instructions changed.
		found, err = a.store.Replies.FindSimilar(ctx, key[:promptBytes], a.runID)
	}
	if err != nil || found == nil {
		return nil, err
	}
	return a.store.Transcripts.Get(ctx, found.RunID, found.Record)
}
