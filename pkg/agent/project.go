package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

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

// Limit gives the tools a policy under the agent's limits, which searches and the sandbox then follow too.
func (p Project) Limit(env *tools.Env) *tools.Env {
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
		own := proto.CloneOf(p.snapshot)
		own.McpServers = kind.McpServers
		p.servers[kind] = mcptools.New(own)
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
	found, skipped := a.spec.Project.instructionsFor(a.spec.Env.Root, turn)
	for _, file := range skipped {
		a.warnings = append(a.warnings, fmt.Sprintf("ignored %s in %s: %s", file.What, file.Path, file.Reason))
	}
	var fresh []instructionfiles.File
	for _, f := range found {
		sameText := func(other instructionfiles.File) bool { return other.Text == f.Text }
		if !a.log.wasGiven(f) && !slices.ContainsFunc(fresh, sameText) {
			fresh = append(fresh, f)
		}
	}
	if len(fresh) > 0 {
		a.note(localInstructions + instructionfiles.Join(fresh))
	}
}

// ChangedInstructions names, relative to root, the instructions that an agent with this transcript would now be given
// and was not, or was given and would not be.
func (p Project) ChangedInstructions(root string, messages []*agentv1.Message) (changed []string) {
	var log transcript
	for _, m := range messages {
		if m.Role != agentv1.Role_ROLE_SUMMARY {
			log.add(m)
		}
	}
	var then, now []string
	// Nothing follows the last turn, so it brought none.
	for _, s := range log.steps[:max(len(log.steps)-1, 0)] {
		if isNote(s, localInstructions) {
			then = append(then, instructionfiles.Labels(s.message.Text)...)
		}
		found, _ := p.instructionsFor(root, s)
		for _, f := range found {
			if now = append(now, f.Label); !log.wasGiven(f) {
				changed = append(changed, f.Label)
			}
		}
	}
	return append(changed, slices.DeleteFunc(then, func(label string) bool { return slices.Contains(now, label) })...)
}

// instructionsFor finds the instructions about the files that a turn read or changed.
func (p Project) instructionsFor(root string, turn *step) (found []instructionfiles.File, skipped []instructionfiles.Skipped) {
	for i := range turn.calls {
		if path := turn.calls[i].file(); path != "" {
			files, unread := p.local.For(root, fspath.Abs(root, path))
			found, skipped = append(found, files...), append(skipped, unread...)
		}
	}
	return found, skipped
}

func (t *transcript) wasGiven(f instructionfiles.File) bool {
	return slices.ContainsFunc(t.steps, func(s *step) bool { return isNote(s, localInstructions) && f.IsIn(s.message.Text) })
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
