// Package cli holds what every command shares: flags, output, exit codes and the way to the services.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// App is one invocation of the binary.
type App struct {
	Version string
	// JSON is the --json flag.
	JSON bool
	// Environ is what the services started here read.
	Environ []string
	// Log is set by Begin. Completions, which skip that, have none.
	Log *zap.Logger

	actor                    string
	server, token, workspace string
	closers                  []func()
}

// AddFlags declares the flags that every command takes.
func (a *App) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&a.JSON, "json", false, "print JSON")
	flags.StringVar(&a.workspace, "workspace", "", "the project's `folder` (default: the current one)")
	flags.StringVar(&a.server, "server", "", "use the server at this `URL` (or set SKEIN_SERVER)")
	flags.StringVar(&a.token, "token", "", "the server's `token` (or set "+rpc.TokenVariable+")")
}

// Server is the address of the server to use; empty when the services run in this process.
func (a *App) Server() string { return cmp.Or(a.server, os.Getenv("SKEIN_SERVER")) }

// ServerToShow is Server without its query, which may hold the user's token.
func (a *App) ServerToShow() string {
	server, _, _ := strings.Cut(a.Server(), "?")
	return server
}

// Actor names this user for the audit record.
func Actor(via string) string {
	return via + ":" + cmp.Or(strings.ToValidUTF8(os.Getenv("USER"), "?"), strconv.Itoa(os.Getuid()))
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

// Workspace is the folder that --workspace names, else the current one, with symlinks resolved.
func (a *App) Workspace() (string, error) {
	if a.Server() != "" && filepath.IsAbs(a.workspace) {
		return filepath.Clean(a.workspace), nil // a folder of the server's, which this machine need not have
	}
	dir, err := filepath.Abs(a.workspace)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// NamesWorkspace reports whether --workspace was given.
func (a *App) NamesWorkspace() bool { return a.workspace != "" }

// Connect dials the server, or else starts the services down to depth in this process.
func (a *App) Connect(ctx context.Context, depth stack.Depth) (grpc.ClientConnInterface, error) {
	if a.Server() != "" {
		return a.dial()
	}
	home, err := a.Home()
	if err != nil {
		return nil, err
	}
	services, err := stack.Start(ctx, stack.Options{
		Depth: depth, Home: home, DatabaseURL: os.Getenv("SKEIN_DATABASE_URL"), Environ: a.Environ, Log: cmp.Or(a.Log, zap.NewNop()),
	})
	if err != nil {
		return nil, err
	}
	a.OnClose(services.Close)
	return rpc.As(services.Conn, a.actor), nil
}

// Open is Connect for a command that works in the workspace.
func (a *App) Open(ctx context.Context, depth stack.Depth) (conn grpc.ClientConnInterface, workspace string, err error) {
	if workspace, err = a.Workspace(); err != nil {
		return nil, "", err
	}
	conn, err = a.Connect(ctx, depth)
	return conn, workspace, err
}

// Settings reads what is in force in the workspace. An empty model is the default one.
func (a *App) Settings(ctx context.Context, model string) (*configv1.Snapshot, error) {
	conn, workspace, err := a.Open(ctx, stack.Config)
	if err != nil {
		return nil, err
	}
	config := configv1.NewConfigServiceClient(conn)
	response, err := config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{Workspace: workspace, Model: model})
	return response.GetSnapshot(), err
}

func (a *App) dial() (grpc.ClientConnInterface, error) {
	remote := rpc.RemoteFromEnv()
	remote.Token = cmp.Or(a.token, remote.Token)
	conn, err := remote.Dial(a.Server(), grpc.WithChainUnaryInterceptor(explainOutage))
	if err != nil {
		return nil, UsageError{err}
	}
	a.OnClose(func() { _ = conn.Close() })
	return rpc.As(conn, a.actor), nil
}

// explainOutage puts words before gRPC's own, which begin with its internals.
func explainOutage(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if status.Code(err) != codes.Unavailable {
		return err
	}
	cause := status.Convert(err).Message()
	advice := "the server is not answering; check that `skein serve` runs there"
	// gRPC keeps only the text of a failed handshake.
	if strings.Contains(cause, "tls: failed to verify certificate") {
		advice = "the server's certificate was not accepted; if a private authority signed it, set SKEIN_TLS_CA to its PEM file"
	}
	return status.Errorf(codes.Unavailable, "%s (%s)", advice, cause)
}

// OnClose adds to what Close does.
func (a *App) OnClose(closer func()) { a.closers = append(a.closers, closer) }

// Close stops what was started, the latest first.
func (a *App) Close() {
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
	a.closers = nil
}
