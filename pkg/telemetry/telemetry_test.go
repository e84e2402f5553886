package telemetry_test

import (
	"context"
	"testing"
	"time"

	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func TestNothingIsAllocatedWhileOff(t *testing.T) {
	run, model, usage := &runnerv1.Run{Name: "audit"}, &configv1.Model{Id: "m"}, &agentv1.Usage{InputTokens: 1}
	allocations := testing.AllocsPerRun(100, func() {
		ctx, call := telemetry.StartCall(context.Background(), "/a.B/C", false)
		ctx, attempt := telemetry.StartRun(telemetry.WithTraceParent(ctx, telemetry.TraceParent(ctx)), run)
		ctx, agent := telemetry.StartAgent(telemetry.Continue(ctx, ctx), telemetry.Identity{Name: "Explore", Call: 1}, "m")
		telemetry.StartRequest(ctx, model).End(telemetry.OK, usage)
		_, tool := telemetry.StartTool(ctx, "grep", "call_1")
		tool.End(false, nil)
		telemetry.ToolRefused(ctx, "edit", "call_2")
		telemetry.Committed(time.Now())
		agent.End(telemetry.OK)
		telemetry.AgentEnded(runnerv1.CallStatus_CALL_STATUS_COMPLETED)
		attempt.End(runnerv1.RunStatus_RUN_STATUS_COMPLETED)
		call.End(nil)
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
