package conversation

import (
	"context"

	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
)

// Replica gives the address of another replica that has the session now, or else nothing.
func (m *Manager) Replica(ctx context.Context, id string) (string, error) {
	if m.Store.Address == "" || m.loaded(id) != nil {
		return "", nil
	}
	return m.Store.Replica(ctx, id)
}

// SummaryAnywhere also says what a session is doing on another replica, if the store can tell.
func (m *Manager) SummaryAnywhere(ctx context.Context, record store.Record) *sessionv1.SessionSummary {
	summary := m.Summary(record)
	if !record.Busy {
		return summary
	}
	if replica, _ := m.Replica(ctx, record.ID); replica != "" {
		left, _ := m.unfinished(ctx, record)
		summary.HasActivePrompt, summary.IsWaitingForPermission = len(left.turns) > 0, len(left.requests) > 0
	}
	return summary
}

// announce tells those who watch the list of sessions, on any replica.
func (m *Manager) announce(change SummaryChange) {
	id := change.Summary.SessionId
	m.Summaries.Publish("", id, change)
	if m.Others == nil {
		return
	}
	news := &sessionv1.WatchSessionsResponse{Sessions: []*sessionv1.SessionSummary{change.Summary}}
	if change.Deleted {
		news.DeletedIds = []string{id}
	}
	if encoded, err := proto.Marshal(news); err == nil {
		m.Others.Send(id, encoded)
	}
}

// listenToOthers also wakes a session's watchers, who then find the replica that has taken it.
func (m *Manager) listenToOthers() {
	ctx, cancel := context.WithCancel(context.Background())
	go func() { <-m.stopped; cancel() }()
	m.Others.Listen(ctx, func(encoded []byte) {
		var news sessionv1.WatchSessionsResponse
		if proto.Unmarshal(encoded, &news) != nil {
			return
		}
		for _, summary := range news.Sessions {
			m.Summaries.Publish("", summary.SessionId, SummaryChange{Summary: summary, Deleted: len(news.DeletedIds) > 0})
			m.Transcripts.Wake(summary.SessionId)
		}
	})
}
