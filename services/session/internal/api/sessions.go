// Package api serves skein.session.v1.
package api

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rpc"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/conversation"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/transcript"
)

const (
	maxPromptBytes = 4 << 20
	// eventEpoch is constant because event ids are never used twice.
	eventEpoch = "1"
)

// Server implements the session service.
type Server struct {
	sessionv1.UnimplementedSessionServiceServer
	sessions *conversation.Manager
	peers    rpc.Remote
}

// New serves a manager's sessions. peers is how to call other replicas.
func New(sessions *conversation.Manager, peers rpc.Remote) *Server {
	return &Server{sessions: sessions, peers: peers}
}

func pageSize(requested int32, usual, most int) int {
	return min(cmp.Or(int(max(requested, 0)), usual), most)
}

func workspaceFilter(cwd string) string {
	if cwd == "" {
		return ""
	}
	return fspath.Real(cwd)
}

func (s *Server) CreateSession(ctx context.Context, r *sessionv1.CreateSessionRequest) (*sessionv1.CreateSessionResponse, error) {
	id, attached, err := s.sessions.Create(ctx, r)
	if err != nil {
		return nil, err
	}
	view, err := s.sessions.View(ctx, id)
	if err != nil {
		return nil, err
	}
	state, err := view.Settings(ctx)
	return &sessionv1.CreateSessionResponse{
		SessionId: id, WorkspaceCwd: view.Workspace, Attached: attached, ClientId: uuid.NewString(), CreatedAt: timestamppb.New(view.Created), State: state,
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
	view, err := s.sessions.View(ctx, r.SessionId)
	if err != nil {
		return nil, err
	}
	head := view.Head(0)
	page, err := transcript.Before(ctx, s.sessions.Store, head, transcript.Query{ID: view.ID, Limit: eventPageSize(r.Limit)})
	if err != nil {
		return nil, err
	}
	state, err := view.Settings(ctx)
	return &sessionv1.LoadSessionResponse{
		SessionId: view.ID, WorkspaceCwd: view.Workspace, Attached: attached, ClientId: uuid.NewString(), CreatedAt: timestamppb.New(view.Created), State: state,
		CompactedReplay: page.Events, HasMore: page.More, LiveJournal: head.Live(), LastEventId: head.Last(), EventEpoch: eventEpoch,
	}, err
}

func (s *Server) ListSessions(ctx context.Context, r *sessionv1.ListSessionsRequest) (*sessionv1.ListSessionsResponse, error) {
	records, next, err := s.sessions.Store.List(ctx, workspaceFilter(r.Cwd), r.Cursor, pageSize(r.Size, 50, 500))
	answer := &sessionv1.ListSessionsResponse{}
	if next != "" {
		answer.NextCursor = &next
	}
	for _, record := range records {
		answer.Sessions = append(answer.Sessions, s.sessions.SummaryAnywhere(ctx, record))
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

func (s *Server) CloseSession(ctx context.Context, r *sessionv1.CloseSessionRequest) (*sessionv1.CloseSessionResponse, error) {
	return &sessionv1.CloseSessionResponse{}, s.sessions.Close(ctx, r.SessionId, false)
}

func (s *Server) DeleteSession(ctx context.Context, r *sessionv1.DeleteSessionRequest) (*sessionv1.DeleteSessionResponse, error) {
	return &sessionv1.DeleteSessionResponse{}, s.sessions.Close(ctx, r.SessionId, true)
}

func (s *Server) Prompt(ctx context.Context, r *sessionv1.PromptRequest) (*sessionv1.PromptResponse, error) {
	var parts []string
	for _, block := range r.Prompt {
		if block.Type != "" && block.Type != "text" {
			return nil, fault.Invalid("a prompt holds only text, not %q", block.Type)
		}
		parts = append(parts, block.Text)
	}
	text := strings.Join(parts, "\n\n")
	if strings.TrimSpace(text) == "" {
		return nil, fault.Invalid("the prompt is empty")
	}
	if len(text) > maxPromptBytes {
		return nil, fault.Invalid("the prompt is over %d MiB; put the material in a file, and name it", maxPromptBytes>>20)
	}
	answer := &sessionv1.PromptResponse{EventEpoch: eventEpoch}
	return answer, s.sessions.Use(ctx, r.SessionId, func(session *conversation.Session) (err error) {
		answer.PromptId, answer.LastEventId, err = session.Prompt(ctx, text)
		return err
	})
}

func (s *Server) CancelTurn(ctx context.Context, r *sessionv1.CancelTurnRequest) (*sessionv1.CancelTurnResponse, error) {
	return &sessionv1.CancelTurnResponse{}, s.sessions.Use(ctx, r.SessionId, func(session *conversation.Session) error { return session.CancelTurn(ctx) })
}

func (s *Server) SetApprovalMode(ctx context.Context, r *sessionv1.SetApprovalModeRequest) (answer *sessionv1.SetApprovalModeResponse, err error) {
	err = s.sessions.Use(ctx, r.SessionId, func(session *conversation.Session) (err error) {
		answer, err = session.SetApprovalMode(ctx, r.Mode, r.PlanMode)
		return err
	})
	return answer, err
}

func (s *Server) SetModel(ctx context.Context, r *sessionv1.SetModelRequest) (answer *sessionv1.SetModelResponse, err error) {
	err = s.sessions.Use(ctx, r.SessionId, func(session *conversation.Session) (err error) {
		answer, err = session.SetModel(ctx, r.Model)
		return err
	})
	return answer, err
}

func (s *Server) AnswerPermission(ctx context.Context, r *sessionv1.AnswerPermissionRequest) (*sessionv1.AnswerPermissionResponse, error) {
	return &sessionv1.AnswerPermissionResponse{}, s.sessions.Use(ctx, r.SessionId, func(session *conversation.Session) error { return session.Answer(ctx, r) })
}
