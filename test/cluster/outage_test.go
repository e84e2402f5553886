//go:build full

package cluster_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/test/internal/site"
)

// testOutage works on while Temporal is down, and then wants the runs of that time to outlive their runners.
func (s *stack) testOutage(t *testing.T) {
	first, second, third := s.runners()[0], s.runners()[1], s.runners()[2]
	s.awaitIdle(t)
	s.stop(s.one("temporal"), syscall.SIGKILL)

	// These come before the runners need have noticed. Half of the agents must wait for room.
	wide, widePrompt, release := s.hold(t, first, 2*capacity)
	s.Model.Wait(widePrompt, capacity)
	s.awaitGauge(t, waitingAgents, capacity, first)
	s.finish(t, s.gateway, startRun(t, runnerAt(t, first), s.Project, `return 1`, nil), completed)
	release()
	s.wantOnce(t, wide, widePrompt, 2*capacity, 1)
	_, err := s.gateway.ResumeRun(patient(t), &runnerv1.ResumeRunRequest{Id: wide})
	site.Must(t, err)
	s.wantOnce(t, wide, widePrompt, 2*capacity, 2)
	s.wantHealth(t, false)

	// A runner that starts now takes up what a stopped one has left.
	left, leftPrompt, release := s.hold(t, third, 1)
	s.Model.Wait(leftPrompt, 1)
	s.stop(third, syscall.SIGKILL)
	s.start(t, third)
	s.Model.Wait(leftPrompt, 2)
	release()
	s.wantOnce(t, left, leftPrompt, 2, 2)

	// With no restart, the others find it when they next look for orphans.
	orphan, orphanPrompt, release := s.hold(t, third, 1)
	s.Model.Wait(orphanPrompt, 1)
	s.stop(third, syscall.SIGKILL)
	s.Model.Wait(orphanPrompt, 2)
	release()
	s.wantOnce(t, orphan, orphanPrompt, 2, 2)
	s.start(t, third)

	// Temporal has heard of none of these three runs. One owner stays well, one freezes before Temporal is back, and one dies after.
	kept, keptPrompt, releaseKept := s.hold(t, third, 1)
	early, earlyPrompt, releaseEarly := s.hold(t, first, 1)
	late, latePrompt, releaseLate := s.hold(t, second, 1)
	for _, prompt := range []string{keptPrompt, earlyPrompt, latePrompt} {
		s.Model.Wait(prompt, 1)
	}
	s.processes[first].Signal(syscall.SIGSTOP)
	s.start(t, s.one("temporal"))
	s.Model.Wait(earlyPrompt, 2)
	releaseEarly()
	s.processes[first].Signal(syscall.SIGCONT)
	s.wantOnce(t, early, earlyPrompt, 2, 2)

	s.wantHealth(t, true)
	s.stop(second, syscall.SIGKILL)
	s.Model.Wait(latePrompt, 2)
	s.start(t, second)
	releaseLate()
	releaseKept()
	s.wantOnce(t, late, latePrompt, 2, 2)
	s.wantOnce(t, kept, keptPrompt, 1, 1)
}

// wantOnce wants a run to complete in this attempt, with no more requests to the model than the faults explain.
func (s *stack) wantOnce(t *testing.T, id, prompt string, requests int, attempt int32) {
	t.Helper()
	run := s.finish(t, s.gateway, id, completed).GetRun()
	if asked := len(s.Model.Requests(prompt)); asked != requests || run.GetAttempt() != attempt {
		t.Fatalf("%d requests in %d attempts; want %d in %d\n%s", asked, run.GetAttempt(), requests, attempt, s.logs())
	}
}

// wantHealth wants the metrics, /health and doctor to say whether Temporal is up.
func (s *stack) wantHealth(t *testing.T, up bool) {
	t.Helper()
	gauge, health, diagnosis := 0, "degraded", "failed"
	if up {
		gauge, health, diagnosis = 1, "ok", "ok"
	}
	s.awaitGauge(t, temporalUp, gauge, s.runners()...)
	s.await(t, "/health to say "+health, func() bool {
		code, body := get(t, "http://"+s.one("gateway").address()+"/health")
		var report struct{ Status, Warning string }
		site.Must(t, json.Unmarshal([]byte(body), &report))
		return code == http.StatusOK && report.Status == health && strings.Contains(report.Warning, "Temporal") != up
	})

	type check struct{ Name, Status string }
	var report struct{ Checks []check }
	s.await(t, "doctor to say "+diagnosis, func() bool {
		doctor := s.Command("doctor", "--json")
		doctor.Env = slices.Concat(s.Env, []string{"SKEIN_TEMPORAL_ADDRESS=" + s.one("temporal").address()})
		s.Launch(doctor).Wait().Decode(&report)
		return slices.Contains(report.Checks, check{"temporal", diagnosis})
	})
}
