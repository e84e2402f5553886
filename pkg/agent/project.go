package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/hooks"
	instructionfiles "github.com/skein/skein/pkg/instructions"
	"github.com/skein/skein/pkg/mcptools"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Project is what the user's and the project's files add to one agent. The zero value adds nothing.
type Project struct {
	hooks    *hooks.Set
	limits   *agentv1.ToolLimits
	local    *instructionfiles.Local
	subagent bool
	runID    string
}

// limit gives the tools a policy under the agent's limits, which searches and the sandbox then follow too.
func (p Project) limit(env *tools.Env) *tools.Env {
	if p.limits == nil {
		return env
	}
	limited := *env
	limited.Policy = env.Policy.Within(p.limits)
	return &limited
}

// projects holds what the Projects of one kit share.
type projects struct {
	snapshot *configv1.Snapshot
	hooks    *hooks.Runner
	local    *instructionfiles.Local
	runID    string

	mu sync.Mutex
	// servers are the MCP servers that agent files define, by type.
	servers map[*configv1.AgentType]*mcptools.Set
}

func newProjects(snapshot *configv1.Snapshot) *projects {
	return &projects{
		snapshot: snapshot, hooks: hooks.NewRunner(snapshot), local: instructionfiles.NewLocal(snapshot),
		servers: map[*configv1.AgentType]*mcptools.Set{},
	}
}

func (p *projects) close() {
	p.hooks.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, set := range p.servers {
		set.Close()
	}
}

// SetRunID names the run to hooks. Call it before the first agent is made.
func (k *Kit) SetRunID(id string) { k.projects.runID = id }

// Project gives what the files add to an agent of a type or, with nil, to a session's own conversation.
func (k *Kit) Project(kind *configv1.AgentType) Project {
	p := k.projects
	return Project{hooks: p.hooks.For(kind), limits: limitsOf(kind), local: p.local, subagent: kind != nil, runID: p.runID}
}

// Isolates reports whether the file of an agent type asks for a worktree.
func (k *Kit) Isolates(agentType string) bool {
	kind, _ := k.Type(agentType)
	return kind.GetIsolated()
}

func hasPattern(rule string) bool { return strings.Contains(rule, "(") }

// limitsOf gives nil for a type whose lists name only whole tools, and that has no mode of its own.
func limitsOf(kind *configv1.AgentType) *agentv1.ToolLimits {
	if !slices.ContainsFunc(kind.GetTools(), hasPattern) && !slices.ContainsFunc(kind.GetDisallowedTools(), hasPattern) &&
		kind.GetApprovalMode() == "" {
		return nil
	}
	limits := &agentv1.ToolLimits{ApprovalMode: kind.ApprovalMode}
	for _, rule := range kind.Tools {
		// Bash beside Bash(git diff:*) gives the whole tool.
		sameWholeTool := func(other string) bool { return !hasPattern(other) && toolOf(other) == toolOf(rule) }
		if hasPattern(rule) && !slices.ContainsFunc(kind.Tools, sameWholeTool) {
			limits.Only = append(limits.Only, rule)
		}
	}
	limits.Deny = slices.DeleteFunc(slices.Clone(kind.DisallowedTools), func(rule string) bool { return !hasPattern(rule) })
	return limits
}

func toolOf(rule string) string {
	name, _, _ := strings.Cut(rule, "(")
	tool, _ := rules.CanonicalTool(strings.TrimSpace(name))
	return tool
}

// toolsOf narrows tools to those of an agent type. A disallowed pattern leaves the tool, and denies the calls that match.
func toolsOf(kind *configv1.AgentType, all []tools.Tool) []tools.Tool {
	if kind.NoTools {
		return nil
	}
	return tools.SelectKnown(all, kind.Tools, slices.DeleteFunc(slices.Clone(kind.DisallowedTools), hasPattern))
}

// withOwnServers adds the tools of the servers that an agent type's file defines. They replace any of the same name.
func (k *Kit) withOwnServers(ctx context.Context, kind *configv1.AgentType, shared []tools.Tool) (all []tools.Tool, warnings []string) {
	if len(kind.McpServers) == 0 {
		return shared, nil
	}
	p := k.projects
	p.mu.Lock()
	if p.servers[kind] == nil {
		p.servers[kind] = mcptools.New(&configv1.Snapshot{
			Workspace: p.snapshot.Workspace, CommandEnv: p.snapshot.CommandEnv, McpServers: kind.McpServers,
		})
	}
	set := p.servers[kind]
	p.mu.Unlock()
	own, warnings := set.Tools(ctx)
	all = slices.DeleteFunc(slices.Clone(shared), func(tool tools.Tool) bool {
		return slices.ContainsFunc(own, func(other tools.Tool) bool { return other.Definition().Name == tool.Definition().Name })
	})
	return append(all, own...), k.unsaid(warnings...)
}

const localInstructions = "These instructions of the project apply to files that you have just used. Follow them.\n\n"

// noteLocalInstructions gives the model, once, the instructions about the files that a turn read or changed.
// They come after the turn and not in the system message, which so stays the same for all agents.
func (a *agent) noteLocalInstructions(turn *step) {
	if a.spec.Project.local == nil {
		return
	}
	var fresh []instructionfiles.File
	for i := range turn.calls {
		path := turn.calls[i].file()
		if path == "" {
			continue
		}
		found, skipped := a.spec.Project.local.For(a.spec.Env.Root, fspath.Abs(a.spec.Env.Root, path))
		for _, file := range skipped {
			a.warnings = append(a.warnings, fmt.Sprintf("ignored everything in %s: %s", file.Path, file.Reason))
		}
		for _, f := range found {
			given := func(s *step) bool {
				return isNote(s, localInstructions) && strings.Contains(s.message.Text+"\n\n", ":\n\n"+f.Text+"\n\n")
			}
			sameText := func(other instructionfiles.File) bool { return other.Text == f.Text }
			if !slices.ContainsFunc(a.log.steps, given) && !slices.ContainsFunc(fresh, sameText) {
				fresh = append(fresh, f)
			}
		}
	}
	if len(fresh) > 0 {
		a.note(localInstructions + instructionfiles.Join(fresh))
	}
}

// file gives the path that a file tool has worked on, or "".
func (c *callState) file() string {
	isFileTool := c.Name == rules.ToolRead || c.Name == rules.ToolEdit || c.Name == rules.ToolWrite
	if !isFileTool || c.result == nil || c.result.IsError {
		return ""
	}
	var args struct {
		FilePath string `json:"file_path"`
	}
	_ = json.Unmarshal([]byte(c.ArgumentsJson), &args) // the tool has accepted them
	return args.FilePath
}
