//go:build full

// Package cluster_test runs the services of docker-compose.yml as plain processes, with real PostgreSQL and Temporal.
package cluster_test

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/test/internal/site"
)

const (
	token = "shared"
	// patience is long so that only a hang reaches it, however busy the machine.
	patience = 3 * time.Minute
	settings = `{"skein": {"commandConcurrency": 64}}`

	completed = runnerv1.RunStatus_RUN_STATUS_COMPLETED
)

// stack is `docker compose up`.
type stack struct {
	*site.Site
	postgres   *dbtest.Postgres
	store      *db.DB
	containers []*container
	processes  map[*container]*site.Process
	// gateway is the runner service as clients reach it.
	gateway runnerv1.RunnerServiceClient
}

// up takes docker-compose's variables.
func up(t testing.TB, replicas map[string]int, variables ...string) *stack {
	t.Helper()
	s := &stack{Site: site.New(t), postgres: dbtest.StartPostgres(t), processes: map[*container]*site.Process{}}
	s.store = dbtest.Open(t, s.State, s.postgres.URL)
	s.Setenv("QWEN_SERVER_TOKEN", token)
	s.Settings(settings)
	required := []string{"POSTGRES_PASSWORD=unused", "SKEIN_WORKSPACE=" + s.Project, "SKEIN_PORT=" + freePort()}
	var err error
	s.containers, err = machine{
		env:  slices.Concat(s.Env, variables, required),
		home: s.Home, databaseURL: s.postgres.URL, replicas: replicas,
	}.layOut()
	site.Must(t, err)
	for _, runner := range s.runners() {
		runner.metrics = "127.0.0.1:" + freePort()
		runner.env = append(runner.env, "SKEIN_METRICS_ADDRESS="+runner.metrics)
	}
	s.start(t, s.containers...)
	if len(s.all("temporal")) > 0 {
		s.awaitGauge(t, temporalUp, 1, s.runners()...)
	}
	s.gateway = runnerv1.NewRunnerServiceClient(dial(t, s.one("gateway")))
	return s
}

// start waits for the containers' own health checks.
func (s *stack) start(t testing.TB, containers ...*container) {
	t.Helper()
	for _, c := range containers {
		command := c.command(c.run)
		command.Dir = s.Project
		s.processes[c] = s.Launch(command)
	}
	for _, c := range containers {
		s.await(t, c.service+" to be healthy", func() bool { return c.command(c.healthcheck).Run() == nil })
	}
}

// stop sends a signal, and gives the exit code.
func (s *stack) stop(c *container, signal syscall.Signal) int {
	s.processes[c].Signal(signal)
	return s.processes[c].Wait().Code
}

// await polls, as an orchestrator does.
func (s *stack) await(t testing.TB, what string, ready func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ready(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s\n%s", what, s.logs())
		}
	}
}

func (s *stack) logs() string {
	var all strings.Builder
	for _, c := range s.containers {
		output := s.processes[c].Output()
		all.WriteString("--- " + c.service + " at " + c.address() + "\n" + output[max(0, len(output)-3000):])
	}
	return all.String()
}

func (s *stack) all(services ...string) []*container {
	return slices.DeleteFunc(slices.Clone(s.containers), func(c *container) bool { return !slices.Contains(services, c.service) })
}

func (s *stack) one(service string) *container { return s.all(service)[0] }

func (s *stack) runners() []*container { return s.all("runner", "more-runners") }

// roles gives the runner of a live run's script, and the others.
func (s *stack) roles(t testing.TB, id string) (owner *container, others []*container) {
	t.Helper()
	var address string
	site.Must(t, s.store.Retry(t.Context(), func() error {
		return s.store.QueryRowContext(t.Context(), "SELECT address FROM run_leases WHERE run_id = $1", id).Scan(&address)
	}))
	others = s.runners()
	i := slices.IndexFunc(others, func(c *container) bool { return c.address() == address })
	owner = others[i]
	return owner, slices.Delete(others, i, i+1)
}

func dial(t testing.TB, c *container) *grpc.ClientConn {
	t.Helper()
	conn, err := rpc.Remote{Token: token}.Dial(c.address(), rpc.Patient()...)
	site.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func runnerAt(t testing.TB, c *container) runnerv1.RunnerServiceClient {
	return runnerv1.NewRunnerServiceClient(dial(t, c))
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func startRun(t testing.TB, via runnerv1.RunnerServiceClient, workspace, script string, policy *runnerv1.Policy) string {
	t.Helper()
	request := inline(script, policy)
	request.Workspace = workspace
	started, err := via.StartRun(patient(t), request)
	site.Must(t, err)
	return started.GetRun().GetId()
}

// finish is end for a run that must have no failures.
func (s *stack) finish(t testing.TB, via runnerv1.RunnerServiceClient, id string, want runnerv1.RunStatus) *runnerv1.GetRunResponse {
	t.Helper()
	got := s.end(t, via, id, want)
	if got.GetRun().GetFailureCount() > 0 {
		t.Fatalf("the run has failures: %v\n%s", got, s.logs())
	}
	return got
}

// end waits until the run is not live, and wants it to have this status.
func (s *stack) end(t testing.TB, via runnerv1.RunnerServiceClient, id string, want runnerv1.RunStatus) *runnerv1.GetRunResponse {
	t.Helper()
	if err := rpc.WaitForRun(patient(t), via, id, func(*runnerv1.Run) {}); err != nil {
		t.Fatalf("watch %s: %v\n%s", id, err, s.logs())
	}
	got, err := via.GetRun(patient(t), &runnerv1.GetRunRequest{Id: id})
	site.Must(t, err)
	if run := got.GetRun(); run.GetStatus() != want {
		t.Fatalf("the run ended as %v; want %v\n%s", run, want, s.logs())
	}
	return got
}
