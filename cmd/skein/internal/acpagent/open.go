package acpagent

import (
	"context"
	"path/filepath"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"google.golang.org/grpc/codes"

	"github.com/skein/skein/pkg/rpc"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const sessionMode = "acp"

func (a *agent) newSession(ctx context.Context, request *acp.NewSessionRequest) (any, error) {
	servers, err := editorServers(request.Cwd, request.McpServers)
	if err != nil {
		return nil, err
	}
	created, err := a.Sessions.CreateSession(ctx, &sessionv1.CreateSessionRequest{
		Cwd: request.Cwd, SessionScope: "thread", Mode: sessionMode, McpServers: servers,
		ApprovalMode: a.Policy.ApprovalMode, Model: a.Policy.Model, Allow: a.Policy.Allow,
	})
	if err != nil {
		return nil, err
	}
	s := a.attach(created.SessionId, created.WorkspaceCwd)
	a.out.once(s.id, func() { s.follow(0, created.State.Warnings) })
	reply := settings(created.State)
	reply["sessionId"] = s.id
	return reply, nil
}

func (a *agent) loadSession(ctx context.Context, request *acp.LoadSessionRequest) (any, error) {
	return a.reopen(ctx, string(request.SessionId), request.Cwd, request.McpServers, true)
}

func (a *agent) resumeSession(ctx context.Context, request *acp.ResumeSessionRequest) (any, error) {
	return a.reopen(ctx, string(request.SessionId), request.Cwd, request.McpServers, false)
}

func (a *agent) reopen(ctx context.Context, id, cwd string, offered []acp.McpServer, replay bool) (any, error) {
	servers, err := editorServers(cwd, offered)
	if err != nil {
		return nil, err
	}
	loaded, err := a.Sessions.LoadSession(ctx, &sessionv1.LoadSessionRequest{
		SessionId: id, Cwd: cwd, Mode: sessionMode, McpServers: servers, Allow: a.Policy.Allow, Limit: 1,
	})
	if err != nil {
		return nil, err
	}
	s, cursor := a.attach(id, loaded.WorkspaceCwd), loaded.LastEventId
	if replay {
		cursor, err = s.replay(ctx)
	}
	var now *sessionv1.GetStatusResponse
	if err == nil {
		now, err = a.Sessions.GetStatus(ctx, &sessionv1.GetStatusRequest{SessionId: id})
	}
	if err != nil {
		s.detach(err)
		return nil, err
	}
	go func() {
		for _, request := range now.PendingInteractions {
			s.ask(request)
		}
		s.follow(cursor, loaded.State.Warnings)
	}()
	return settings(now.State), nil
}

// editorServers checks where a session works, and gives the MCP servers that the editor lends it.
func editorServers(cwd string, offered []acp.McpServer) (servers []*sessionv1.McpServer, err error) {
	if !filepath.IsAbs(cwd) {
		return nil, invalid("cwd must be an absolute path, not %q", cwd)
	}
	for _, server := range offered {
		pairs := map[string]string{}
		switch local, remote := server.Stdio, server.Http; {
		case local != nil:
			for _, variable := range local.Env {
				pairs[variable.Name] = variable.Value
			}
			servers = append(servers, &sessionv1.McpServer{Name: local.Name, Command: local.Command, Args: local.Args, Env: pairs})
		case remote != nil:
			for _, header := range remote.Headers {
				pairs[header.Name] = header.Value
			}
			servers = append(servers, &sessionv1.McpServer{Name: remote.Name, Url: remote.Url, Headers: pairs})
		default:
			return nil, invalid("an MCP server must use stdio or http")
		}
	}
	return servers, nil
}

func (a *agent) attach(id, workspace string) *session {
	s := newSession(a, id, workspace)
	a.mu.Lock()
	defer a.mu.Unlock()
	if earlier := a.attached[id]; earlier != nil {
		earlier.detach(rpc.Reasoned(codes.Aborted, "session_in_use", "the session was loaded again"))
	}
	a.attached[id] = s
	return s
}

func (a *agent) session(id acp.SessionId) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.attached[string(id)]; s != nil {
		return s, context.Cause(s.ctx)
	}
	return nil, rpc.Reasoned(codes.NotFound, "session_not_found", "no such session is open here; call session/new or session/load first")
}

func (a *agent) closeSession(ctx context.Context, request *acp.CloseSessionRequest) (any, error) {
	_, err := a.Sessions.CloseSession(ctx, &sessionv1.CloseSessionRequest{SessionId: string(request.SessionId)})
	return object{}, err
}

func (a *agent) listSessions(ctx context.Context, request *struct{ Cwd, Cursor string }) (any, error) {
	listed, err := a.Sessions.ListSessions(ctx, &sessionv1.ListSessionsRequest{Cwd: request.Cwd, Cursor: request.Cursor, SkipBlank: true})
	if err != nil {
		return nil, err
	}
	sessions := []object{}
	for _, s := range listed.Sessions {
		sessions = append(sessions, object{
			"sessionId": s.SessionId, "cwd": s.WorkspaceCwd, "title": s.DisplayName, "updatedAt": s.UpdatedAt.AsTime().Format(time.RFC3339),
		})
	}
	return object{"sessions": sessions, "nextCursor": listed.NextCursor}, nil
}
