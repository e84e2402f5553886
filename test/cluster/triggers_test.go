//go:build full

package cluster_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/test/internal/site"
)

func (s *stack) testTriggers(t *testing.T) {
	ctx, triggers := patient(t), triggersv1.NewTriggerServiceClient(dial(t, s.one("gateway")))
	s.Model.On("on schedule", scripted.Say("audited"))
	s.Save("nightly", `return agent("on schedule")`)
	spec := &triggersv1.Spec{Name: "nightly", Workflow: "nightly", Schedule: &triggersv1.Schedule{Cron: "*/2 * * * * *"}}
	_, err := triggers.CreateTrigger(ctx, &triggersv1.CreateTriggerRequest{Workspace: s.Project, Spec: spec})
	site.Must(t, err)
	s.Model.Wait("on schedule", 2)
	_, err = triggers.PauseTrigger(ctx, &triggersv1.PauseTriggerRequest{Workspace: s.Project, Name: "nightly"})
	site.Must(t, err)

	var runs []string
	s.await(t, "the firings to settle", func() bool {
		found, err := triggers.GetTrigger(ctx, &triggersv1.GetTriggerRequest{Workspace: s.Project, Name: "nightly"})
		site.Must(t, err)
		runs = nil
		for _, firing := range found.GetTrigger().GetFirings() {
			if firing.GetRunId() != "" {
				runs = append(runs, firing.GetRunId())
			} else if firing.GetState() != triggersv1.FiringState_FIRING_STATE_SKIPPED {
				return false
			}
		}
		return true
	})
	for _, id := range runs {
		if got := s.finish(t, s.gateway, id, completed).GetResultJson(); got != `"audited"` {
			t.Errorf("run %s gave %s", id, got)
		}
	}
	if asked := len(s.Model.Requests("on schedule")); asked != len(runs) {
		t.Errorf("%d firings asked the model %d times", len(runs), asked)
	}
}
