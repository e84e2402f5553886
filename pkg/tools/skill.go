package tools

import (
	"context"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/skilltext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

type skillArgs struct {
	Skill string `json:"skill"`
	Args  string `json:"args"`
}

func skillTool() Tool {
	return Typed(rules.ToolSkill,
		"Load a skill's instructions, then follow them. Use it when the task names a skill, or matches one that is listed.",
		`{"type": "object", "properties": {"skill": {"type": "string", "description": "Its name"}, "args": {"type": "string"}}, `+
			`"required": ["skill"]}`,
		func(env *Env, args skillArgs) (*Call, error) {
			var known []string
			for _, skill := range env.Skills {
				if !skill.GetModelInvocable() {
					continue
				}
				known = append(known, skill.GetName())
				if strings.EqualFold(skill.GetName(), strings.TrimLeft(strings.TrimSpace(args.Skill), "/")) {
					return &Call{
						Action: &agentv1.Action{
							Tool: rules.ToolSkill, Kind: agentv1.ActionKind_ACTION_KIND_INTERNAL,
							Summary: skill.GetName(), Name: skill.GetName(), Root: env.Root,
						},
						Concurrent: true,
						Run: func(ctx context.Context) (Result, error) {
							text, _, err := SkillText(ctx, env, skill, args.Args, false)
							return Success(text), err
						},
					}, nil
				}
			}
			asked, offered := plaintext.ClipBytes(args.Skill, 100), plaintext.ClipBytes(strings.Join(known, ", "), 2000)
			return nil, fmt.Errorf("no skill is named %q; the skills are: %s", asked, offered)
		})
}

// SkillText gives a skill's instructions with its arguments, and the output of its inline commands, in their places.
// A command runs only if the policy allows it unasked and, unless mayWrite is set, it changes nothing. For one that
// does not run or that fails, the text says so, and problems has the same for the user. The error is ctx's.
func SkillText(
	ctx context.Context, env *Env, skill *configv1.Skill, args string, mayWrite bool,
) (text string, problems []string, err error) {
	text = skilltext.Expand(skill, args, func(line string) string {
		output, problem := inlineCommand(ctx, env, skill, line, mayWrite)
		if problem == "" {
			return output
		}
		problem = fmt.Sprintf("The command `%s` of %s %s", Summary(line), skill.GetName(), problem)
		problems = append(problems, problem)
		return strings.TrimSpace("[" + problem + "]\n" + output)
	})
	return plaintext.Storable(text), problems, ctx.Err()
}

func inlineCommand(ctx context.Context, env *Env, skill *configv1.Skill, line string, mayWrite bool) (output, problem string) {
	// Outside the sandbox only the listed read-only programs pass, so a project that is not trusted starts none of its own.
	action, run := prepareExec(env, &scriptv1.Exec{Command: line}, skill.GetAwaitsTrust())
	switch d := env.Policy.Decide(action); {
	case d.Verdict != rules.Deny && d.Writes && skill.GetAwaitsTrust():
		return "", "did not run: its folder is not trusted (see `skein trust`)"
	case d.Verdict != rules.Allow:
		return "", "did not run: " + d.Reason
	case d.Writes && !mayWrite:
		return "", "did not run: it may change something, so it takes a call of the shell tool"
	}
	result, err := run(ctx)
	output = Success(strings.TrimRight(result.Stdout+result.Stderr, "\n")).Text
	switch {
	case err != nil:
		return "", "did not run: " + err.Error()
	case result.Refusal != nil:
		return output, "was held back: " + result.Refusal.GetReason()
	case result.ExitCode != 0:
		return output, fmt.Sprintf("exited with %d", result.ExitCode)
	}
	return output, ""
}
