//go:build full

package cluster_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/test/internal/site"
)

// databaseVariable names a PostgreSQL server, and makes this test binary the browser tests' launcher.
const databaseVariable = "SKEIN_E2E_DATABASE_URL"

var browserTests = flag.String("browser-tests", "scenario", "the web shell's test files to run on the split stack; empty for all")

func TestMain(m *testing.M) {
	if server := os.Getenv(databaseVariable); server == "" {
		m.Run()
	} else if err := serveSplit(server); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// TestBrowserScenario needs a binary with the web shell inside, as `make test-all` builds.
func TestBrowserScenario(t *testing.T) {
	binary, err := site.Binary()
	site.Must(t, err)
	self, err := os.Executable()
	site.Must(t, err)
	tests := exec.CommandContext(t.Context(), "npm", append([]string{"run", "e2e", "--"}, strings.Fields(*browserTests)...)...)
	tests.Dir = site.Repo("services", "gateway", "web")
	tests.Env = append(os.Environ(), "SKEIN_BIN="+binary, "SKEIN_E2E_LAUNCHER="+self, databaseVariable+"="+dbtest.StartPostgres(t).URL)
	output, err := tests.CombinedOutput()
	t.Logf("%s", output)
	site.Must(t, err)
}

// serveSplit stands in for `skein serve`: it runs docker-compose.yml's services until SIGTERM, or until one ends.
func serveSplit(server string) error {
	flags := flag.NewFlagSet("launcher", flag.ExitOnError)
	port, workspace, token := flags.String("port", "", ""), flags.String("workspace", "", ""), flags.String("token", "", "")
	_ = flags.Parse(os.Args[1:]) // exits on an error
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	home := os.Getenv("HOME")
	databaseURL, err := databaseFor(ctx, server, home)
	if err != nil {
		return err
	}
	containers, err := machine{
		env:  append(os.Environ(), "QWEN_SERVER_TOKEN="+*token, "POSTGRES_PASSWORD=unused", "SKEIN_WORKSPACE="+*workspace, "SKEIN_PORT="+*port),
		home: home, databaseURL: databaseURL,
	}.layOut()
	if err != nil {
		return err
	}

	// As with `docker compose stop`, all get the signal at once.
	var running sync.WaitGroup
	failures := make([]error, len(containers))
	for i, c := range containers {
		command := c.command(c.run)
		command.Stderr = os.Stderr
		if failures[i] = command.Start(); failures[i] != nil {
			stop()
			continue
		}
		context.AfterFunc(ctx, func() { _ = command.Process.Signal(syscall.SIGTERM) })
		running.Go(func() { failures[i] = command.Wait(); stop() })
	}
	running.Wait()
	return errors.Join(failures...)
}

// databaseFor gives each home a database, which a restart finds again.
func databaseFor(ctx context.Context, server, home string) (string, error) {
	name := fmt.Sprintf("home_%.8x", sha256.Sum256([]byte(home)))
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, "SELECT datname FROM pg_database") // CollectRows gives its error
	existing, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err == nil && !slices.Contains(existing, name) {
		_, err = conn.Exec(ctx, "CREATE DATABASE "+name)
	}
	return strings.Replace(server, "/postgres?", "/"+name+"?", 1), err
}
