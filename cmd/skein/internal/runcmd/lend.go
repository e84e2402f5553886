package runcmd

import (
	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/skein/skein/cmd/skein/internal/cli"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// AddArgsFlags gives another package's command --args and --text. read gives JSON text, or nil if neither was used.
func AddArgsFlags(cmd *cobra.Command) (read func() (*string, error)) {
	var flags argsFlags
	flags.add(cmd)
	return flags.read
}

// Follower shows a run that another package's command has started, as `skein run` does.
type Follower struct{ attempt attempt }

// NewFollower gives the command --detach and --quiet.
func NewFollower(app *cli.App, cmd *cobra.Command) *Follower {
	f := &Follower{attempt{app: app, flags: cmd.Flags()}}
	f.attempt.addOutputFlags()
	return f
}

// Check reports a bad use of those flags. Call it before the run starts.
func (f *Follower) Check() error { return f.attempt.validate() }

// Follow returns when the run has stopped, with the exit code for that.
func (f *Follower) Follow(cmd *cobra.Command, conn grpc.ClientConnInterface, run *runnerv1.Run) error {
	c := &client{RunnerServiceClient: runnerv1.NewRunnerServiceClient(conn), app: f.attempt.app, workspace: run.GetWorkspace()}
	return f.attempt.watch(cmd.Context(), c, run)
}

// ReadText reads a small file of the user's, or stdin for "-".
func ReadText(name string) (string, error) { return readText(name, 1<<20) }
