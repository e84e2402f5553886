//go:build full

package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

// timeRun gives the time of a run, after a small one that opens the connections.
func (s *stack) timeRun(b *testing.B, script string, agents int) (took time.Duration) {
	for _, n := range []int{12, agents} {
		began := time.Now()
		s.finish(b, s.gateway, startRun(b, s.gateway, s.Project, fmt.Sprintf(script, n), nil), completed)
		took = time.Since(began)
	}
	return took
}

const (
	fanOut = `await parallel(Array.from({length: %d}, (_, i) => () => agent("work " + i)))`
	chain  = `for (let i = 0; i < %d; i++) await agent("work " + i)`
)

// BenchmarkRunners has 240 agents ask a 500 ms model, on runners that each take 4 at once. Run it with -benchtime 1x.
func BenchmarkRunners(b *testing.B) {
	const agents = 240
	var alone time.Duration
	for _, runners := range []int{1, 3} {
		b.Run(fmt.Sprint(runners), func(b *testing.B) {
			s := up(b, nil, "COMPOSE_PROFILES=cluster", "SKEIN_RUNNER_CAPACITY=4", "QWEN_CODE_MAX_WORKFLOW_CONCURRENCY=24",
				fmt.Sprint("SKEIN_MORE_RUNNERS=", runners-1))
			s.Model.On("work", scripted.Reply{Text: "done", Delay: 500 * time.Millisecond})
			took := s.timeRun(b, fanOut, agents)
			b.ReportMetric(float64(took), "ns/op")
			b.ReportMetric(agents/took.Seconds(), "agents/s")
			if runners == 1 {
				alone = took
			} else if alone > 0 {
				b.ReportMetric(float64(alone)/float64(took), "x-one-runner")
			}
		})
	}
}

// BenchmarkAgentCost has agents ask a model that answers at once, so the time is Skein's own.
// In "placed" the run's owner is full, so every agent goes through Temporal. Run it with -benchtime 1x.
func BenchmarkAgentCost(b *testing.B) {
	for _, mode := range []struct {
		name string
		up   func(*testing.B) *stack
	}{
		{"embedded", embedded},
		{"split", func(b *testing.B) *stack { return up(b, nil) }},
		{"temporal", func(b *testing.B) *stack { return up(b, nil, "COMPOSE_PROFILES=cluster") }},
	} {
		b.Run(mode.name, func(b *testing.B) {
			s := mode.up(b)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(s.timeRun(b, fanOut, 1000).Seconds(), "ms/agent-in-parallel")
			b.ReportMetric(s.timeRun(b, chain, 200).Seconds()*1000/200, "ms/agent-in-a-chain")
		})
	}
	b.Run("placed", func(b *testing.B) {
		s := up(b, nil, "COMPOSE_PROFILES=cluster", fmt.Sprint("SKEIN_RUNNER_CAPACITY=", capacity))
		owner := s.runners()[0]
		s.fill(b, owner)
		perAgent := func(script string, agents int) float64 {
			began := time.Now()
			s.finish(b, s.gateway, s.startOn(b, owner, inline(fmt.Sprintf(script, agents), nil)), completed)
			return time.Since(began).Seconds() * 1000 / float64(agents)
		}
		perAgent(fanOut, 12) // opens the connections
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(perAgent(fanOut, 200), "ms/agent-in-parallel")
		b.ReportMetric(perAgent(chain, 20), "ms/agent-in-a-chain")
	})
}

// embedded is `skein serve`: one process, on SQLite.
func embedded(b *testing.B) *stack {
	s := &stack{Site: site.New(b), processes: map[*container]*site.Process{}}
	binary, err := site.Binary()
	site.Must(b, err)
	c := &container{service: "all", port: freePort(), run: []string{binary, "serve"}, healthcheck: []string{binary, "serve", "--check"}}
	c.env, s.containers = append(s.Env, "QWEN_SERVER_TOKEN="+token, "SKEIN_PORT="+c.port), []*container{c}
	s.start(b, c)
	s.gateway = runnerAt(b, c)
	return s
}
