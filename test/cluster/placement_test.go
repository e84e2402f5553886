//go:build full

package cluster_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"go.temporal.io/api/serviceerror"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/test/internal/site"
)

const (
	ownAgents     = `skein_runner_agents{state="own"}`
	placedAgents  = `skein_runner_agents{state="placed"}`
	waitingAgents = `skein_runner_agents{state="waiting"}`
	temporalUp    = "skein_temporal_up"
)

func get(t testing.TB, url string) (code int, body string) {
	t.Helper()
	response, err := http.Get(url)
	site.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	site.Must(t, err)
	return response.StatusCode, string(text)
}

func hasGauge(t testing.TB, runner *container, series string, want int) bool {
	t.Helper()
	_, metrics := get(t, "http://"+runner.metrics+"/metrics")
	return strings.Contains(metrics, fmt.Sprintf("\n%s %d\n", series, want))
}

// awaitGauge waits until a metric has this value on each of the runners.
func (s *stack) awaitGauge(t testing.TB, series string, want int, runners ...*container) {
	t.Helper()
	for _, runner := range runners {
		s.await(t, fmt.Sprintf("%s to be %d at %s", series, want, runner.address()), func() bool { return hasGauge(t, runner, series, want) })
	}
}

func (s *stack) awaitIdle(t testing.TB) {
	t.Helper()
	for _, series := range []string{waitingAgents, ownAgents, placedAgents} {
		s.awaitGauge(t, series, 0, s.runners()...)
	}
}

// startOn makes a runner the owner of a new run: a start with an idempotency key is never passed on.
func (s *stack) startOn(t testing.TB, owner *container, request *runnerv1.StartRunRequest) string {
	t.Helper()
	request.Workspace, request.IdempotencyKey = s.Project, rand.Text()
	started, err := runnerAt(t, owner).StartRun(patient(t), request)
	site.Must(t, err)
	return started.GetRun().GetId()
}

func inline(script string, policy *runnerv1.Policy) *runnerv1.StartRunRequest {
	return &runnerv1.StartRunRequest{Script: &runnerv1.Script{Source: &script}, Policy: policy}
}

// hold starts a run whose agents wait for the model until release. All have the prompt, followed by a number.
func (s *stack) hold(t testing.TB, owner *container, agents int) (id, prompt string, release func()) {
	t.Helper()
	prompt, released := "held "+rand.Text(), make(chan struct{})
	s.Model.On(prompt, scripted.Reply{Text: "done", Hold: released})
	script := fmt.Sprintf(`await parallel(Array.from({length: %d}, (_, i) => () => agent("%s " + i)))`, agents, prompt)
	return s.startOn(t, owner, inline(script, nil)), prompt, func() { close(released) }
}

// fill takes all of a runner's room until the test ends, so that the agents of its other runs must be placed elsewhere.
func (s *stack) fill(t testing.TB, runner *container) {
	t.Helper()
	var id, prompt string
	cancel := func() {
		_, err := s.gateway.CancelRun(context.Background(), &runnerv1.CancelRunRequest{Id: id}) // t.Context ends before a cleanup
		site.Must(t, err)
	}
	// An earlier run's leftover in Temporal's queue may take a slot for a moment, and so push one of these agents elsewhere.
	s.await(t, "a runner to be full of its own agents", func() bool {
		s.awaitIdle(t)
		id, prompt, _ = s.hold(t, runner, capacity)
		s.Model.Wait(prompt, capacity)
		full := hasGauge(t, runner, ownAgents, capacity)
		if !full {
			cancel()
		}
		return full
	})
	t.Cleanup(cancel)
}

// testLimits has one run fill the cluster, and then gives a full runner agents of its own.
func (s *stack) testLimits(t *testing.T) {
	owner, others := s.runners()[0], s.runners()[1:]
	s.awaitIdle(t)
	wide, widePrompt, releaseWide := s.hold(t, owner, concurrency)
	s.Model.Wait(widePrompt, concurrency)
	s.awaitGauge(t, ownAgents, capacity, owner)
	s.awaitGauge(t, placedAgents, capacity, others...)

	late, latePrompt, releaseLate := s.hold(t, others[0], 2)
	s.awaitGauge(t, waitingAgents, 2, others[0])
	if asked := len(s.Model.Requests(latePrompt)); asked > 0 {
		t.Errorf("%d agents started in a full cluster", asked)
	}
	releaseWide()
	releaseLate()
	s.finish(t, s.gateway, wide, completed)
	s.finish(t, s.gateway, late, completed)
	if asked := len(s.Model.Requests(widePrompt)) + len(s.Model.Requests(latePrompt)); asked != concurrency+2 {
		t.Errorf("%d agents asked the model %d times", concurrency+2, asked)
	}
}

// testRoomOnOwner wants a run to stay on the runner that took it, and Temporal to hear of none of its agents.
func (s *stack) testRoomOnOwner(t *testing.T) {
	s.awaitIdle(t)
	via, last := s.runners()[1], make(chan struct{})
	s.Model.On("last link", scripted.Reply{Text: "done", Hold: last})
	id := startRun(t, runnerAt(t, via), s.Project, fmt.Sprintf(chain, 20)+`; await agent("last link")`, nil)
	s.Model.Wait("last link", 1)
	if owner, _ := s.roles(t, id); owner != via {
		t.Errorf("the run went from %s to %s", via.address(), owner.address())
	}
	s.awaitGauge(t, ownAgents, 1, via)
	close(last)
	s.finish(t, s.gateway, id, completed)

	temporal := s.temporal(t)
	for call := range 22 {
		_, err := temporal.DescribeWorkflow(patient(t), fmt.Sprintf("%s/1/%d", id, call), "")
		if _, absent := errors.AsType[*serviceerror.NotFound](err); !absent {
			t.Fatalf("looking for the workflow of call %d gave %v; want none", call, err)
		}
	}
}
