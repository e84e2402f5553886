package runs

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/state"
)

// The values of RunWorkflowActionRequest.Action.
const (
	ActionRunSaved  = "run-saved"
	ActionRunScript = "run-script"
	ActionPause     = "pause"
	ActionResume    = "resume"
	ActionRetry     = "retry"
	ActionRerun     = "rerun"
	ActionDelete    = "delete-history"
)

// Act carries out an action of the person or the program that hosts the session.
// Neither the rules nor the name-only lock apply: they govern models.
func Act(ctx context.Context, tracker *Tracker, r *sessionv1.RunWorkflowActionRequest) (*sessionv1.RunWorkflowActionResponse, error) {
	a := action{tracker, r}
	perform, err := a.check()
	if err != nil {
		return nil, err
	}
	snapshot, err := tracker.Settings.Snapshot(ctx, tracker.Session.Record())
	if err != nil {
		return nil, err
	}
	if reason := snapshot.HostsDisabledReason; reason != "" {
		return &sessionv1.RunWorkflowActionResponse{Reason: &reason}, nil
	}
	release, ok := tracker.Claim(r.TaskId)
	if !ok {
		return &sessionv1.RunWorkflowActionResponse{Reason: new("another action on " + r.TaskId + " is under way")}, nil
	}
	defer release()

	// A host that hangs up must not leave a run going that the session does not follow.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), RunnerTimeout)
	defer cancel()
	var run *runnerv1.Run
	if r.Action != ActionRunSaved && r.Action != ActionRunScript {
		if run, err = a.target(ctx); err != nil {
			return refusal(run, err)
		}
	}
	if run, err = perform(ctx, run); err != nil {
		return refusal(nil, err)
	}
	if run == nil {
		return &sessionv1.RunWorkflowActionResponse{Changed: true}, nil
	}
	if r.Action != ActionPause {
		tracker.Session.Update(func(c *state.Change) { c.NameAfter(cmp.Or(run.Name, run.Id)) })
		tracker.FollowInBackground(run.Id)
	}
	return &sessionv1.RunWorkflowActionResponse{Changed: true, Status: new(Status(run)), TaskId: &run.Id}, nil
}

// action is one call of Act.
type action struct {
	tracker *Tracker
	*sessionv1.RunWorkflowActionRequest
}

// performer is given the run to act on, if the action has one. It gives the run as it is afterwards, or nil once that is deleted.
type performer func(context.Context, *runnerv1.Run) (*runnerv1.Run, error)

func (a action) check() (performer, error) {
	perform, known := map[string]performer{
		ActionRunSaved: a.start, ActionRunScript: a.start, ActionPause: a.pause, ActionResume: a.resume,
		ActionRetry: a.resume, ActionRerun: a.rerun, ActionDelete: a.delete,
	}[a.Action]
	switch {
	case !known:
		const actions = "run-saved, run-script, pause, resume, retry, rerun or delete-history"
		return nil, fault.Invalid("the action must be %s, not %q", actions, a.Action)
	case a.TaskId == "":
		return nil, fault.InvalidWorkflow.Errorf("the action needs a taskId")
	case a.Action == ActionRunScript && strings.TrimSpace(a.Script) == "":
		return nil, fault.InvalidWorkflow.Errorf("run-script needs a script")
	}
	if err := launch.CheckInputs(a.ArgsJson, a.sourceRef()); err != nil {
		return nil, fault.InvalidWorkflow.Errorf("%v", err)
	}
	return perform, nil
}

// refusal turns an error that the host can act on into an answer that says why nothing changed.
func refusal(run *runnerv1.Run, err error) (*sessionv1.RunWorkflowActionResponse, error) {
	st := status.Convert(err)
	switch st.Code() {
	case codes.InvalidArgument:
		return nil, fault.InvalidWorkflow.Errorf("%s", st.Message())
	case codes.NotFound, codes.FailedPrecondition, codes.PermissionDenied, codes.Aborted:
	default:
		return nil, err
	}
	refused := &sessionv1.RunWorkflowActionResponse{Reason: state.Optional(st.Message())}
	if run != nil {
		refused.Status = new(Status(run))
	}
	if changes, ok := rpc.Detail[*runnerv1.OutsideChanges](err); ok {
		refused.OutsideChanges = changes.Files
	}
	return refused, nil
}

