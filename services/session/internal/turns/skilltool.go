package turns

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/session/internal/calls"
	"github.com/skein/skein/services/session/internal/command"
	"github.com/skein/skein/services/session/internal/settings"
)

const skillDescription = "Load a skill: instructions for one kind of task. " +
	"When a request matches one below, load it before you start, and follow what it says. Loading changes nothing.\n\n"

const skillParameters = `{"type": "object", "required": ["skill"], "properties": {
	"skill": {"type": "string", "description": "A name from the list."},
	"args": {"type": "string", "description": "Its arguments, as plain text or JSON."}}}`

type skillArgs struct {
	Skill string          `json:"skill"`
	Args  json.RawMessage `json:"args"`
}

// text takes JSON that a model did not put in a string as it stands.
func (a skillArgs) text() string {
	var text string
	if json.Unmarshal(a.Args, &text) != nil {
		return string(a.Args)
	}
	return text
}

func skillTool(commands *command.Table, environments *settings.Environments) tools.Tool {
	description := skillDescription + commands.Listing()
	return tools.Typed(rules.ToolSkill, description, skillParameters, func(env *tools.Env, args skillArgs) (*tools.Call, error) {
		c, known := command.Find(commands.ForModel, strings.TrimPrefix(strings.TrimSpace(args.Skill), "/"))
		if !known {
			names := strings.Join(command.Names(commands.ForModel), ", ")
			return nil, fmt.Errorf("there is no skill %q; the known ones are %s", args.Skill, names)
		}
		bundled := c.Skill.GetTier() == configv1.Tier_TIER_BUILT_IN
		call := calls.Named(rules.ToolSkill, c.Name, "Load the skill "+c.Name, bundled, func(ctx context.Context) (tools.Result, error) {
			if c.Skill == nil {
				return tools.Result{Text: c.Expand(args.text())}, nil
			}
			environments.AllowForSession(c.Skill.GetAllowedTools()...)
			text, _, err := tools.SkillText(ctx, env, c.Skill, strings.TrimSpace(args.text()), false)
			return tools.Result{Text: text}, err
		})
		call.Action.Detail = c.Description
		if allowed := c.Skill.GetAllowedTools(); len(allowed) > 0 {
			call.Action.Detail += "\n\nFor the rest of the session, it allows: " + strings.Join(allowed, ", ")
		}
		return call, nil
	})
}
