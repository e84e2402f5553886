package scope

import (
	"context"
	"slices"
	"strconv"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/rpc"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// maxCachedIDs bounds the memory of a server that has seen many runs.
const maxCachedIDs = 1024

// resource is where a run or a session lives, and whose a session is. Neither changes.
type resource struct {
	workspace string
	owner     *accessv1.Person
}

// resourceCache spares a question for each call, which for a run would fetch its whole result.
type resourceCache struct {
	mu   sync.Mutex
	byID map[string]resource
}

// find gives the zero resource for an id that the service does not know.
func (c *resourceCache) find(id string, ask func() (resource, error)) (resource, error) {
	c.mu.Lock()
	found, known := c.byID[id]
	c.mu.Unlock()
	if known {
		return found, nil
	}
	found, err := ask()
	if status.Code(err) == codes.NotFound {
		return resource{}, nil
	} else if err != nil {
		return resource{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID == nil || len(c.byID) == maxCachedIDs {
		c.byID = map[string]resource{}
	}
	c.byID[id] = found
	return found, nil
}

// runWorkspace answers alike for a run that is unknown and one of another workspace. The runner checks who owns it.
func (c *Conn) runWorkspace(ctx context.Context, id string) (string, error) {
	run, err := c.runCache.find(id, func() (resource, error) {
		reply, err := c.runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
		return resource{workspace: reply.GetRun().GetWorkspace()}, err
	})
	if err == nil && !slices.Contains(c.workspaces, run.workspace) {
		return "", status.Errorf(codes.NotFound, "this server has no run %q", id)
	}
	return run.workspace, err
}

// sessionWorkspace answers alike for a session that is unknown, one of another workspace, and another person's.
func (c *Conn) sessionWorkspace(ctx context.Context, id string) (string, error) {
	session, err := c.sessionCache.find(id, func() (resource, error) {
		reply, err := c.sessions.GetStatus(ctx, &sessionv1.GetStatusRequest{SessionId: id})
		return resource{reply.GetWorkspaceCwd(), reply.GetOwner()}, err
	})
	if err != nil {
		return "", err
	}
	if !slices.Contains(c.workspaces, session.workspace) || !rpc.CallerOf(ctx).Person.MayControl(session.owner) {
		return "", rpc.Reasoned(codes.NotFound, "session_not_found", "this server has no session "+strconv.Quote(id))
	}
	return session.workspace, nil
}
