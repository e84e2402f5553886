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
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/store"
)

// environment is what one snapshot of the settings gives a session.
type environment struct {
	snapshot *configv1.Snapshot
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
	s.mu.Lock()
	defer s.mu.Unlock()
	s.record.NameOnly, s.record.OpenedBy = s.manager.locked(s.record, snapshot), s.manager.instance
	if !snapshot.SessionWorkflow {
		s.record.Plan.Revision = nil
	}
	if n := len(s.environments); n > 0 && proto.Equal(s.environments[n-1].snapshot, snapshot) {
		return s.environments[n-1], nil
	}
	policy := rules.New(snapshot, s.record.Allow...)
	policy.SetMode(s.record.ApprovalMode)
	env := &environment{
		snapshot: snapshot, policy: policy, kit: agent.NewKit(snapshot, s.manager.pool, policy),
		agentSlots: semaphore.NewWeighted(int64(max(1, snapshot.Limits.GetConcurrency()))),
	}
	s.environments = append(s.environments, env)
	return env, nil
}

// allow adds rules for the rest of the session. Those that the settings now hold are left to the settings, which can withdraw them.
func (s *Session) allow(inSettings bool, added ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, rule := range added {
		for _, env := range s.environments {
			env.policy.Allow(rule)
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
		Reference: "Load the skill " + command.AuthoringSkill + " for the full reference before you write a script.",
	}
}
