package expiry

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/skein/skein/pkg/rpc"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// Sweeper removes what skein.retentionDays has expired.
type Sweeper struct {
	Config   configv1.ConfigServiceClient
	Runner   runnerv1.RunnerServiceClient
	Sessions sessionv1.SessionServiceClient
	Log      *zap.Logger
}

// Run sweeps now and every hour, until ctx ends.
func (s Sweeper) Run(ctx context.Context, workspaces []string) {
	for ticks := time.Tick(time.Hour); ; {
		for _, workspace := range workspaces {
			if err := s.sweep(ctx, workspace); err != nil && ctx.Err() == nil {
				s.Log.Info("could not look for expired runs and sessions", zap.String("workspace", workspace), zap.Error(err))
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (s Sweeper) sweep(ctx context.Context, workspace string) error {
	settings, err := s.Config.GetSnapshot(ctx, &configv1.GetSnapshotRequest{Workspace: workspace})
	days := settings.GetSnapshot().GetRetentionDays()
	if err != nil || days == 0 {
		return err
	}
	before := time.Now().Add(-time.Duration(days * 24 * float64(time.Hour)))
	runs, _, err := OldRuns(ctx, s.Runner, Filter{Workspace: workspace, Before: before})
	errs := []error{err}
	for _, id := range runs {
		deleted, err := s.Runner.DeleteRun(ctx, &runnerv1.DeleteRunRequest{Id: id})
		if folder := deleted.GetSetAside(); folder != "" {
			s.Log.Warn("an expired run's files stay set aside, until skein rm --set-aside deletes them", zap.String("folder", folder))
		}
		errs = append(errs, err)
	}
	sessions, err := s.oldSessions(ctx, workspace, before)
	errs = append(errs, err)
	for _, id := range sessions {
		_, err := s.Sessions.DeleteSession(ctx, &sessionv1.DeleteSessionRequest{SessionId: id})
		errs = append(errs, err)
	}
	s.Log.Info("expired", zap.String("workspace", workspace), zap.Int("runs", len(runs)), zap.Int("sessions", len(sessions)))
	return errors.Join(errs...)
}

func (s Sweeper) oldSessions(ctx context.Context, workspace string, before time.Time) (ids []string, _ error) {
	request := &sessionv1.ListSessionsRequest{Cwd: workspace, Everyone: true, Size: 500}
	for {
		page, err := s.Sessions.ListSessions(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, session := range page.GetSessions() {
			if session.GetUpdatedAt().AsTime().Before(before) && !s.isInUse(ctx, session.GetSessionId()) {
				ids = append(ids, session.GetSessionId())
			}
		}
		if request.Cursor = page.GetNextCursor(); request.GetCursor() == "" {
			return ids, nil
		}
	}
}

// isInUse is true in doubt. Deleting a session stops its runs, so a paused one keeps it too.
func (s Sweeper) isInUse(ctx context.Context, id string) bool {
	status, err := s.Sessions.GetStatus(ctx, &sessionv1.GetStatusRequest{SessionId: id})
	if err != nil || status.GetHasActivePrompt() || status.GetHasBackgroundWork() {
		return true
	}
	for run, err := range rpc.Runs(ctx, s.Runner, &runnerv1.ListRunsRequest{SessionId: id}) {
		if err != nil || run.IsLive() || run.IsSuspended() {
			return true
		}
	}
	return mayHoldWork(s.Sessions.GetChanges(ctx, changesv1.Addressed(&changesv1.GetChangesRequest{}, id)))
}
