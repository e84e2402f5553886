//go:build full

package cluster_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/test/internal/site"
)

var moveWithin = flag.Duration("move-within", time.Minute, "how soon work must move; give 15s on a quiet machine")

// TestCluster has one stack go through every trial, so each also shows that the last left it well.
func TestCluster(t *testing.T) {
	s := up(t, map[string]int{"session": 2}, "COMPOSE_PROFILES=cluster",
		fmt.Sprint("SKEIN_RUNNER_CAPACITY=", capacity), fmt.Sprint("QWEN_CODE_MAX_WORKFLOW_CONCURRENCY=", concurrency))
	for _, trial := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"an owner with room places nothing", s.testRoomOnOwner},
		{"the limit of each runner", s.testLimits},
		{"control through any replica", s.testControl},
		{"approvals through any replica", s.testApprovals},
		{"sessions through any replica", s.testSessions},
		{"a schedule's runs", s.testTriggers},
		{"agents on other runners than the owner", s.testPlacedAgents},
		{"kill the script's runner", s.lose(syscall.SIGKILL, true)},
		{"kill an agent's runner", s.lose(syscall.SIGKILL, false)},
		{"freeze the script's runner", s.lose(syscall.SIGSTOP, true)},
		{"freeze an agent's runner", s.lose(syscall.SIGSTOP, false)},
		{"drain the script's runner", s.lose(syscall.SIGTERM, true)},
		{"drain an agent's runner", s.lose(syscall.SIGTERM, false)},
		{"start on an unreachable runner", s.testStartOnUnreachable},
		{"start beside a frozen runner", s.testStartBesideFrozen},
		{"restart postgres", s.restart("postgres")},
		{"restart temporal", s.restart("temporal")},
		{"work while temporal is down", s.testOutage},
		{"restart config", s.restart("config")},
		{"restart gateway", s.restart("gateway")},
		{"histories", s.testHistories},
		{"wipe temporal", s.restart("temporal", "temporal")},
	} {
		if !t.Run(trial.name, trial.run) {
			break
		}
	}
}

// lose signals one runner in the middle of a job, and brings it back once the job is done without it.
func (s *stack) lose(signal syscall.Signal, ofScript bool) func(*testing.T) {
	return func(t *testing.T) {
		j := s.startJob(t)
		victim, others := s.roles(t, j.id)
		if !ofScript {
			victim = others[0]
		}
		process, fault := s.processes[victim], time.Now()
		if process.Signal(signal); signal == syscall.SIGTERM {
			process.Await("shutting down")
		}
		if signal == syscall.SIGSTOP && ofScript {
			j.editAndAnswer(t)
		}
		j.release()
		took := j.moved(t, fault)
		if t.Logf("the work moved in %.1f s", took.Seconds()); took > *moveWithin {
			t.Errorf("the work took %v to move; want %v at most", took, *moveWithin)
		}
		j.complete(t)

		if signal == syscall.SIGSTOP {
			s.thaw(t, j, victim)
		} else if code := process.Wait().Code; signal == syscall.SIGTERM && code != 0 {
			t.Errorf("the runner exited with %d\n%s", code, process.Output())
		}
		if signal != syscall.SIGSTOP {
			s.start(t, victim)
		}
		if cutOff := j.check(t, fault); cutOff > 0 && signal == syscall.SIGTERM {
			t.Errorf("a runner that was asked to stop cut off %d commands", cutOff)
		}
		if moved := j.last.GetAttempt() > 1; ofScript && !moved {
			t.Error("the script did not move")
		}
	}
}

// thaw wants a runner that comes back to write nothing, to the journal or the workspace. It may have frozen between
// its last check of the lease and a command's start, which nothing can rule out; that agent was told that the outcome is unknown.
func (s *stack) thaw(t *testing.T, j *job, frozen *container) {
	state := func() string {
		var rows, updated int64
		const query = "SELECT (SELECT COUNT(*) FROM run_journal WHERE run_id = $1), updated FROM runs WHERE id = $1"
		site.Must(t, s.store.QueryRowContext(t.Context(), query, j.id).Scan(&rows, &updated))
		written := j.written()
		j.mu.Lock()
		defer j.mu.Unlock()
		maps.DeleteFunc(written, func(agent, _ int) bool { return j.unsure[agent] })
		return fmt.Sprintf("%d journal rows, updated at %d, %d agents' lines", rows, updated, len(written))
	}
	before := state()
	s.processes[frozen].Signal(syscall.SIGCONT)
	s.finish(t, runnerAt(t, frozen), j.id, j.last.GetStatus())
	// It exits only when all that it had under way has ended.
	if code := s.stop(frozen, syscall.SIGTERM); code != 0 {
		t.Errorf("the runner exited with %d\n%s", code, s.processes[frozen].Output())
	}
	if after := state(); after != before {
		t.Errorf("before the runner came back: %s; after: %s", before, after)
	}
	s.start(t, frozen)
}

// restart takes a service away in the middle of a job, and the volumes given with it.
func (s *stack) restart(service string, volumes ...string) func(*testing.T) {
	return func(t *testing.T) {
		j := s.startJob(t)
		fault := time.Now()
		if service == "postgres" {
			s.postgres.Stop()
			j.release()
			s.postgres.Start()
		} else {
			s.stop(s.one(service), syscall.SIGKILL)
			j.release()
			for _, volume := range volumes {
				folder := filepath.Join(s.Root, volume)
				site.Must(t, errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o755)))
			}
			s.start(t, s.one(service))
		}
		j.complete(t)
		t.Logf("the job ended %.1f s after the fault", time.Since(fault).Seconds())
		if cutOff := j.check(t, fault); cutOff > 0 || j.last.GetAttempt() != 1 {
			t.Errorf("%d commands were cut off, and the run is in attempt %d; want it undisturbed", cutOff, j.last.GetAttempt())
		}
	}
}
