package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skein/skein/pkg/executor/programs"
	"github.com/skein/skein/pkg/mcptools"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const defaultType = "general-purpose"

// Kit makes the subagents of one run or session. It is safe for concurrent use.
type Kit struct {
	snapshot *configv1.Snapshot
	pool     *model.Pool
	env      *tools.Env
	builtin  []tools.Tool
	mcp      *mcptools.Set
	projects *projects

	mu      sync.Mutex
	clients map[string]*model.Client
	systems map[systemKey]string
	warned  map[string]bool
}

type systemKey struct {
	kind       *configv1.AgentType
	withSkills bool
}

// NewKit connects to nothing until a subagent needs it.
func NewKit(snapshot *configv1.Snapshot, pool *model.Pool, policy *rules.Policy) *Kit {
	env := &tools.Env{
		Root: snapshot.GetWorkspace(), Policy: policy, CommandEnv: snapshot.GetCommandEnv(),
		Skills: snapshot.GetSkills(), Background: &tools.Background{}, Launcher: sandbox.New(snapshot),
	}
	policy.UseSandbox(env.Launcher)
	if slots := snapshot.GetLimits().GetCommandConcurrency(); slots > 0 {
		env.CommandSlots = semaphore.NewWeighted(int64(slots))
	}
	return &Kit{
		snapshot: snapshot, pool: pool, env: env, mcp: mcptools.New(snapshot), projects: newProjects(snapshot),
		builtin: tools.Builtin(slices.ContainsFunc(env.Skills, (*configv1.Skill).GetModelInvocable)),
		clients: map[string]*model.Client{}, systems: map[systemKey]string{}, warned: map[string]bool{},
	}
}

// Close ends the kit's MCP connections and background commands.
func (k *Kit) Close() {
	k.env.Background.Close()
	k.env.Launcher.Close()
	k.mcp.Close()
	k.projects.close()
}

// MCPServers connects to the MCP servers, and says what each offers.
func (k *Kit) MCPServers(ctx context.Context) []mcptools.Status { return k.mcp.Statuses(ctx) }

// Env roots tools in a folder. All of a kit's environments share one limit on commands.
func (k *Kit) Env(root string) *tools.Env { return k.env.In(root) }

// Type finds an agent type, ignoring case. "" is general-purpose.
func (k *Kit) Type(name string) (*configv1.AgentType, error) {
	name = cmp.Or(name, defaultType)
	for _, kind := range k.snapshot.GetAgentTypes() {
		if strings.EqualFold(kind.Name, name) {
			return kind, nil
		}
	}
	if strings.EqualFold(name, defaultType) {
		return plainAgent(), nil
	}
	if kind := executorType(name); kind != nil {
		return kind, nil
	}
	var known []string
	for _, kind := range k.snapshot.GetAgentTypes() {
		known = append(known, kind.Name)
	}
	return nil, fmt.Errorf("unknown agent type %q; the known ones are %s", name, cmp.Or(strings.Join(known, ", "), defaultType))
}

var plainAgent = sync.OnceValue(func() *configv1.AgentType {
	return &configv1.AgentType{Name: defaultType, Tier: configv1.Tier_TIER_BUILT_IN}
})

