package conversation

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/session/internal/store"
)

// environment is what one snapshot of the settings gives a session.
type environment struct {
	snapshot *configv1.Snapshot
	// allowed are the policy's allow rules that come from the settings.
	allowed []string
	// policy also judges the subagents, and follows the session's mode and grants.
	policy     *rules.Policy
	kit        *agent.Kit
	agentSlots *semaphore.Weighted
}

// refresh reads the settings for a turn. While they are unchanged it keeps the last turn's connections.
func (s *Session) refresh(ctx context.Context) (*environment, error) {
	snapshot, err := s.manager.snapshot(ctx, s.Record())
	if err != nil {
		return nil, err
	}
	env, retired := s.adoptSettings(snapshot)
	for _, old := range retired {
		old.kit.Close()
	}
	return env, nil
}

func (s *Session) adoptSettings(snapshot *configv1.Snapshot) (env *environment, retired []*environment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.NameOnly, s.record.OpenedBy = s.manager.locked(s.record, snapshot), s.manager.instance
	if !snapshot.SessionWorkflow {
		s.record.Plan.Revision = nil
	}
	if n := len(s.environments); n > 0 && s.environments[n-1].absorb(snapshot) {
		return s.environments[n-1], nil
	}
	policy := rules.New(snapshot, s.record.Allow...)
	policy.SetMode(s.record.ApprovalMode)
	env = &environment{
		snapshot: snapshot, allowed: snapshot.Permissions.Allow, policy: policy, kit: agent.NewKit(snapshot, s.manager.pool, policy),
		agentSlots: semaphore.NewWeighted(int64(max(1, snapshot.Limits.GetConcurrency()))),
	}
	if len(s.agents) == 0 {
		retired, s.environments = s.environments, nil
	}
	s.environments = append(s.environments, env)
	return env, retired
}

// absorb takes on a snapshot that differs at most by new allow rules, as after "always allow". It needs the session's mutex.
func (e *environment) absorb(next *configv1.Snapshot) bool {
	rest, allowed := proto.CloneOf(next), next.Permissions.Allow
	rest.Permissions.Allow = e.snapshot.Permissions.Allow
	withdrawn := slices.ContainsFunc(e.allowed, func(rule string) bool { return !slices.Contains(allowed, rule) })
	if withdrawn || !proto.Equal(rest, e.snapshot) {
		return false
	}
	for _, rule := range allowed {
		e.allow(rule)
	}
	return true
}

func (e *environment) allow(rule string) {
	if !slices.Contains(e.allowed, rule) {
		e.allowed = append(slices.Clip(e.allowed), rule)
		e.policy.Allow(rule)
	}
}

// allow adds rules for the rest of the session. Those that the settings now hold are left to the settings, which can withdraw them.
func (s *Session) allow(inSettings bool, added ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, rule := range added {
		for _, env := range s.environments {
			if inSettings {
				env.allow(rule)
			} else {
				env.policy.Allow(rule)
			}
		}
		if !inSettings && !slices.Contains(s.record.Allow, rule) {
			s.record.Allow = append(slices.Clip(s.record.Allow), rule)
		}
	}
	s.save()
}

func (m *Manager) gate(record store.Record, snapshot *configv1.Snapshot) launch.Gate {
	return launch.Gate{
		Config: m.Config, Runner: m.Runner, Workspace: record.Workspace, NameOnly: m.locked(record, snapshot),
		Background: record.Mode == interactive, SizeGuideline: snapshot.GetSizeGuideline(),
	}
}