func (a action) sourceRef() *runnerv1.SourceRef {
	if a.SourceRef == nil {
		return nil
	}
	return &runnerv1.SourceRef{Id: a.SourceRef.Id, Revision: a.SourceRef.Revision}
}

// target gives the run even when its state refuses the action, so that the answer can hold its status.
func (a action) target(ctx context.Context) (*runnerv1.Run, error) {
	run, err := Find(ctx, a.tracker.Runner, a.tracker.Session.Workspace, a.TaskId)
	if err != nil {
		return nil, err
	}
	now, need := Status(run), ""
	turnWaitsForIt := run.Origin.GetModel() && !run.Origin.GetBackground()
	switch {
	case a.Action == ActionPause && now != sessionevent.TaskRunning:
		need = "a running one"
	case a.Action == ActionPause && turnWaitsForIt:
		need = "one in the background, and a turn waits for this one"
	case a.Action == ActionResume && now != sessionevent.TaskPaused:
		need = "a paused one"
	case a.Action == ActionRetry && !hasFailures(run):
		need = "one that failed, or completed with failures"
	case a.Action == ActionRerun && (run.IsLive() || run.IsSuspended()):
		need = "one that has ended"
	default:
		return run, nil
	}
	return run, fault.WrongState.Errorf("the run is %s; %s needs %s", now, a.Action, need)
}

func hasFailures(run *runnerv1.Run) bool {
	completed := run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED
	return run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_FAILED || completed && run.FailureCount > 0
}

func (a action) start(ctx context.Context, _ *runnerv1.Run) (*runnerv1.Run, error) {
	script, origin := &runnerv1.Script{Name: a.TaskId}, a.tracker.Origin("")
	if a.Action == ActionRunScript {
		script = &runnerv1.Script{Source: &a.Script}
	}
	origin.SourceRef = a.sourceRef()
	started, err := a.tracker.Runner.StartRun(ctx, &runnerv1.StartRunRequest{
		Workspace: a.tracker.Session.Workspace, Script: script, ArgsJson: a.ArgsJson, Policy: a.tracker.Policy(), Origin: origin,
	})
	return started.GetRun(), err
}

func (a action) pause(ctx context.Context, run *runnerv1.Run) (*runnerv1.Run, error) {
	paused, err := a.tracker.Runner.PauseRun(ctx, &runnerv1.PauseRunRequest{Id: run.Id})
	return paused.GetRun(), err
}

func (a action) resume(ctx context.Context, run *runnerv1.Run) (*runnerv1.Run, error) {
	if a.Action == ActionRetry && !a.FreshAll && len(a.Fresh) == 0 {
		retried, err := a.tracker.Runner.RetryRun(ctx, &runnerv1.RetryRunRequest{
			Id: run.Id, Policy: a.tracker.Policy(), Keep: a.Keep, Recheck: a.Recheck,
		})
		return retried.GetRun(), err
	}
	resumed, err := a.tracker.Runner.ResumeRun(ctx, &runnerv1.ResumeRunRequest{
		Id: run.Id, Policy: a.tracker.Policy(), Keep: a.Keep, Recheck: a.Recheck, Fresh: a.Fresh, FreshAll: a.FreshAll,
	})
	return resumed.GetRun(), err
}

func (a action) rerun(ctx context.Context, earlier *runnerv1.Run) (*runnerv1.Run, error) {
	origin := a.tracker.Origin("")
	origin.SourceRef = earlier.Origin.GetSourceRef()
	started, err := a.tracker.Runner.RerunRun(ctx, &runnerv1.RerunRunRequest{Id: earlier.Id, Policy: a.tracker.Policy(), Origin: origin})
	return started.GetRun(), err
}

func (a action) delete(ctx context.Context, run *runnerv1.Run) (*runnerv1.Run, error) {
	_, err := a.tracker.Runner.DeleteRun(ctx, &runnerv1.DeleteRunRequest{Id: run.Id})
	return nil, err
}
