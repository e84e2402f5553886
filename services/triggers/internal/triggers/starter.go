package triggers

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"go.uber.org/zap"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/notices"
	"github.com/skein/skein/services/triggers/internal/store"
)

const (
	// A start that gets no answer in this time is tried again. One with a ref has to fetch it first.
	startTimeout = time.Minute
	fetchTimeout = 20 * time.Minute
	// refusalPatience is how long a refusal that may pass, as that of a failed fetch, is tried again.
	refusalPatience = 10 * time.Minute
	// runsCheckedForLife are the last runs among which a live one makes a schedule skip.
	runsCheckedForLife = 10
)

// errBlocked is a firing that waits for an admin.
var errBlocked = errors.New("the trigger is blocked")

// Starter takes a firing from waiting to its end. Each step is stored only if no other replica has made it first.
type Starter struct {
	Store  *store.Store
	Config configv1.ConfigServiceClient
	Runner runnerv1.RunnerServiceClient
	Outbox *notices.Outbox
	Log    *zap.Logger
}

// RunNow fires a trigger for its caller, who is told at once if that fails.
func (s *Starter) RunNow(ctx context.Context, t store.Trigger, args *string) (*triggersv1.Firing, error) {
	f := &triggersv1.StoredFiring{ArgsJson: args, Firing: &triggersv1.Firing{
		Id: "manual-" + strings.ToLower(rand.Text()), Time: timestamppb.Now(), Cause: triggersv1.Cause_CAUSE_MANUAL,
	}}
	if err := checkArgs(f.GetArgsJson()); err != nil {
		return nil, err
	}
	now, err := standingOf(ctx, s.Config, t)
	if err != nil {
		return nil, err
	}
	if now.blocked != "" {
		return nil, errorf(ErrRefused, "the trigger %s cannot run: %s", t.Spec().GetName(), now.blocked)
	}
	prepare(t, f, now.script)
	f.Request.Origin.Actor += " by " + rpc.CallerOf(ctx).Name()
	run, err := s.startRun(ctx, f)
	if err != nil {
		return nil, err
	}
	// It is stored only now, so that no dispatcher starts it later, behind the back of a caller who saw an error.
	f = ended(f, started, "")
	f.Firing.RunId = run.GetId()
	err = s.Store.Change(ctx, t.ID(), func(c *store.Change) error { return c.AddFiring(f) })
	f.Firing.Run = run
	return f.GetFiring(), err
}

// step moves an open firing on by one state. failingFor is how long the trigger's earlier tries have been failing.
func (s *Starter) step(ctx context.Context, t store.Trigger, f *triggersv1.StoredFiring, failingFor time.Duration) error {
	if f.GetFiring().GetState() == starting {
		return s.start(ctx, t, f, failingFor)
	}
	reason, err := s.reasonToSkip(ctx, t, f.GetFiring())
	if err != nil {
		return err
	}
	if reason != "" {
		return s.advance(ctx, t, ended(f, skipped, reason), waiting)
	}
	now, err := standingOf(ctx, s.Config, t)
	if err != nil {
		return err
	}
	if now.blocked != "" {
		return errors.Join(errBlocked, s.block(ctx, t, f, now.blocked))
	}
	prepare(t, f, now.script)
	return s.advance(ctx, t, f, waiting)
}

func (s *Starter) reasonToSkip(ctx context.Context, t store.Trigger, firing *triggersv1.Firing) (string, error) {
	if t.GetTrigger().GetPaused() {
		return "the trigger was paused", nil
	}
	if firing.GetCause() != triggersv1.Cause_CAUSE_SCHEDULE {
		return "", nil
	}
	stored, err := s.Store.LastStarted(ctx, t.ID(), runsCheckedForLife)
	if err != nil {
		return "", err
	}
	earlier, err := withRuns(ctx, s.Runner, stored)
	for _, one := range earlier {
		if one.GetRun().IsLive() {
			return "its last run, " + one.GetRunId() + ", is still live", nil
		}
	}
	return "", err
}

