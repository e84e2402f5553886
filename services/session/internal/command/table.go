// Package command names what a slash command or the skill tool can invoke, and expands it to a prompt.
package command

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// The names of the built-in commands.
const (
	Workflows = "workflows"
	Compact   = "compact"
	Clear     = "clear"
	Cost      = "cost"
	Rename    = "rename"
	MCP       = "mcp"
)

// WorkflowsHint is what /workflows takes.
const WorkflowsHint = "[runId | p <runId>]"

// yielding are the built-in commands that give way to a skill or a workflow of the same name.
func yielding() []Command {
	return []Command{
		{Name: Compact, Description: "Replace the conversation so far with a summary, to free the model's context", hint: "[what to keep]"},
		{Name: Clear, Description: "Have the model forget the conversation so far"},
		{Name: Cost, Description: "Show the tokens and the cost of this session"},
		{Name: Rename, Description: "Rename this session", hint: "<name>"},
		{Name: MCP, Description: "List the MCP servers and their tools"},
	}
}

// AuthoringSkill is the bundled reference for writing scripts.
const AuthoringSkill = "workflow-authoring"

// Command is a skill, a workflow, or with neither, a built-in.
type Command struct {
	Name        string
	Description string
	Skill       *configv1.Skill
	Workflow    *configv1.Workflow
	// hint is a built-in's.
	hint string
}

// Table holds the commands in force for one turn.
type Table struct {
	// ForUser are the slash commands, by name.
	ForUser []Command
	// ForModel are the skills by name, then the workflows by name.
	ForModel []Command
	// off are the commands that there would be with workflows on.
	off []string
}

// NewTable settles collisions. Nothing replaces /workflows, and an extension's workflow replaces nothing.
func NewTable(snapshot *configv1.Snapshot, workflows []*configv1.Workflow, nameOnly bool) *Table {
	var t Table
	skills := snapshot.Skills
	slash := map[string]Command{}
	taken := map[string]bool{}
	if snapshot.WorkflowsEnabled {
		taken[Workflows] = true
		if !disabled(snapshot, Workflows) {
			slash[Workflows] = Command{
				Name: Workflows, Description: "List this project's runs, show one, or pause or resume it", hint: WorkflowsHint,
			}
		}
		hidden := slices.ContainsFunc(snapshot.DisabledSkills, func(name string) bool { return strings.EqualFold(name, AuthoringSkill) })
		if !nameOnly && !hidden && !slices.ContainsFunc(skills, func(s *configv1.Skill) bool { return s.Name == AuthoringSkill }) {
			skills = append([]*configv1.Skill{authoringSkill()}, skills...)
		}
	} else {
		t.off = []string{Workflows}
		for _, w := range workflows {
			t.off = append(t.off, w.Name)
		}
		workflows = nil
	}

	add := func(c Command, tier configv1.Tier, extension string, forUser bool) {
		own := c.Name
		if builtIn := snapshot.WorkflowsEnabled && own == Workflows; builtIn || taken[own] && extension != "" {
			c.Name = freeName(cmp.Or(extension, plaintext.EnumWord(tier))+"."+own, taken)
		}
		taken[c.Name] = true
		if disabled(snapshot, own, c.Name) {
			return
		}
		if forUser {
			slash[c.Name] = c
		}
		if c.ModelInvocable() {
			t.ForModel = append(t.ForModel, c)
		}
	}
	for _, skill := range skills {
		add(Command{Name: skill.Name, Description: skill.Description, Skill: skill}, skill.Tier, "", skill.UserInvocable)
	}
	for _, w := range workflows {
		add(Command{Name: w.Name, Description: describe(w), Workflow: w}, w.Tier, w.Extension, true)
	}
	for _, c := range yielding() {
		if _, replaced := slash[c.Name]; !replaced && !disabled(snapshot, c.Name) {
			slash[c.Name] = c
		}
	}

	byName := func(a, b Command) int { return strings.Compare(a.Name, b.Name) }
	t.ForUser = slices.SortedFunc(maps.Values(slash), byName)
	slices.SortFunc(t.ForModel, func(a, b Command) int { return cmp.Or(strings.Compare(a.Source(), b.Source()), byName(a, b)) })
	return &t
}

// NeedsWorkflows reports whether a name would be a command if workflows were on.
func (t *Table) NeedsWorkflows(name string) bool { return slices.Contains(t.off, name) }

func freeName(base string, taken map[string]bool) string {
	name := base
	for n := 1; taken[name]; n++ {
		name = base + strconv.Itoa(n)
	}
	return name
}

func disabled(snapshot *configv1.Snapshot, names ...string) bool {
	return slices.ContainsFunc(snapshot.DisabledCommands, func(entry string) bool {
		entry = strings.TrimPrefix(strings.TrimSpace(entry), "/")
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, entry) })
	})
}

func authoringSkill() *configv1.Skill {
	return &configv1.Skill{
		Name: AuthoringSkill, Description: "The reference for writing a workflow script: its functions, options and patterns",
		Body: script.Reference, Tier: configv1.Tier_TIER_BUILT_IN, ModelInvocable: true,
	}
}

func describe(w *configv1.Workflow) string {
	if w.Extension != "" {
		return w.Meta.GetDescription()
	}
	return fmt.Sprintf("Run the %q saved workflow (%s)", w.Name, plaintext.EnumWord(w.Tier))
}

// Where a command comes from.
const (
	SourceBuiltIn  = "builtin"
	SourceSkill    = "skill"
	SourceWorkflow = "workflow"
)

// Hint says what may follow the name.
func (c Command) Hint() string {
	return map[string]string{SourceBuiltIn: c.hint, SourceWorkflow: "[JSON or text]", SourceSkill: "[arguments]"}[c.Source()]
}

// Source is one of the constants above.
func (c Command) Source() string {
	switch {
	case c.Skill != nil:
		return SourceSkill
	case c.Workflow != nil:
		return SourceWorkflow
	}
	return SourceBuiltIn
}

// ModelInvocable holds for a workflow only if its extension says when to use it, and the user consented to these very bytes.
func (c Command) ModelInvocable() bool {
	if w := c.Workflow; w != nil {
		return w.Extension != "" && c.whenToUse() != "" && !w.ConsentOutdated
	}
	return c.Skill.GetModelInvocable()
}

func (c Command) whenToUse() string {
	return strings.TrimSpace(cmp.Or(c.Skill.GetWhenToUse(), c.Workflow.GetMeta().GetWhenToUse()))
}

// Find looks a name up in ForUser or ForModel.
func Find(commands []Command, name string) (Command, bool) {
	i := slices.IndexFunc(commands, func(c Command) bool { return c.Name == name })
	if i < 0 {
		return Command{}, false
	}
	return commands[i], true
}

// Names gives the commands' names, in order.
func Names(commands []Command) []string {
	names := make([]string, len(commands))
	for i, c := range commands {
		names[i] = c.Name
	}
	return names
}
