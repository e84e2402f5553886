//go:build full

package ops_test

import (
	"net"
	"os/exec"
	"slices"
	"testing"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestATraceFollowsAgentsToOtherRunners(t *testing.T) {
	s := site.New(t)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	site.Must(t, err)
	site.Must(t, free.Close())
	host, port, _ := net.SplitHostPort(free.Addr().String())
	temporal := exec.Command("temporal", "server", "start-dev", "--headless", "--ip", host, "--port", port)
	temporal.Env = s.Env
	s.Launch(temporal).Await("Server: ")

	c := collect(t, s, "grpc")
	config := serve(t, s, "config")
	s.Env = append(s.Env, "SKEIN_CONFIG_ADDRESS="+config.URL, "SKEIN_DATABASE_URL="+dbtest.StartPostgres(t).NewDatabase("skein"),
		"SKEIN_TEMPORAL_ADDRESS="+free.Addr().String(), "SKEIN_ADVERTISE_ADDRESS=auto", "SKEIN_RUNNER_CAPACITY=1", "TRACEPARENT="+callerSpan)
	var runners []*server
	for _, name := range []string{"one", "two"} {
		s.Setenv("OTEL_SERVICE_NAME", name)
		runners = append(runners, serve(t, s, "runner"))
	}

	// Each runner has room for one agent, and neither agent ends before both have begun.
	both := make(chan struct{})
	s.Model.On("work", scripted.Reply{Text: "done", Hold: both})
	run := s.StartScript(`await Promise.all([agent("work 1"), agent("work 2")])`, "--server", runners[0].URL)
	s.Model.Wait("work", 2)
	close(both)
	id := run.Wait().Want(0).RunID()
	for _, runner := range runners {
		runner.stop()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	var ranOn []string
	for _, agent := range c.spans {
		if parent := c.spans[agent.parent]; agent.name == subagent && agent.trace == callerTrace && parent.attributes["skein.run.id"] == id {
			ranOn = append(ranOn, agent.service)
		}
	}
	if slices.Sort(ranOn); !slices.Equal(ranOn, []string{"one", "two"}) {
		t.Errorf("the run's span has agents from %q", ranOn)
	}
}