func (s *Starter) block(ctx context.Context, t store.Trigger, f *triggersv1.StoredFiring, reason string) error {
	if f.GetFiring().GetReason() == reason {
		return nil
	}
	if err := s.Outbox.Add(ctx, notices.Blocked(t.GetTrigger(), f.GetFiring().GetId())); err != nil {
		return err
	}
	f.Firing.Reason = reason
	return s.advance(ctx, t, f, waiting)
}

// prepare fixes the call that starts the run, so that every try of every replica makes the same one.
func prepare(t store.Trigger, f *triggersv1.StoredFiring, script *configv1.LoadWorkflowResponse) {
	spec := t.Spec()
	f.Request = &runnerv1.StartRunRequest{
		Workspace: t.GetTrigger().GetWorkspace(), Script: scriptOf(script), ArgsJson: spec.GetArgsJson(), LiteralArgs: true,
		Policy: spec.GetPolicy(), GitRef: spec.GetGitRef(), IdempotencyKey: t.ID() + "/" + f.GetFiring().GetId(),
		Origin: &runnerv1.Origin{Trigger: spec.GetName(), Actor: "trigger:" + spec.GetName()},
	}
	if f.ArgsJson != nil {
		f.Request.ArgsJson, f.ArgsJson = f.GetArgsJson(), nil
	}
	f.Owner, f.Firing.State, f.Firing.Reason = t.GetTrigger().GetOwner(), starting, ""
}

func (s *Starter) startRun(ctx context.Context, f *triggersv1.StoredFiring) (*runnerv1.Run, error) {
	timeout := startTimeout
	if f.GetRequest().GetGitRef() != "" {
		timeout = fetchTimeout
	}
	ctx, cancel := context.WithTimeout(rpc.WithCaller(ctx, rpc.Caller{Person: f.GetOwner()}), timeout)
	defer cancel()
	response, err := s.Runner.StartRun(ctx, f.GetRequest())
	return response.GetRun(), err
}

func (s *Starter) start(ctx context.Context, t store.Trigger, f *triggersv1.StoredFiring, failingFor time.Duration) error {
	run, err := s.startRun(ctx, f)
	reason := status.Convert(err).Message()
	switch {
	case err == nil:
		f = ended(f, started, "")
		f.Firing.RunId = run.GetId()
		// Another replica's try may have been refused, as for a fetch that failed. The run is what counts.
		return errors.Join(s.advance(ctx, t, f, starting), s.advance(ctx, t, f, failed))
	case isFinal(err, failingFor):
		if err := s.Outbox.Add(ctx, notices.NotStarted(t.GetTrigger(), f.GetFiring().GetId())); err != nil {
			return err
		}
		return s.advance(ctx, t, ended(f, failed, reason), starting)
	case reason != f.GetFiring().GetReason():
		f.Firing.Reason = reason
		return errors.Join(err, s.advance(ctx, t, f, starting))
	}
	return err
}

// isFinal reports whether a firing should fail for err. A webhook's delivery would be lost with it, since a repeat is ignored.
func isFinal(err error, failingFor time.Duration) bool {
	_, mayPass := rpc.Detail[*errdetails.RetryInfo](err)
	return isRefusal(err) && (!mayPass || failingFor > refusalPatience)
}

// ended drops the script and the args, which the run has now.
func ended(f *triggersv1.StoredFiring, state triggersv1.FiringState, reason string) *triggersv1.StoredFiring {
	f.Firing.State, f.Firing.Reason = state, reason
	return &triggersv1.StoredFiring{Firing: f.GetFiring()}
}

func (s *Starter) advance(ctx context.Context, t store.Trigger, f *triggersv1.StoredFiring, from triggersv1.FiringState) error {
	stored, err := s.Store.Advance(ctx, t.ID(), f, from)
	switch firing := f.GetFiring(); {
	case !stored:
	case firing.GetState() == started:
		logFor(s.Log, t).Info("trigger fired", zap.String("run", firing.GetRunId()))
	case firing.GetState() == skipped:
		logFor(s.Log, t).Info("trigger skipped", zap.String("reason", firing.GetReason()))
	case firing.GetReason() != "":
		logFor(s.Log, t).Warn("a trigger has not started its run", zap.String("reason", firing.GetReason()))
	}
	return err
}
