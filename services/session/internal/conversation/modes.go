package conversation

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	auditv1 "github.com/skein/skein/proto/skein/audit/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/store"
)

// SetApprovalMode is a change by hand. With planFirst it turns plan mode on, and keeps the mode for afterwards.
func (s *Session) SetApprovalMode(ctx context.Context, mode string, planFirst bool) (*sessionv1.SetApprovalModeResponse, error) {
	if strings.TrimSpace(mode) == "" {
		return nil, fault.Invalid("give a mode: plan, default, auto-edit or yolo")
	}
	mode, err := rules.ParseMode(mode)
	if err != nil {
		return nil, fault.Invalid("%v", err)
	}
	afterPlan := ""
	if planFirst && mode != rules.ModePlan {
		mode, afterPlan = rules.ModePlan, mode
	}
	defer s.limitRuns()
	s.mu.Lock()
	defer s.mu.Unlock()
	previous := s.record.ApprovalMode
	batch := store.Batch{Events: s.switchMode(mode, afterPlan)}
	if len(batch.Events) > 0 {
		batch.Audit = sign(ctx, s.record, &auditv1.Entry{Action: "session.mode", Subject: strings.TrimSuffix(previous+" to "+mode+", then "+afterPlan, ", then ")})
	}
	s.saveWith(batch)
	return &sessionv1.SetApprovalModeResponse{SessionId: s.id, Mode: mode, Previous: previous, PlanExecutionMode: optional(afterPlan)}, nil
}

// limitRuns holds the session's live runs to its mode. It must not be called under mu.
func (s *Session) limitRuns() {
	for _, id := range s.Record().Runs {
		s.limitRun(id)
	}
}

func (s *Session) limitRun(id string) {
	s.limiting.Lock()
	defer s.limiting.Unlock()
	ctx, cancel := context.WithTimeout(s.ctx, runnerTimeout)
	defer cancel()
	_, err := s.manager.Runner.LimitRun(ctx, &runnerv1.LimitRunRequest{Id: id, ApprovalMode: s.Record().ApprovalMode})
	if code := status.Code(err); err != nil && code != codes.FailedPrecondition && code != codes.NotFound && s.ctx.Err() == nil {
		s.log.Add(store.Batch{Events: []*sessionv1.Event{warning("The run " + id + " could not be told of the approval mode: " + status.Convert(err).Message())}})
	}
}

// switchMode needs mu, and gives the events for the caller to save. The caller then calls limitRuns.
func (s *Session) switchMode(mode, afterPlan string) []*sessionv1.Event {
	state := &s.record.State
	previous := state.ApprovalMode
	if mode == previous && afterPlan == state.AfterPlan {
		return nil
	}
	state.ApprovalMode, state.AfterPlan = mode, afterPlan
	events := []*sessionv1.Event{event("approval_mode_changed", &sessionv1.EventData{Previous: previous, Next: mode, PlanExecutionMode: afterPlan})}
	if mode == previous {
		return events
	}

	s.modeChanges++
	if mode == rules.ModePlan {
		state.BeforePlan, state.Plan.Revision = previous, nil
	} else if revision := state.Plan.Revision; revision != nil && !revision.Approved {
		state.Plan.Revision = nil
	}
	for _, env := range s.environments {
		env.policy.SetMode(mode)
	}
	return append(events, update(&sessionv1.Update{SessionUpdate: "current_mode_update", CurrentModeId: mode}))
}

// SetModel chooses the model for later turns, subagents and runs.
func (s *Session) SetModel(ctx context.Context, requested string) (*sessionv1.SetModelResponse, error) {
	record := s.Record()
	previous := record.Model
	record.Model = ""
	snapshot, err := s.manager.snapshot(ctx, record)
	if err != nil {
		return nil, err
	}
	chosen, _, err := model.Resolve(snapshot.Models, requested)
	if err != nil {
		return nil, fault.Invalid("%v", err)
	}
	previous = cmp.Or(previous, snapshot.Models.DefaultModel)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.record.Model = chosen.Id; requested == "" {
		s.record.Model = ""
	}
	s.save(event("model_changed", &sessionv1.EventData{Previous: previous, Next: chosen.Id}))
	return &sessionv1.SetModelResponse{SessionId: s.id, Model: chosen.Id, Previous: previous}, nil
}

func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
