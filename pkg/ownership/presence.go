package ownership

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/db"
)

const (
	unixScheme = "unix:"
	// maxSocketPath is macOS's limit, which is the lower one.
	maxSocketPath = 103
)

// presence lets other processes see that this one is alive, and reach it.
type presence struct {
	address string
	end     func()
}

func newPresence(ctx context.Context, database *db.DB, owner string, o Options) (*presence, error) {
	unlock, err := database.Lock(ctx, owner)
	if err != nil {
		return nil, err
	}
	if o.Advertise != "" || o.Serve == nil {
		return &presence{address: o.Advertise, end: unlock}, nil
	}
	socket, stop, err := serveOnSocket(o.Serve(), o.Home, owner)
	if err != nil {
		unlock()
		return nil, fmt.Errorf("listen for other processes: %w", err)
	}
	return &presence{address: unixScheme + socket, end: func() { stop(); unlock() }}, nil
}

// serveOnSocket asks for no token: the private folder around the socket stands in for one.
func serveOnSocket(server *grpc.Server, home, name string) (socket string, stop func(), err error) {
	dir, removeDir := filepath.Join(home, "processes"), func() {}
	if len(filepath.Join(dir, name)) <= maxSocketPath {
		err = os.MkdirAll(dir, 0o700)
	} else {
		dir, err = os.MkdirTemp("/tmp", "skein-") // $TMPDIR may be too long as well
		removeDir = func() { _ = os.Remove(dir) }
	}
	if err != nil {
		return "", nil, err
	}
	socket = filepath.Join(dir, name)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return "", nil, err
	}
	go func() { _ = server.Serve(listener) }() // ends with Stop
	return socket, func() { stopGently(server); _ = listener.Close(); removeDir() }, nil
}

// stopGently lets answers that are under way, such as to the cancel that ended this process, arrive.
func stopGently(server *grpc.Server) {
	deadline := time.AfterFunc(time.Second, server.Stop)
	defer deadline.Stop()
	server.GracefulStop()
}

// removeSocket tidies up after an owner that died.
func removeSocket(address string) {
	if socket, local := strings.CutPrefix(address, unixScheme); local {
		_ = os.Remove(socket)
	}
}
