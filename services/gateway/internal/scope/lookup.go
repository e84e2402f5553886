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

// maxCachedIDs bounds the memory of a server that has seen many runs.
const maxCachedIDs = 1024

// workspaceCache remembers the workspaces of ids, which never change. Asking each time
// would fetch a run's whole result.
type workspaceCache struct {
	mu   sync.Mutex
	byID map[string]string
}

// find gives "" for an id that the service does not know.
func (c *workspaceCache) find(id string, ask func() (string, error)) (string, error) {
	c.mu.Lock()
	workspace, known := c.byID[id]
	c.mu.Unlock()
	if known {
		return workspace, nil
	}
	workspace, err := ask()
	if status.Code(err) == codes.NotFound {
		return "", nil
	} else if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil || len(c.byID) == maxCachedIDs {
		c.byID = map[string]string{}
	}
	c.byID[id] = workspace
	return workspace, nil
}

// runWorkspace, like sessionWorkspace, answers alike for what is unknown and what is another workspace's.
func (c *Conn) runWorkspace(ctx context.Context, id string) (string, error) {
	workspace, err := c.runWorkspaces.find(id, func() (string, error) {
		reply, err := c.runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
		return reply.GetRun().GetWorkspace(), err
	})
	if err == nil && !slices.Contains(c.workspaces, workspace) {
		return "", status.Errorf(codes.NotFound, "this server has no run %q", id)
	}
	return workspace, err
}

func (c *Conn) sessionWorkspace(ctx context.Context, id string) (string, error) {
	workspace, err := c.sessionWorkspaces.find(id, func() (string, error) {
		reply, err := c.sessions.GetStatus(ctx, &sessionv1.GetStatusRequest{SessionId: id})
		return reply.GetWorkspaceCwd(), err
	})
	if err == nil && !slices.Contains(c.workspaces, workspace) {
		return "", rpc.Reasoned(codes.NotFound, "session_not_found", "this server has no session "+strconv.Quote(id))
	}
	return workspace, err
}
