package api

import (
	"context"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/sessions"
	"github.com/skein/skein/services/session/internal/stats"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

// eventEpoch is constant because event ids are never used twice.
const eventEpoch = "1"

func (s *Server) CreateSession(ctx context.Context, r *sessionv1.CreateSessionRequest) (*sessionv1.CreateSessionResponse, error) {
	id, attached, err := s.sessions.Create(ctx, r)
	if err != nil {
		return nil, err
	}
	view, err := s.sessions.View(ctx, id)
	if err != nil {
		return nil, err
	}
	shown, err := s.sessions.Settings.State(ctx, view.Record)
	return &sessionv1.CreateSessionResponse{
		SessionId: id, WorkspaceCwd: view.Workspace, Attached: attached, ClientId: uuid.NewString(),
		CreatedAt: timestamppb.New(view.Created), State: shown,
	}, err
}

func (s *Server) LoadSession(ctx context.Context, r *sessionv1.LoadSessionRequest) (*sessionv1.LoadSessionResponse, error) {
	record, err := s.sessions.Store.Get(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	if r.Cwd != "" && fspath.Real(r.Cwd) != record.Workspace {
		return nil, fault.SessionNotFound.Errorf("there is no session %q in %s", r.SessionId, r.Cwd)
	}
	attached, err := s.sessions.Reopen(ctx, record, r)
	if err != nil {
		return nil, err
	}
	if r.ApprovalMode != "" {
		if _, err := s.SetApprovalMode(ctx, &sessionv1.SetApprovalModeRequest{SessionId: r.SessionId, Mode: r.ApprovalMode}); err != nil {
			return nil, err
		}
	}
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	head := view.Head(0)
	page, err := transcript.Before(ctx, s.sessions.Store, head, transcript.Query{ID: view.ID, Limit: eventPageSize(r.Limit)})
	if err != nil {
		return nil, err
	}
	shown, err := s.sessions.Settings.State(ctx, view.Record)
	return &sessionv1.LoadSessionResponse{
		SessionId: view.ID, WorkspaceCwd: view.Workspace, Attached: attached, ClientId: uuid.NewString(),
		CreatedAt: timestamppb.New(view.Created), State: shown,
		CompactedReplay: page.Events, HasMore: page.More, LiveJournal: head.Live(), LastEventId: head.Last(), EventEpoch: eventEpoch,
	}, err
}

func (s *Server) ListSessions(ctx context.Context, r *sessionv1.ListSessionsRequest) (*sessionv1.ListSessionsResponse, error) {
	filter := store.Filter{
		Workspace: workspaceFilter(r.Cwd), Query: r.Query, SkipBlank: r.SkipBlank, Owner: rpc.CallerOf(ctx).Person, Everyone: r.Everyone,
	}
	records, next, err := s.sessions.Store.Search(ctx, filter, r.Cursor, pageSize(r.Size, 50, 500))
	answer := &sessionv1.ListSessionsResponse{}
	if next != "" {
		answer.NextCursor = &next
	}
	for _, record := range records {
		answer.Sessions = append(answer.Sessions, s.sessions.Directory.Summary(ctx, record))
	}
	return answer, err
}

func (s *Server) GetStatus(ctx context.Context, r *sessionv1.GetStatusRequest) (*sessionv1.GetStatusResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	return view.Status(ctx)
}

func (s *Server) UpdateSession(ctx context.Context, r *sessionv1.UpdateSessionRequest) (*sessionv1.UpdateSessionResponse, error) {
	updated := &sessionv1.UpdateSessionResponse{SessionId: r.SessionId}
	return updated, s.sessions.UseEvenIfClosed(ctx, r.SessionId, func(session *sessions.Session) (err error) {
		updated.DisplayName = session.State.Record().Name
		if r.DisplayName != nil {
			updated.DisplayName, err = session.State.Rename(*r.DisplayName)
		}
		return err
	})
}

func (s *Server) GetStats(ctx context.Context, r *sessionv1.GetStatsRequest) (*sessionv1.GetStatsResponse, error) {
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	return stats.Read(ctx, s.sessions.Store, s.sessions.Runner, view.Record)
}

// Heartbeat has nothing to do in the session: any use of one keeps it loaded.
func (s *Server) Heartbeat(ctx context.Context, r *sessionv1.HeartbeatRequest) (*sessionv1.HeartbeatResponse, error) {
	return inSession(ctx, s, r.SessionId, func(*sessions.Session) (*sessionv1.HeartbeatResponse, error) {
		return &sessionv1.HeartbeatResponse{SessionId: r.SessionId, LastSeenAt: sessionevent.Now()}, nil
	})
}

func (s *Server) CloseSession(ctx context.Context, r *sessionv1.CloseSessionRequest) (*sessionv1.CloseSessionResponse, error) {
	return &sessionv1.CloseSessionResponse{}, s.sessions.Close(ctx, r.SessionId)
}

func (s *Server) DeleteSession(ctx context.Context, r *sessionv1.DeleteSessionRequest) (*sessionv1.DeleteSessionResponse, error) {
	kept, err := s.sessions.Delete(ctx, r.SessionId)
	return &sessionv1.DeleteSessionResponse{KeptWorktrees: kept}, err
}
