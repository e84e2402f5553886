package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/executor/programs"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// Role is what a call's options and its type allow an agent, for an Executor that has a loop and tools of its own.
type Role struct {
	Type     *configv1.AgentType
	Project  Project
	Limits   *agentv1.ToolLimits
	ReadOnly bool
	MaxTurns int

	options *scriptv1.Agent
}

// Role fails for a type that cannot run, and for a tool's name that is misspelt.
func (k *Kit) Role(options *scriptv1.Agent) (Role, error) {
	kind, err := k.runnableType(options.GetAgentType())
	if err != nil {
		return Role{}, err
	}
	// The names of another program's MCP tools are not known here.
	isMCP := func(name string) bool { return strings.HasPrefix(name, rules.MCPPrefix) }
	named := slices.DeleteFunc(slices.Clone(options.GetTools()), isMCP)
	if _, err := tools.Select(k.builtin, named, options.GetDisallowedTools()); err != nil {
		return Role{}, err
	}
	project := k.Project(kind)
	return Role{
		Type: kind, Project: project, Limits: project.limits, ReadOnly: k.isReadOnly(kind), MaxTurns: k.maxTurns(kind), options: options,
	}, nil
}

func (k *Kit) runnableType(name string) (*configv1.AgentType, error) {
	kind, err := k.Type(name)
	if err == nil && kind.Unsupported != "" {
		return nil, fmt.Errorf("the agent type %q cannot run here: %s", kind.Name, kind.Unsupported)
	}
	return kind, err
}

// maxTurns is the lower of the settings' limit and the type's.
func (k *Kit) maxTurns(kind *configv1.AgentType) int {
	settings, own := k.snapshot.GetLimits().GetAgentMaxTurns(), kind.MaxTurns
	return int(min(cmp.Or(settings, own), cmp.Or(own, settings)))
}

// Offers reports whether the agent has a tool, by its canonical name.
func (r Role) Offers(tool string) bool {
	admits := func(list []string) bool { return len(list) == 0 || lists(list, tool) }
	return !r.Type.NoTools && admits(r.Type.Tools) && admits(r.options.GetTools()) && !r.Disallows(tool)
}

// Disallows reports whether a tool is taken away by name.
func (r Role) Disallows(tool string) bool {
	whole := slices.DeleteFunc(slices.Clone(r.Type.DisallowedTools), hasPattern)
	return lists(whole, tool) || lists(r.options.GetDisallowedTools(), tool)
}

func lists(list []string, tool string) bool {
	return slices.ContainsFunc(list, func(rule string) bool { return rules.NamesTool(toolOf(rule), tool) })
}

// executorType gives the types that Qwen Code has built in for other programs, or nil.
func executorType(name string) *configv1.AgentType {
	name = strings.ToLower(name)
	executor, ok := map[string]string{"claude-code": programs.Claude, "codex": programs.Codex}[name]
	if !ok {
		return nil
	}
	return &configv1.AgentType{Name: name, Tier: configv1.Tier_TIER_BUILT_IN, Executor: &configv1.Executor{Name: executor}}
}
