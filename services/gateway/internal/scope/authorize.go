package scope

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// checkRole refuses a caller whose role is below the one that the call needs.
func checkRole(ctx context.Context, needed accessv1.Role, what string) error {
	person := rpc.CallerOf(ctx).Person
	if person.GetRole() >= needed {
		return nil
	}
	return rpc.Reasoned(codes.PermissionDenied, "role_required",
		what+" needs the role "+plaintext.EnumWord(needed)+", and "+person.GetName()+" has the role "+plaintext.EnumWord(person.GetRole()))
}

// adminOnlyUse names what a request does beyond its call's own role, or is empty.
func adminOnlyUse(request proto.Message) string {
	switch req := request.(type) {
	case *changesv1.ApplyChangesRequest:
		// A test runs outside the sandbox, and a commit may run the repository's hooks.
		if req.GetTest() != "" || req.GetCommit() || req.GetBranch() != "" {
			return "applying with a test or a commit"
		}
	case interface{ GetMcpServers() []*sessionv1.McpServer }:
		if len(req.GetMcpServers()) > 0 {
			return "lending a session MCP servers"
		}
	case *runnerv1.StartRunRequest:
		// The fetch uses the credentials of the server's user.
		if req.GetGitRef() != "" {
			return "running in a checkout of a ref"
		}
	case *sessionv1.ListSessionsRequest:
		if req.GetEveryone() {
			return "listing everyone's sessions"
		}
	}
	return ""
}
