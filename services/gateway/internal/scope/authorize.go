package scope

import (
	"context"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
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
