package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

type skillArgs struct {
	Skill string `json:"skill"`
	Args  string `json:"args"`
}

func skillTool() Tool {
	return Typed(rules.ToolSkill,
		"Load a skill's instructions, then follow them. Use it when the task names a skill, or matches one that is listed.",
		`{"type": "object", "properties": {"skill": {"type": "string", "description": "Its name"}, "args": {"type": "string"}}, "required": ["skill"]}`,
		func(env *Env, args skillArgs) (*Call, error) {
			var known []string
			for _, skill := range env.Skills {
				if !skill.GetModelInvocable() {
					continue
				}
				if known = append(known, skill.GetName()); strings.EqualFold(skill.GetName(), strings.TrimLeft(strings.TrimSpace(args.Skill), "/")) {
					return &Call{
						Action:     &agentv1.Action{Tool: rules.ToolSkill, Kind: agentv1.ActionKind_ACTION_KIND_INTERNAL, Summary: skill.GetName(), Name: skill.GetName(), Root: env.Root},
						Concurrent: true,
						Run:        func(context.Context) (Result, error) { return Success(SkillText(skill, args.Args)), nil },
					}, nil
				}
			}
			return nil, fmt.Errorf("no skill is named %q; the skills are: %s", plaintext.ClipBytes(args.Skill, 100), plaintext.ClipBytes(strings.Join(known, ", "), 2000))
		})
}

// SkillText gives a skill's folder and instructions, with args in place of $ARGUMENTS or after them.
func SkillText(skill *configv1.Skill, args string) string {
	text := strings.NewReplacer("$ARGUMENTS", args, "${CLAUDE_SKILL_DIR}", skill.GetDirectory()).Replace(skill.GetBody())
	if args != "" && !strings.Contains(skill.GetBody(), "$ARGUMENTS") {
		text += "\n\nArguments: " + args
	}
	if skill.GetDirectory() != "" {
		text = "The skill's files are in " + skill.GetDirectory() + "\n\n" + text
	}
	return text
}
