//go:build full

package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/test/internal/site"
)

// testStoredReplies has workers take replies from the run's owner, and tell it of their spend.
func (s *stack) testStoredReplies(t *testing.T) {
	const completed, failed = runnerv1.RunStatus_RUN_STATUS_COMPLETED, runnerv1.RunStatus_RUN_STATUS_FAILED
	script := `return (await parallel([0, 1, 2, 3].map((i) => () => agent('stored ' + i)))).filter((a) => a.includes('FAULT')).length`
	for i := range 4 {
		file := fmt.Sprint("stored", i)
		s.Write(file, "sound")
		s.Model.On(fmt.Sprint("stored ", i), scripted.Use("read_file", map[string]string{"file_path": file}), scripted.Say("{tool}"))
	}
	run := func(policy *runnerv1.Policy, replay string, want runnerv1.RunStatus, requests int) *runnerv1.GetRunResponse {
		t.Helper()
		s.Model.Forget()
		started, err := s.gateway.StartRun(patient(t), &runnerv1.StartRunRequest{
			Workspace: s.Project, Script: &runnerv1.Script{Source: &script}, Policy: policy, Replay: replay,
		})
		site.Must(t, err)
		ended := s.finish(t, s.gateway, started.GetRun().GetId(), want)
		if got := len(s.Model.Requests("stored")); got != requests {
			t.Fatalf("%d requests, want %d, in %v", got, requests, ended.GetRun())
		}
		return ended
	}

	first := run(nil, "", completed, 8).GetRun().GetId()
	run(nil, first, completed, 0)
	s.Write("stored2", "FAULT")
	second := run(&runnerv1.Policy{Reuse: new(true)}, "", completed, 1)
	if second.GetResultJson() != "1" || second.GetRun().GetReused().GetTurns() != 7 {
		t.Errorf("with reuse: %v", second)
	}
	if cause := run(nil, first, failed, 0).GetRun().GetError(); !strings.Contains(cause, "stored2 changed\n@@") {
		t.Errorf("the replay failed with %q", cause)
	}
	run(&runnerv1.Policy{Budget: 25}, "", failed, 3)
}
