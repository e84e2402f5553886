package mcpcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	// defaultWait is under the minute after which many clients give up on a call.
	defaultWait = 45 * time.Second
	maxWait     = 24 * time.Hour
	// Progress goes out at most this often, and with no news after heartbeat, which keeps clients waiting.
	progressEvery = 250 * time.Millisecond
	heartbeat     = 10 * time.Second
)

// launch starts or resumes a run from the workflow tool's arguments.
func (t *toolbox) launch(ctx context.Context, call *mcp.CallToolRequest, argumentsJSON string) (string, error) {
	snapshot, err := t.settings(ctx)
	if err != nil {
		return "", err
	}
	if !snapshot.GetWorkflowsEnabled() {
		return "", errors.New("workflows are off for models; the user can set tools.workflowsEnabled to true in ~/.qwen/settings.json")
	}
	prepared, err := t.gate().Prepare(ctx, argumentsJSON)
	if err != nil {
		return "", err
	}
	user := person{call.Session}
	if err := t.authorize(ctx, user, snapshot, "the workflow", prepared.Action); err != nil {
		return "", err
	}

	policy := proto.CloneOf(t.policy)
	// Left empty, a resume would inherit the mode that a person gave an earlier attempt.
	policy.ApprovalMode, policy.Attended = snapshot.GetPermissions().GetApprovalMode(), user.reachable()
	// A call that is cancelled here still needs the id, to stop the run.
	run, err := prepared.Start(context.WithoutCancel(ctx), policy, &runnerv1.Origin{Actor: cli.Actor("mcp")})
	if err != nil {
		return "", err
	}
	if policy.GetAttended() {
		go t.relayRequests(user, run.GetId())
	}
	if prepared.Background {
		return fmt.Sprintf("The workflow runs in the background. watch_run gives its result.\nrunId: %s", run.GetId()), nil
	}
	if _, err := t.wait(ctx, call, run); err != nil {
		// No one waits for the result any more. What has finished is kept for a resume.
		_, stopErr := t.runner.CancelRun(t.lifetime, &runnerv1.CancelRunRequest{Id: run.GetId(), Interrupt: true})
		return "", errors.Join(err, stopErr)
	}
	return t.outcome(ctx, run.GetId())
}

// resume names the run's own script, and goes through the same gate as any call.
func (t *toolbox) resume(ctx context.Context, call *mcp.CallToolRequest, in resumeInput) (string, error) {
	run, err := t.find(ctx, in.RunID)
	if err != nil {
		return "", err
	}
	arguments := map[string]any{
		"resumeFromRunId": in.RunID, "recheck": in.Recheck, "keep": in.Keep,
		"fresh": in.Fresh, "freshAll": in.FreshAll, "run_in_background": in.Background,
	}
	switch name := run.GetResumeName(); {
	case name != "":
		arguments["name"] = name
	case t.locked.Load():
		return "", errors.New(launch.OnlyStarter) //nolint:staticcheck // a sentence for the model, which a report has too
	default:
		arguments["scriptPath"] = run.GetScriptPath()
	}
	encoded, err := json.Marshal(arguments)
	if err != nil {
		return "", err
	}
	return t.launch(ctx, call, string(encoded))
}

func (t *toolbox) watch(ctx context.Context, call *mcp.CallToolRequest, in watchInput) (string, error) {
	run, err := t.find(ctx, in.RunID)
	if err != nil {
		return "", err
	}
	if run.IsLive() {
		limit := defaultWait
		if in.WaitSeconds != nil {
			limit = time.Duration(min(max(*in.WaitSeconds, 0), maxWait.Seconds()) * float64(time.Second))
		}
		deadline := time.Now().Add(limit)
		waiting, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if run, err = t.wait(waiting, call, run); err != nil && time.Now().Before(deadline) {
			return "", err
		}
	}
	if run.IsLive() {
		return state(run) + "\nCall watch_run again to go on waiting.", nil
	}
	return t.outcome(ctx, in.RunID)
}

// wait reports progress until the run stops, and returns the latest state that it saw.
func (t *toolbox) wait(ctx context.Context, call *mcp.CallToolRequest, run *runnerv1.Run) (*runnerv1.Run, error) {
	var latest atomic.Pointer[runnerv1.Run]
	latest.Store(run)
	stopped := make(chan error, 1)
	go func() { stopped <- rpc.WaitForRun(ctx, t.runner, run.GetId(), latest.Store) }()

	ticks := time.NewTicker(progressEvery)
	defer ticks.Stop()
	var told *runnerv1.Run
	var toldAt time.Time
	// The number of agents is not known ahead, so progress only counts the notifications.
	note := &mcp.ProgressNotificationParams{ProgressToken: call.Params.GetProgressToken()}
	for {
		if now := latest.Load(); note.ProgressToken != nil && (now != told || time.Since(toldAt) > heartbeat) {
			told, toldAt = now, time.Now()
			note.Progress, note.Message = note.Progress+1, state(now)
			if phase := now.GetCurrentPhase(); phase != "" {
				note.Message += "; in phase " + report.Clip(phase, 100)
			}
			_ = call.Session.NotifyProgress(ctx, note) // a client that is gone ends ctx too
		}
		select {
		case err := <-stopped:
			return latest.Load(), err
		case <-ticks.C:
		}
	}
}

func (t *toolbox) outcome(ctx context.Context, id string) (string, error) {
	ended, err := t.gate().Report(ctx, id)
	if err != nil {
		return "", err
	}
	text := ended.Text()
	if ended.Run.GetKeptWorktrees() > 0 {
		text += "\nIsolated agents left changes in worktrees. get_changes shows them, and apply_changes merges them into the checkout."
	}
	for _, request := range ended.Run.GetRequests() {
		command := fmt.Sprintf("skein answer %s --request %s ANSWER", id, request.GetId())
		text += fmt.Sprintf("\nOnly the user can answer, with `%s`: %s", command, report.Question(request))
	}
	if !ended.Completed() {
		return "", errors.New(text)
	}
	return text, nil
}
