package runcmd

import (
	"fmt"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/changes"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// flagsFor says, for the reason of a refusal, how to get past it from the command line.
// A service's own message names no flag, since the web shell and editors show it too.
var flagsFor = map[string]string{
	changes.ReasonHooks:          "If the folder is not trusted yet, `skein trust` lets hooks run. --no-verify commits without them.",
	runnerv1.ReasonWorkspaceGone: "--workspace FOLDER names the new folder.",
}

// withFlags adds that advice to a service's error.
func withFlags(err error) error {
	info, _ := rpc.Detail[*errdetails.ErrorInfo](err)
	if advice := flagsFor[info.GetReason()]; advice != "" {
		return fmt.Errorf("%s\n%s", status.Convert(err).Message(), advice)
	}
	return err
}
