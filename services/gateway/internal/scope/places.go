package scope

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// maxPlaces bounds the memory of a server that has seen many runs.
const maxPlaces = 1024

// places remembers the workspaces of ids, which never change. Asking each time
// would fetch a run's whole result.
type places struct {
	mu   sync.Mutex
	byID map[string]string
}

// find gives "" for an id that the service does not know.
func (p *places) find(id string, ask func() (string, error)) (string, error) {
	p.mu.Lock()
	workspace, known := p.byID[id]
	p.mu.Unlock()
	if known {
		return workspace, nil
	}
	workspace, err := ask()
	if status.Code(err) == codes.NotFound {
		return "", nil
	} else if err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byID == nil || len(p.byID) == maxPlaces {
		p.byID = map[string]string{}
	}
	p.byID[id] = workspace
	return workspace, nil
}

// runWorkspace, like sessionWorkspace, answers alike for what is unknown and what is another workspace's.
func (c *Conn) runWorkspace(ctx context.Context, id string) (string, error) {
	workspace, err := c.runAt.find(id, func() (string, error) {
		reply, err := c.runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
		return reply.GetRun().GetWorkspace(), err
	})
	if err == nil && !slices.Contains(c.workspaces, workspace) {
		return "", status.Errorf(codes.NotFound, "this server has no run %q", id)
	}
	return workspace, err
}

func (c *Conn) sessionWorkspace(ctx context.Context, id string) (string, error) {
	workspace, err := c.sessionAt.find(id, func() (string, error) {
		reply, err := c.sessions.GetStatus(ctx, &sessionv1.GetStatusRequest{SessionId: id})
		return reply.GetWorkspaceCwd(), err
	})
	if err == nil && !slices.Contains(c.workspaces, workspace) {
		return "", rpc.Reasoned(codes.NotFound, "session_not_found", "this server has no session "+strconv.Quote(id))
	}
	return workspace, err
}
