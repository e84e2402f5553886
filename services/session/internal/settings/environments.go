package settings

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/session/internal/state"
)

// Environment is what one snapshot of the settings gives a session.
type Environment struct {
	Snapshot *configv1.Snapshot
	// Policy also judges the subagents, and follows the session's mode and grants.
	Policy *rules.Policy
	Kit    *agent.Kit
	// AgentSlots bounds the subagents that work at once.
	AgentSlots *semaphore.Weighted

	// settingsRules are the policy's allow rules that come from the settings. Environments.mu guards it.
	settingsRules []string
}

// Environments keeps a session's policies and connections in step with the settings.
type Environments struct {
	session *state.Session
	reader  *Reader
	pool    *model.Pool

	mu sync.Mutex
	// inUse holds the latest last. Subagents may still work in the earlier ones.
	inUse []*Environment
	// variables are what the hooks of the session's start have set, as NAME=value.
	variables []string
}

// NewEnvironments reads nothing until Refresh.
func NewEnvironments(session *state.Session, reader *Reader, pool *model.Pool) *Environments {
	return &Environments{session: session, reader: reader, pool: pool}
}

// Refresh reads the settings for a turn. While they are unchanged it keeps the last turn's connections.
func (e *Environments) Refresh(ctx context.Context) (*Environment, error) {
	snapshot, err := e.reader.Snapshot(ctx, e.session.Record())
	if err != nil {
		return nil, err
	}
	e.update(func(c *state.Change) {
		e.reader.DecideNameOnly(c.Record, snapshot)
		c.Activity.Ceilings = snapshot.Ceilings
		if rules.CheckCeiling(snapshot.Ceilings, c.ApprovalMode) != nil {
			ModeChange{c}.Switch(snapshot.Ceilings.ApprovalMode, "") // the ceiling was lowered after the mode was chosen
		}
		if !snapshot.SessionWorkflow {
			c.Plan.Revision = nil
		}
	})
	env, unused := e.environmentFor(snapshot)
	closeAll(unused)
	return env, nil
}

func (e *Environments) environmentFor(snapshot *configv1.Snapshot) (env *Environment, unused []*Environment) {
	e.mu.Lock()
	defer e.mu.Unlock()
	addVariables(snapshot, e.variables)
	if n := len(e.inUse); n > 0 && e.inUse[n-1].extendTo(snapshot) {
		return e.inUse[n-1], nil
	}
	if _, activity := e.session.Snapshot(); activity.Subagents == 0 {
		unused, e.inUse = e.inUse, nil
	}
	return e.add(snapshot), unused
}

// add makes the latest environment. It needs mu.
func (e *Environments) add(snapshot *configv1.Snapshot) *Environment {
	record := e.session.Record()
	policy := rules.New(snapshot, record.Allow...)
	policy.SetMode(record.ApprovalMode)
	env := &Environment{
		Snapshot: snapshot, Policy: policy, Kit: agent.NewKit(snapshot, e.pool, policy), settingsRules: snapshot.Permissions.Allow,
		AgentSlots: semaphore.NewWeighted(int64(max(1, snapshot.Limits.GetConcurrency()))),
	}
	e.inUse = append(e.inUse, env)
	return env
}

// SetVariables adds variables to the session's commands, and gives the environment that follows the current one.
// That one stays open, since hooks may still run in its background.
func (e *Environments) SetVariables(current *Environment, variables []string) *Environment {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.variables = variables
	snapshot := proto.CloneOf(current.Snapshot)
	addVariables(snapshot, variables)
	return e.add(snapshot)
}

// addVariables also lets them into the sandbox: they were set for commands, wherever those run.
func addVariables(snapshot *configv1.Snapshot, variables []string) {
	for _, entry := range variables {
		name, _, _ := strings.Cut(entry, "=")
		replaced := func(old string) bool { return strings.HasPrefix(old, name+"=") }
		snapshot.CommandEnv = append(slices.DeleteFunc(snapshot.CommandEnv, replaced), plaintext.Valid(entry))
		snapshot.Sandbox.Env = append(snapshot.Sandbox.Env, name)
	}
}

// extendTo takes on a snapshot that differs at most by new allow rules, as after "always allow". It reports false for any other.
func (env *Environment) extendTo(next *configv1.Snapshot) bool {
	rest, allowed := proto.CloneOf(next), next.Permissions.Allow
	rest.Permissions.Allow = env.Snapshot.Permissions.Allow
	withdrawn := slices.ContainsFunc(env.settingsRules, func(rule string) bool { return !slices.Contains(allowed, rule) })
	if withdrawn || !proto.Equal(rest, env.Snapshot) {
		return false
	}
	env.addSettingsRules(allowed)
	return true
}

func (env *Environment) addSettingsRules(allow []string) {
	for _, rule := range allow {
		if !slices.Contains(env.settingsRules, rule) {
			env.settingsRules = append(slices.Clip(env.settingsRules), rule)
			env.Policy.Allow(rule)
		}
	}
}

// AllowForSession adds allow rules, and stores them with the session.
func (e *Environments) AllowForSession(allow ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.session.Update(func(c *state.Change) {
		for _, rule := range allow {
			if !slices.Contains(c.Allow, rule) {
				c.Allow = append(slices.Clip(c.Allow), rule)
			}
		}
	})
	for _, env := range e.inUse {
		for _, rule := range allow {
			env.Policy.Allow(rule)
		}
	}
}

// AllowFromSettings puts rules in force that were just added to the settings.
// They are not stored with the session, so taking them out of the settings withdraws them.
func (e *Environments) AllowFromSettings(allow ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, env := range e.inUse {
		env.addSettingsRules(allow)
	}
}

// WantsUsageWarning reports whether the latest settings want the first workflow's card to warn of its cost.
func (e *Environments) WantsUsageWarning() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.inUse) > 0 && !e.inUse[len(e.inUse)-1].Snapshot.SkipUsageWarning
}

// update is Session.Update for an edit that may change the approval mode, which the policies then follow.
func (e *Environments) update(edit func(*state.Change)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.session.Update(func(c *state.Change) {
		edit(c)
		for _, env := range e.inUse {
			env.Policy.SetMode(c.ApprovalMode)
		}
	})
}

// Close ends the connections to MCP servers. No turn or subagent may be at work.
func (e *Environments) Close() {
	e.mu.Lock()
	unused := e.inUse
	e.inUse = nil
	e.mu.Unlock()
	closeAll(unused)
}

func closeAll(environments []*Environment) {
	for _, env := range environments {
		env.Kit.Close()
	}
}
