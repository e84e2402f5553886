package dbtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// ThroughPgBouncer starts the pgbouncer on PATH, in session mode and until the test ends, and gives a database's URL through it.
func (p *Postgres) ThroughPgBouncer(url string) string {
	p.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.check(err)
	address := listener.Addr().(*net.TCPAddr)
	p.check(listener.Close())
	settings := filepath.Join(p.dir, fmt.Sprint("pgbouncer-", address.Port, ".ini"))
	p.check(os.WriteFile(settings, fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%s user=skein
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = session
default_pool_size = 100
`, p.port, address.Port), 0o644))

	var log strings.Builder
	command := exec.CommandContext(p.t.Context(), "pgbouncer", settings)
	command.Dir, command.Stderr, command.SysProcAttr = p.dir, &log, &syscall.SysProcAttr{Credential: p.owner}
	p.check(command.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = command.Wait() // it ends by being killed
	}()
	p.t.Cleanup(func() { <-ended })
	for {
		if conn, err := net.DialTCP("tcp", nil, address); err == nil {
			p.check(conn.Close())
			return strings.Replace(url, "127.0.0.1:"+p.port, address.String(), 1)
		}
		select {
		case <-ended:
			p.t.Fatalf("pgbouncer ended:\n%s", log.String())
		case <-time.After(10 * time.Millisecond):
		}
	}
}
