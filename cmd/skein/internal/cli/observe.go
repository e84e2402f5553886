package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/skein/skein/pkg/secret"
	"github.com/skein/skein/pkg/telemetry"
)

// Begin sets up the log, the traces and the actor for a command whose flags have been read.
func (a *App) Begin(command *cobra.Command, args []string) (err error) {
	name := command.Name()
	level, service, via := zap.WarnLevel, "skein", "cli"
	switch name {
	case "serve":
		level, service = zap.InfoLevel, strings.Join(append([]string{service}, args...), "-")
	case "acp", "mcp":
		via = name
	}
	a.actor = Actor(via)
	secret.Add(a.token)
	if a.Log, err = telemetry.NewLog(os.Stderr, level); err != nil {
		return UsageError{err}
	}
	// The variables may be meant for other programs too, so they never stop a command.
	stop, err := telemetry.StartTracing(command.Context(), service, a.Version, a.Log)
	if err != nil {
		a.Log.Warn("traces are off", zap.Error(err))
	}
	a.OnClose(stop)
	// These last for many pieces of work, each a trace of its own.
	if !slices.Contains([]string{"serve", "acp", "mcp", "chat"}, name) {
		ctx, end := telemetry.Command(command.Context(), command.CommandPath())
		command.SetContext(ctx)
		a.OnClose(end)
	}
	return nil
}
