package triggers

import (
	"context"
	"errors"

	"github.com/aymanbagabas/go-udiff"
	"google.golang.org/protobuf/types/known/timestamppb"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
	"github.com/skein/skein/services/triggers/internal/store"
)

const listedFirings = 5

// Reader shows triggers to clients.
type Reader struct {
	Store  *store.Store
	Config configv1.ConfigServiceClient
	Runner runnerv1.RunnerServiceClient
}

// Find gives the trigger that a request names.
func (r *Reader) Find(ctx context.Context, workspace, name string) (store.Trigger, error) {
	t, err := r.Store.ByName(ctx, workspace, foldName(name))
	if errors.Is(err, store.ErrNotFound) {
		return t, errorf(ErrNotFound, "%s has no trigger named %q", workspace, name)
	}
	return t, err
}

// List gives a workspace's triggers with their last firings.
func (r *Reader) List(ctx context.Context, workspace string) (shown []*triggersv1.Trigger, err error) {
	all, err := r.Store.List(ctx, workspace)
	if err != nil {
		return nil, err
	}
	for _, t := range all {
		one, _, err := r.show(ctx, t, listedFirings)
		if err != nil {
			return nil, err
		}
		shown = append(shown, one)
	}
	return shown, nil
}

// Get gives one with more of its firings, and with the edit to its script.
func (r *Reader) Get(ctx context.Context, id string) (*triggersv1.GetTriggerResponse, error) {
	t, err := r.Store.ByID(ctx, id)
	if err != nil {
		return nil, err
	}
	shown, now, err := r.show(ctx, t, store.KeptFirings)
	response := &triggersv1.GetTriggerResponse{Trigger: shown}
	if now.script != nil {
		response.ScriptDiff = udiff.Unified("confirmed", "now", t.GetSource(), now.script.GetSource())
	}
	return response, err
}

func (r *Reader) show(ctx context.Context, t store.Trigger, firings int) (*triggersv1.Trigger, standing, error) {
	now, err := standingOf(ctx, r.Config, t)
	if err != nil {
		return nil, now, err
	}
	shown := t.GetTrigger()
	if shown.Blocked = now.blocked; now.blocked != "" {
		shown.ConfirmDigest = now.script.GetWorkflow().GetDigest()
	}
	if !t.Next.IsZero() {
		shown.NextTime = timestamppb.New(t.Next)
	}
	if t.Spec().GetWebhook() != nil {
		shown.WebhookPath = triggersv1.WebhookPrefix + t.ID()
	}
	stored, err := r.Store.LastFirings(ctx, t.ID(), firings)
	if err != nil {
		return nil, now, err
	}
	shown.Firings, err = withRuns(ctx, r.Runner, stored)
	return shown, now, err
}

// withRuns gives each firing its run as that is now.
func withRuns(ctx context.Context, runner runnerv1.RunnerServiceClient, stored []*triggersv1.StoredFiring) ([]*triggersv1.Firing, error) {
	var firings []*triggersv1.Firing
	request, byRun := &runnerv1.ListRunsRequest{PageSize: int32(len(stored))}, map[string]*triggersv1.Firing{}
	for _, f := range stored {
		firings = append(firings, f.GetFiring())
		if id := f.GetFiring().GetRunId(); id != "" {
			request.Ids, byRun[id] = append(request.Ids, id), f.GetFiring()
		}
	}
	if len(byRun) == 0 {
		return firings, nil
	}
	found, err := runner.ListRuns(ctx, request)
	for _, run := range found.GetRuns() {
		if firing := byRun[run.GetId()]; firing != nil {
			firing.Run = run
		}
	}
	return firings, err
}
