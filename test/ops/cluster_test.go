//go:build full

package ops_test

import (
	"net"
	"os/exec"
	"slices"
	"testing"

	"github.com/skein/skein/internal/dbtest"
	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	"github.com/skein/skein/test/internal/site"
)

// twoRunners each have room for one agent.
func twoRunners(t *testing.T, s *site.Site) (runners []*server) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	site.Must(t, err)
	site.Must(t, free.Close())
	host, port, _ := net.SplitHostPort(free.Addr().String())
	temporal := exec.Command("temporal", "server", "start-dev", "--headless", "--ip", host, "--port", port)
	temporal.Env = s.Env
	s.Launch(temporal).Await("Server: ")

	config := serve(t, s, "config")
	s.Env = append(s.Env, "SKEIN_CONFIG_ADDRESS="+config.URL, "SKEIN_DATABASE_URL="+dbtest.StartPostgres(t).NewDatabase("skein"),
		"SKEIN_TEMPORAL_ADDRESS="+free.Addr().String(), "SKEIN_ADVERTISE_ADDRESS=auto", "SKEIN_RUNNER_CAPACITY=1")
	for _, name := range []string{"one", "two"} {
		s.Setenv("OTEL_SERVICE_NAME", name)
		runners = append(runners, serve(t, s, "runner"))
	}
	return runners
}

func TestAWriteThatIsBlockedAfterItsAgentIsListedWhereverThatRan(t *testing.T) {
	sandboxtest.Require(t)
	s := site.New(t)
	s.Settings(`{"tools": {"approvalMode": "auto-edit"}}`)
	runners := twoRunners(t, s)
	s.Write("later.sh", "until test -e go; do sleep 0.01; done; touch .mcp.json 2>/dev/null; touch tried-$1")
	s.Write("go.sh", "touch go; until test -e tried-left -a -e tried-right; do sleep 0.01; done")
	// Neither agent ends before both have begun, so one is on the other runner.
	both := make(chan struct{})
	for _, name := range []string{"left", "right"} {
		start := scripted.Use("run_shell_command", map[string]any{"command": "sh later.sh " + name, "is_background": true})
		s.Model.On("work "+name, start, scripted.Reply{Text: "done", Hold: both})
	}
	run := s.StartScript(`await Promise.all([agent("work left"), agent("work right")]); await exec("sh go.sh")`, "--server", runners[0].URL)
	s.Model.Wait("work", 4)
	close(both)
	run.Wait().Want(3, `later.sh left\): the sandbox blocked writing .mcp.json`, `later.sh right\): the sandbox blocked writing .mcp.json`)
}

func TestATraceFollowsAgentsToOtherRunners(t *testing.T) {
	s := site.New(t)
	c := collect(t, s, "grpc")
	s.Setenv("TRACEPARENT", callerSpan)
	runners := twoRunners(t, s)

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
