package api

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

const (
	unixScheme = "unix:"
	// maxSocketPath is macOS's limit, which is the lower one.
	maxSocketPath = 103
)

// presence lets other processes see that this one is alive, and reach it.
type presence struct {
	address string
	leave   func()
}

// attend is called with the lock held.
func (s *Server) attend(ctx context.Context) (*presence, error) {
	if s.presence != nil {
		return s.presence, nil
	}
	leave, err := s.DB.Attend(ctx, s.id)
	if err != nil {
		return nil, err
	}
	p := &presence{address: s.Advertise, leave: leave}
	if p.address == "" {
		socket, stop, err := s.listen()
		if err != nil {
			leave()
			return nil, fmt.Errorf("listen for other processes: %w", err)
		}
		p.address, p.leave = unixScheme+socket, func() { stop(); leave() }
	}
	s.presence = p
	return p, nil
}

// listen serves the runner on a Unix socket. The private folder around it stands in for a token.
func (s *Server) listen() (socket string, stop func(), err error) {
	dir, removeDir := filepath.Join(s.Home, "processes"), func() {}
	if len(filepath.Join(dir, s.id)) <= maxSocketPath {
		err = os.MkdirAll(dir, 0o700)
	} else {
		dir, err = os.MkdirTemp("/tmp", "skein-") // $TMPDIR may be too long as well
		removeDir = func() { _ = os.Remove(dir) }
	}
	if err != nil {
		return "", nil, err
	}
	socket = filepath.Join(dir, s.id)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return "", nil, err
	}
	server := rpc.NewServer(s.Log)
	runnerv1.RegisterRunnerServiceServer(server, s)
	go func() { _ = server.Serve(listener) }() // ends with Stop
	return socket, func() { stopGently(server); _ = listener.Close(); removeDir() }, nil
}

// stopGently lets answers that are under way, such as to the cancel that ended this process, arrive.
func stopGently(server *grpc.Server) {
	deadline := time.AfterFunc(time.Second, server.Stop)
	defer deadline.Stop()
	server.GracefulStop()
}

// callOwner makes calls to a lease's holder. In a cluster they end if it loses the lease.
func (s *Server) callOwner(ctx context.Context, lease journal.Lease, call func(context.Context, runnerv1.RunnerServiceClient) error) error {
	if s.cluster != nil {
		var cancel context.CancelFunc
		ctx, cancel = s.cluster.WhileLeased(ctx, lease)
		defer cancel()
	}
	return s.callRunner(lease.Address, func(owner runnerv1.RunnerServiceClient) error { return call(ctx, owner) })
}

// ownerGone reports whether a call failed because the owner went away.
func ownerGone(err error) bool {
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled
}

func (s *Server) callRunner(address string, call func(runnerv1.RunnerServiceClient) error) error {
	var conn *grpc.ClientConn
	var err error
	if socket, local := strings.CutPrefix(address, unixScheme); local {
		// A path is no URL, so gRPC is not given it as a target.
		conn, err = rpc.Dial("passthrough:///owner", grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))
	} else {
		conn, err = s.Peers.Dial(address)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	return call(runnerv1.NewRunnerServiceClient(conn))
}

// removeSocket tidies up after an owner that died.
func removeSocket(address string) {
	if socket, local := strings.CutPrefix(address, unixScheme); local {
		_ = os.Remove(socket)
	}
}
