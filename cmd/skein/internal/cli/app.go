// Package cli holds what every command shares: flags, output, exit codes and the way to the services.
package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"

	"github.com/skein/skein/cmd/skein/internal/stack"
)

// App is one invocation of the binary.
type App struct {
	Version string
	// JSON is the --json flag.
	JSON bool
	// Environ is what the services started here read.
	Environ []string

	stack *stack.Stack
}

// Home is Skein's state folder.
func (a *App) Home() (string, error) {
	if home := os.Getenv("SKEIN_HOME"); home != "" {
		return filepath.Abs(home)
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "skein"), nil
	}
	user, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no folder for Skein's state: %w; set SKEIN_HOME", err)
	}
	return filepath.Join(user, ".local", "state", "skein"), nil
}

// Workspace is the current folder, with symlinks resolved.
func (a *App) Workspace() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// Connect starts the services down to depth in this process. A command calls it once.
func (a *App) Connect(ctx context.Context, depth stack.Depth) (grpc.ClientConnInterface, error) {
	home, err := a.Home()
	if err != nil {
		return nil, err
	}
	log := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(os.Stderr), zap.WarnLevel))
	a.stack, err = stack.Start(ctx, stack.Options{
		Depth: depth, Home: home, DatabaseURL: os.Getenv("SKEIN_DATABASE_URL"), Environ: a.Environ, Log: log,
	})
	if err != nil {
		return nil, err
	}
	return a.stack.Conn, nil
}

// Close stops what Connect started.
func (a *App) Close() {
	if a.stack != nil {
		a.stack.Close()
	}
}
