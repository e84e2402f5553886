// Package dbtest gives tests real stores.
package dbtest

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/pkg/db"
)

// Open opens a store that is closed with the test: PostgreSQL at url, or SQLite in home if url is empty.
func Open(t testing.TB, home, url string) *db.DB {
	t.Helper()
	store, err := db.Open(t.Context(), home, url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// NewStore makes an empty store. Each call of connect opens it, as another process would.
type NewStore func(t *testing.T) (connect func() *db.DB)

// SQLite is a NewStore.
func SQLite(t *testing.T) (connect func() *db.DB) {
	home := t.TempDir()
	return func() *db.DB { return Open(t, home, "") }
}

// Postgres is a server of a test's own, from the initdb and pg_ctl on PATH.
type Postgres struct {
	// URL reaches its first database.
	URL       string
	t         testing.TB
	dir, port string
	// owner is set for root, as whom PostgreSQL does not run.
	owner *syscall.Credential
}

// StartPostgres starts a server on loopback that stops with the test.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	p := &Postgres{t: t}
	var err error
	p.dir, err = os.MkdirTemp("", "skein-postgres-") //nolint:usetesting // another user must be able to enter it
	p.check(err)
	t.Cleanup(func() { _ = os.RemoveAll(p.dir) })
	if os.Geteuid() == 0 {
		nobody, err := user.Lookup("nobody")
		p.check(err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		p.check(os.Chown(p.dir, uid, gid))
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.check(err)
	_, p.port, _ = net.SplitHostPort(listener.Addr().String())
	p.URL = p.url("postgres")

	p.run("initdb", "--username=skein", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
	p.check(listener.Close())
	p.Start()
	t.Cleanup(func() { _ = p.command("pg_ctl", "stop", "--mode=immediate").Run() })
	return p
}

// NewDatabase creates an empty database, and returns its URL.
func (p *Postgres) NewDatabase(name string) string {
	p.t.Helper()
	_, err := Open(p.t, p.t.TempDir(), p.URL).ExecContext(p.t.Context(), "CREATE DATABASE "+name)
	p.check(err)
	return p.url(name)
}

// NewStore is a NewStore on this server.
func (p *Postgres) NewStore(t *testing.T) (connect func() *db.DB) {
	url := p.NewDatabase("store_" + strings.ToLower(rand.Text()))
	return func() *db.DB { return Open(t, t.TempDir(), url) }
}

func (p *Postgres) url(database string) string {
	return fmt.Sprintf("postgres://skein@127.0.0.1:%s/%s?sslmode=disable", p.port, database)
}

// Start starts the server again after Stop.
func (p *Postgres) Start() {
	p.t.Helper()
	p.run("pg_ctl", "start", "--log", filepath.Join(p.dir, "log"), "--options",
		fmt.Sprintf("-c listen_addresses=127.0.0.1 -c port=%s -c unix_socket_directories=%s -c max_connections=300", p.port, p.dir))
}

// Stop drops every connection and stops the server.
func (p *Postgres) Stop() {
	p.t.Helper()
	p.run("pg_ctl", "stop", "--mode=fast")
}

func (p *Postgres) command(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, append(args, "--pgdata", filepath.Join(p.dir, "data"))...)
	command.Dir, command.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	return command
}

func (p *Postgres) run(name string, args ...string) {
	p.t.Helper()
	if output, err := p.command(name, args...).CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

func (p *Postgres) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}