// Subagent describes the agent that the options ask for, rooted in the workspace and
// with the settings' limits. Its error says why there can be no such agent.
// A kit gives each warning once.
func (k *Kit) Subagent(ctx context.Context, options *scriptv1.Agent) (spec Spec, warnings []string, err error) {
	kind, err := k.runnableType(options.GetAgentType())
	if err != nil {
		return Spec{}, nil, err
	}
	if cmp.Or(options.GetExecutor(), kind.Executor.GetName(), programs.None) != programs.None {
		return Spec{}, nil, fmt.Errorf("the agent type %q has an executor, which only a workflow can use", kind.Name)
	}
	config, aliasWarning, err := model.ResolveSubagent(k.snapshot.GetModels(), cmp.Or(options.GetModel(), kind.Model))
	if err != nil {
		return Spec{}, nil, err
	}
	limits, effort := k.snapshot.GetLimits(), cmp.Or(options.GetEffort(), kind.Effort)
	spec = Spec{
		Identity: telemetry.Identity{Name: kind.Name},
		ModelID:  config.Id, Effort: effort, Project: k.Project(kind), Env: k.env, root: k.env.Root,
		MaxTurns:     k.maxTurns(kind),
		MaxTime:      time.Duration(limits.GetAgentMaxMinutes()) * time.Minute,
		Stall:        time.Duration(limits.GetStallSeconds()) * time.Second,
		guessedModel: !k.settingsName(config.Id),
		choice:       strings.TrimSpace(cmp.Or(options.GetModel(), kind.Model, "inherit") + " " + effort),
	}
	if schema := options.GetSchemaJson(); schema != "" {
		if spec.Schema, err = CompileSchema(schema); err != nil {
			return Spec{}, nil, err
		}
	}

	remote, warnings := k.MCPTools(ctx)
	remote, ownWarnings := k.withOwnServers(ctx, kind, remote)
	warnings = append(warnings, ownWarnings...)
	if err := ctx.Err(); err != nil {
		return Spec{}, warnings, err
	}
	search, searchWarning := k.searchFor(config, kind, options, remote)
	all := slices.Concat(k.builtin, search, remote)
	if spec.Tools, err = tools.Select(all, options.GetTools(), options.GetDisallowedTools()); err != nil {
		return Spec{}, warnings, err
	}
	spec.Tools = k.Enabled(toolsOf(kind, spec.Tools))
	if k.isReadOnly(kind) {
		spec.Env = k.Env(k.env.Root)
		spec.Env.ReadOnly = true
	}
	spec.Model, spec.System = k.Client(config), k.system(kind, spec.Tools)
	return spec, append(warnings, k.unsaid(aliasWarning, searchWarning)...), nil
}

// isReadOnly is true for a type that can read files and not edit them, such as Explore.
// One that lists its commands, as in Bash(git commit:*), has said for itself what it may do.
func (k *Kit) isReadOnly(kind *configv1.AgentType) bool {
	if len(kind.Tools)+len(kind.DisallowedTools) == 0 {
		return false
	}
	offered := tools.SelectKnown(k.builtin, kind.Tools, kind.DisallowedTools)
	has := func(names ...string) bool { return len(tools.SelectKnown(offered, names, nil)) > 0 }
	listsCommands := slices.ContainsFunc(kind.Tools, func(entry string) bool {
		name, _, hasPattern := strings.Cut(entry, "(")
		tool, _ := rules.CanonicalTool(strings.TrimSpace(name))
		return hasPattern && tool == rules.ToolShell
	})
	return has(rules.ToolRead) && !has(rules.ToolEdit, rules.ToolWrite) && !listsCommands
}

// MCPTools returns the tools of the MCP servers, with any new warnings. The list must not be changed.
func (k *Kit) MCPTools(ctx context.Context) (all []tools.Tool, warnings []string) {
	all, warnings = k.mcp.Tools(ctx)
	return all, k.unsaid(warnings...)
}

// Enabled leaves out the tools that a rule denies outright.
func (k *Kit) Enabled(list []tools.Tool) []tools.Tool {
	return slices.DeleteFunc(slices.Clone(list), func(tool tools.Tool) bool { return k.env.Policy.Disabled(tool.Definition().Name) })
}

// Client returns the kit's one client for a model.
func (k *Kit) Client(config *configv1.Model) *model.Client {
	k.mu.Lock()
	defer k.mu.Unlock()
	key := model.Key(config)
	if k.clients[key] == nil {
		k.clients[key] = k.pool.Client(config)
	}
	return k.clients[key]
}

func (k *Kit) settingsName(id string) bool {
	models := k.snapshot.GetModels()
	for _, target := range models.GetAliases() {
		if target == id {
			return true
		}
	}
	return slices.ContainsFunc(models.GetModels(), func(m *configv1.Model) bool { return m.Id == id })
}

func (k *Kit) system(kind *configv1.AgentType, offered []tools.Tool) string {
	key := systemKey{kind, slices.ContainsFunc(offered, func(tool tools.Tool) bool { return tool.Definition().Name == rules.ToolSkill })}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.systems[key] == "" {
		var skills []*configv1.Skill
		if key.withSkills {
			skills = k.env.Skills
		}
		k.systems[key] = instructions(k.snapshot, kind, skills)
	}
	return k.systems[key]
}

func (k *Kit) unsaid(warnings ...string) (fresh []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, warning := range warnings {
		if warning != "" && !k.warned[warning] {
			k.warned[warning] = true
			fresh = append(fresh, warning)
		}
	}
	return fresh
}
