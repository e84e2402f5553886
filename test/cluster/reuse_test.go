//go:build full

package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// testStoredReplies has workers take replies from the run's owner, and tell it of their spend.
func (s *stack) testStoredReplies(t *testing.T, owner *container) {
	const failed = runnerv1.RunStatus_RUN_STATUS_FAILED
	script := `return (await parallel([0, 1, 2, 3].map((i) => () => agent('stored ' + i)))).filter((a) => a.includes('FAULT')).length`
	for i := range 4 {
		file := fmt.Sprint("stored", i)
		s.Write(file, "sound")
		s.Model.On(fmt.Sprint("stored ", i), scripted.Use("read_file", map[string]string{"file_path": file}), scripted.Say("{tool}"))
	}
	run := func(policy *runnerv1.Policy, replay string, want runnerv1.RunStatus, requests int) *runnerv1.GetRunResponse {
		t.Helper()
		s.Model.Forget()
		request := inline(script, policy)
		request.Replay = replay
		ended := s.finish(t, s.gateway, s.startOn(t, owner, request), want)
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
