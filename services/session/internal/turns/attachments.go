package turns

import (
	"fmt"
	"slices"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/skilltext"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// maxAttachments bounds what one command adds to the model's context. The read tool bounds each.
const maxAttachments = 20

// attachments reads the files and folders that a command names as @path, and gives a note for each.
// One is attached only if the model could read it unasked; the user is told of the others.
func (r *response) attachments(skill *configv1.Skill, args string) (notes []string, err error) {
	env := r.toolEnv()
	read := tools.SelectKnown(tools.Builtin(false), []string{rules.ToolRead}, nil)[0]
	var attached []string
	for _, path := range skilltext.Mentions(skill, args, func(path string) bool { return exists(env, read, path) }) {
		leaveOut := func(reason string) {
			r.recorder.Warn(fmt.Sprintf("@%s in /%s is not attached: %s", tools.Summary(path), skill.GetName(), reason))
		}
		call, err := prepareRead(env, read, path)
		if err != nil || slices.Contains(attached, call.Action.GetSummary()) {
			continue
		}
		if d := env.Policy.Decide(call.Action); d.Verdict != rules.Allow {
			leaveOut(d.Reason)
			continue
		}
		if len(attached) == maxAttachments {
			leaveOut(fmt.Sprintf("a command attaches at most %d files", maxAttachments))
			continue
		}
		switch result, err := call.Run(r.ctx); {
		case err != nil:
			return nil, err
		case result.IsError:
			leaveOut(result.Text)
		default:
			attached = append(attached, call.Action.GetSummary())
			note := fmt.Sprintf("The user attached @%s. This is what %s gives for it:\n%s", path, rules.ToolRead, result.Text)
			notes = append(notes, note)
		}
	}
	return notes, nil
}

func prepareRead(env *tools.Env, read tools.Tool, path string) (*tools.Call, error) {
	return read.Prepare(env, plaintext.JSON(map[string]string{"file_path": path}))
}

func exists(env *tools.Env, read tools.Tool, path string) bool {
	call, err := prepareRead(env, read, path)
	return err == nil && fspath.Exists(call.Action.GetPaths()[0])
}
