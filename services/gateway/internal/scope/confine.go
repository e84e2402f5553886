package scope

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/script"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// confine refuses a request that reaches outside the workspaces, and names the workspace in one that leaves it open.
func (c *Conn) confine(ctx context.Context, request proto.Message, needed accessv1.Role) error {
	switch req := request.(type) {
	case *runnerv1.DryRunRequest:
		if req.GetStart() != nil {
			return c.confine(ctx, req.GetStart(), needed)
		} else if req.GetResume() != nil {
			return c.confine(ctx, req.GetResume(), needed)
		}
		return status.Error(codes.InvalidArgument, "give either start or resume")
	case *configv1.LoadWorkflowRequest:
		if req.AnyPath {
			return status.Error(codes.PermissionDenied, "a server loads workflows from the catalog only")
		}
	case *runnerv1.StartRunRequest:
		req.Origin = cmp.Or(req.Origin, &runnerv1.Origin{})
		req.Origin.Actor = cmp.Or(req.Origin.Actor, plaintext.Valid(rpc.CallerOf(ctx).Actor), "api")
		// A replay shows the text of the run that it replays.
		if req.Replay != "" {
			if _, err := c.runWorkspace(ctx, req.Replay); err != nil {
				return err
			}
		}
	}
	if what := adminOnlyUse(request); what != "" {
		if err := checkRole(ctx, accessv1.Role_ROLE_ADMIN, what); err != nil {
			return err
		}
	}
	if req, ok := request.(interface{ GetMovedTo() string }); ok && req.GetMovedTo() != "" {
		return status.Error(codes.PermissionDenied, "a server's run stays in its workspace; to move it, export it and import it")
	}
	if req, ok := request.(interface{ GetOrigin() *runnerv1.Origin }); ok && req.GetOrigin().GetTrigger() != "" {
		return status.Error(codes.PermissionDenied, "only a trigger can name itself as a run's origin")
	}
	// The runner would refuse it too, but only after it had been copied several times.
	if req, ok := request.(interface{ GetScript() *runnerv1.Script }); ok && len(req.GetScript().GetSource()) > script.MaxSize {
		return status.Errorf(codes.InvalidArgument, "the script is over the limit of %d MiB", script.MaxSize>>20)
	}

	workspace, err := c.locate(ctx, request.ProtoReflect(), needed)
	if err != nil {
		return err
	}
	if req, ok := request.(interface{ GetOrigin() *runnerv1.Origin }); ok && req.GetOrigin().GetSessionId() != "" {
		if _, err := c.sessionWorkspace(ctx, req.GetOrigin().GetSessionId()); err != nil {
			return err
		}
	}
	if req, ok := request.(interface{ GetScript() *runnerv1.Script }); ok && req.GetScript().GetPath() != "" {
		return c.confineScript(ctx, workspace, req.GetScript())
	}
	return nil
}

// locate finds a request's workspace through the fields that its contract marks as a resource.
// A request with no such field is refused unless it is for admins, so a new RPC cannot be left open by oversight.
func (c *Conn) locate(ctx context.Context, req protoreflect.Message, needed accessv1.Role) (workspace string, err error) {
	contract := req.Descriptor()
	run := accessv1.Resource_RESOURCE_RUN.FieldIn(contract)
	session := accessv1.Resource_RESOURCE_SESSION.FieldIn(contract)
	folder := accessv1.Resource_RESOURCE_WORKSPACE.FieldIn(contract)
	switch {
	case run != nil && (session == nil || !req.Has(session)):
		workspace, err = c.runWorkspace(ctx, req.Get(run).String())
	case session != nil && (folder == nil || req.Has(session)):
		workspace, err = c.sessionWorkspace(ctx, req.Get(session).String())
	case folder != nil, contract.Fields().Len() == 0, needed == accessv1.Role_ROLE_ADMIN:
		workspace = c.workspaces[0]
	default:
		err = status.Errorf(codes.PermissionDenied, "%s names no workspace, run or session", contract.Name())
	}
	if err != nil || folder == nil {
		return workspace, err
	}
	if req.Has(folder) {
		if workspace, err = c.served(req.Get(folder).String()); err != nil {
			return "", err
		}
	}
	req.Set(folder, protoreflect.ValueOfString(workspace))
	return workspace, nil
}

// served gives the workspace that a path is, or links to. A folder below one does
// not count: it would be a project of its own, without the workspace's rules.
func (c *Conn) served(folder string) (string, error) {
	if clean := filepath.Clean(folder); slices.Contains(c.workspaces, clean) {
		return clean, nil
	}
	if resolved, err := filepath.EvalSymlinks(folder); err == nil && slices.Contains(c.workspaces, resolved) {
		return resolved, nil
	}
	return "", rpc.Reasoned(codes.PermissionDenied, "workspace_not_served",
		"this server does not serve "+folder+"; it serves "+strings.Join(c.workspaces, ", "))
}

// confineScript keeps a run from reading, and so showing, a file outside its
// workspace and the catalog. The config service resolves the path, because the
// gateway may not have the files.
func (c *Conn) confineScript(ctx context.Context, workspace string, named *runnerv1.Script) error {
	loaded, err := c.config.LoadWorkflow(ctx, &configv1.LoadWorkflowRequest{
		Workspace: workspace, Target: &configv1.LoadWorkflowRequest_Path{Path: named.Path}, AnyPath: true,
	})
	file := loaded.GetWorkflow()
	listed := file.GetTier() != configv1.Tier_TIER_UNSPECIFIED || file.GetGenerated()
	switch {
	case err == nil && (listed || fspath.Inside(workspace, file.GetPath())):
		return nil
	case named.Source != nil:
		named.Path, named.FileName = "", filepath.Base(named.Path) // a resume would read the path
		return nil
	case err != nil && fspath.Inside(workspace, fspath.Abs(workspace, named.Path)):
		return err
	}
	return status.Errorf(codes.PermissionDenied, "%s is outside the workspace %s; move it there, or send its source", named.Path, workspace)
}
