package conversation

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/session/internal/command"
)

const skillDescription = `Load a skill: instructions for one kind of task. When a request matches one below, load it before you start, and follow what it says. Loading runs nothing.

`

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

func (r *responder) skillTool() tools.Tool {
	return tools.Typed(rules.ToolSkill, skillDescription+r.commands.Listing(), skillParameters, func(_ *tools.Env, args skillArgs) (*tools.Call, error) {
		c, known := command.Find(r.commands.ForModel, strings.TrimPrefix(strings.TrimSpace(args.Skill), "/"))
		if !known {
			return nil, fmt.Errorf("there is no skill %q; the known ones are %s", args.Skill, strings.Join(command.Names(r.commands.ForModel), ", "))
		}
		bundled := c.Skill.GetTier() == configv1.Tier_TIER_BUILT_IN
		call := ownCall(rules.ToolSkill, c.Name, "Load the skill "+c.Name, bundled, func(context.Context) (tools.Result, error) {
			r.session.allow(false, c.Skill.GetAllowedTools()...)
			return tools.Result{Text: c.Expand(args.text())}, nil
		})
		call.Action.Detail = c.Description
		if allowed := c.Skill.GetAllowedTools(); len(allowed) > 0 {
			call.Action.Detail += "\n\nFor the rest of the session, it allows: " + strings.Join(allowed, ", ")
		}
		return call, nil
	})
}
