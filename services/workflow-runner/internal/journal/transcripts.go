package journal

import (
	"context"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Transcripts reads the messages of a run's agents and commands.
type Transcripts struct{ streams *streams }

// Each hands a record's messages to visit, and never holds them all.
func (t *Transcripts) Each(ctx context.Context, runID string, record int64, visit func(*agentv1.Message) error) error {
	if record <= 0 {
		return nil
	}
	return scan(ctx, t.streams, query[*agentv1.Message]{runID: runID, stream: record}, visit)
}

// Get returns a record's messages.
func (t *Transcripts) Get(ctx context.Context, runID string, record int64) (messages []*agentv1.Message, err error) {
	err = t.Each(ctx, runID, record, func(m *agentv1.Message) error {
		messages = append(messages, m)
		return nil
	})
	return messages, err
}
