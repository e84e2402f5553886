package engine

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	"github.com/skein/skein/services/workflow-runner/internal/cmdline"
	"github.com/skein/skein/services/workflow-runner/internal/filewatch"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// A recheck runs a record's reads again, and compares what they give with what it saw. It asks no
// model and stores nothing. A reader that saw something else then runs on its own stored replies,
// which stand in for the model's up to the first request that differs.

// recheck is the check of one record.
type recheck struct {
	*core
	check *resume.Check
	env   *tools.Env
	// moved turns the paths of a worktree that is gone into those of the checkout that it was a copy of.
	moved *strings.Replacer
}

// needsRecheck spares a call that worked in a worktree whose changes have since been applied or discarded.
// What it saw there is history.
func (c *core) needsRecheck(checked *call) bool {
	return checked.plan.Check != nil && (!checked.claim.InWorktree || !c.worktrees.Settled(checked.plan.Record.GetRoot()))
}

func (c *core) newRecheck(checked *call) *recheck {
	r := &recheck{core: c, check: checked.plan.Check, env: c.kit.Env(c.workspace()), moved: strings.NewReplacer()}
	switch root := checked.plan.Record.GetRoot(); {
	case root == "":
	case checked.claim.InWorktree && fspath.Exists(root):
		r.env = c.kit.Env(root)
	default:
		r.moved = strings.NewReplacer(root, c.workspace())
	}
	c.project.watcher.Read(nil) // a change from now on may outdate what the check finds
	r.env.Background = nil      // a check leaves nothing running
	return r
}

// recheckAgent makes the plan stale if the agent would now see something else.
func (c *core) recheckAgent(ctx context.Context, checked *call) error {
	if !c.needsRecheck(checked) {
		return nil
	}
	transcript, err := c.transcript(ctx, checked.plan.Record)
	if err != nil {
		return err
	}
	r := c.newRecheck(checked)
	kind, _ := c.kit.Type(checked.script.GetAgent().GetAgentType()) // it has a key, so the type is known
	project := c.kit.Project(kind)
	r.env = project.Limit(r.env)
	for _, name := range project.ChangedInstructions(r.env.Root, transcript) {
		if len(r.check.Files) == 0 || r.touches(fspath.Abs(r.env.Root, name)) {
			checked.plan = checked.plan.Stale(name + " changed")
			return nil
		}
	}
	uses := toolUses(transcript)
	if len(uses) == 0 && r.check.Stale && checked.plan.Step == resume.Reuse {
		// Its only call gave its answer, which so has nothing to be rechecked by.
		checked.plan.Check = nil
		checked.plan = checked.plan.Stale("")
	}
	for _, use := range uses {
		if differs, err := r.toolDiffers(ctx, use); err != nil {
			return err
		} else if differs != "" {
			checked.plan = checked.plan.Stale(differs)
			checked.remoteResultsStand = !r.check.AfterWrite || !slices.ContainsFunc(uses, toolUse.beyondFiles)
			break
		}
	}
	return nil
}

// toolUse is a tool call that was made, with what came of it.
type toolUse struct {
	*agentv1.ToolCall
	wrote bool
	// result is nil if the call was cut off.
	result *agentv1.Message
}

// toolUses leaves out the calls that were refused or never started.
func toolUses(transcript []*agentv1.Message) (uses []toolUse) {
	var turn []*agentv1.ToolCall
	started := map[string]int{}
	for _, m := range transcript {
		switch id := m.GetToolCallId(); m.GetRole() {
		case agentv1.Role_ROLE_ASSISTANT:
			turn = m.GetToolCalls()
			clear(started)
		case agentv1.Role_ROLE_TOOL_START:
			// The message holds the call itself if a hook changed it.
			calls := slices.Concat(m.GetToolCalls(), turn)
			if i := slices.IndexFunc(calls, func(call *agentv1.ToolCall) bool { return call.GetId() == id }); i >= 0 {
				started[id], uses = len(uses), append(uses, toolUse{ToolCall: calls[i], wrote: m.GetWrites()})
			}
		case agentv1.Role_ROLE_TOOL:
			if i, ok := started[id]; ok {
				uses[i].result = m
			}
		}
	}
	return uses
}

func (u toolUse) beyondFiles() bool {
	return u.GetName() == rules.ToolFetch || u.GetName() == rules.ToolSearch || strings.HasPrefix(u.GetName(), rules.MCPPrefix)
}

// toolDiffers says how a tool call would now come out differently; "" if it would not.
func (r *recheck) toolDiffers(ctx context.Context, use toolUse) (string, error) {
	builtin := tools.Builtin(true)
	at := slices.IndexFunc(builtin, func(tool tools.Tool) bool { return tool.Definition().Name == use.GetName() })
	switch {
	case use.wrote:
		return r.writeDiffers(use), nil
	case use.beyondFiles() && r.check.AfterWrite:
		return "a writer has run since it used " + use.GetName(), nil
	case use.beyondFiles(), use.result == nil, at < 0:
		return "", nil
	}
	prepared, err := builtin[at].Prepare(r.env, r.moved.Replace(use.GetArgumentsJson()))
	if err != nil {
		return use.GetName() + " now fails", nil
	}
	action := prepared.Action
	if !r.isDue(action) {
		return "", nil
	}
	if !r.canRepeat(action) {
		return describeRead(action) + " cannot be checked", nil
	}
	now, err := prepared.Run(ctx)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return "", err
	}
	then := r.moved.Replace(use.result.GetText())
	same := agent.SameResult(then, now.Text) && now.IsError == use.result.GetIsError()
	if same || r.isHistory(action, then, now.Text) {
		return "", nil
	}
	return describeRead(action) + " changed", nil
}

// writeDiffers judges a write, which is never run again, by what it names. A program such as a test may have read any file.
func (r *recheck) writeDiffers(use toolUse) string {
	// What an edit writes may mention any file. Only the one that it edits counts.
	named := gjson.GetMany(use.GetArgumentsJson(), "file_path", "command", "directory")
	if changed := r.check.Files.NamedIn(named[0].String() + " " + named[1].String()); changed != "" {
		return changed + " changed"
	}
	if use.GetName() != rules.ToolShell || len(r.check.Files) == 0 {
		return ""
	}
	command := named[1].String()
	if named[2].String() != "" {
		command = "cd elsewhere; " + command // so its paths do not start from the project
	}
	if r.check.Commands || r.check.Files.Affect(command) {
		return r.check.Files.String()
	}
	return ""
}

// isDue reports whether to repeat a read. A command's word may only look like a path: `rg test` searches more than the folder test.
func (r *recheck) isDue(action *agentv1.Action) bool {
	return r.mayHaveRead(action) || action.GetKind() == agentv1.ActionKind_ACTION_KIND_COMMAND && r.canRepeat(action)
}

// mayHaveRead reports whether a change that counts lies within an action's reach, to judge by the paths that it names.
func (r *recheck) mayHaveRead(action *agentv1.Action) bool {
	if len(r.check.Files) == 0 || r.runsConfinedProgram(action) || r.viewChanged(action) {
		return true
	}
	paths := filewatch.PathsOf(action)
	if action.GetKind() == agentv1.ActionKind_ACTION_KIND_COMMAND {
		// A command that names files is taken to read those. Any other may read anything.
		paths = slices.DeleteFunc(paths, func(path string) bool { return !fspath.Exists(path) })
		command := action.GetCommand()
		if len(paths) == 0 || strings.ContainsAny(command, "*?[{$`;&|\n") || r.check.Files.NamedIn(command) != "" {
			return true
		}
	}
	return slices.ContainsFunc(paths, r.touches)
}

// touches reports whether one of the changes that count lies at, in or around an absolute path.
func (r *recheck) touches(path string) bool {
	return r.check.Files.Touch(filewatch.Name(r.env.Root, path))
}

// isHistory reports a difference that is the run's own doing. A search, or a command that names none of the changed
// files, differs because of them only if it shows one, then or now.
func (r *recheck) isHistory(action *agentv1.Action, then, now string) bool {
	if len(r.check.Files) == 0 || r.viewChanged(action) {
		return false
	}
	searches := action.GetTool() == rules.ToolGrep || action.GetTool() == rules.ToolGlob
	return (searches || !r.mayHaveRead(action)) && r.check.Files.NamedIn(then+"\n"+now) == ""
}

// viewChanged reports a change that can alter what an action prints of any file.
func (r *recheck) viewChanged(action *agentv1.Action) bool {
	parts := filewatch.GitPartsRead(action, cmdline.InputsOf(action.GetCommand()), r.env.Root)
	return r.ignoreRulesChanged(action) || slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(r.check.Files, part) })
}

// ignoreRulesChanged reports that an action goes through a folder, in which it may now pass over other files than before.
func (r *recheck) ignoreRulesChanged(action *agentv1.Action) bool {
	isIgnoreFile := func(file string) bool {
		return slices.Contains([]string{".gitignore", ".qwenignore", ".ignore", ".rgignore"}, filepath.Base(file))
	}
	return slices.ContainsFunc(r.check.Files, isIgnoreFile) && slices.ContainsFunc(filewatch.PathsOf(action), filewatch.IsFolder)
}

// canRepeat reports whether the rules let a check make a read. It cannot ask, but a file that a person let
// the run read may be compared, since no one sees it.
func (r *recheck) canRepeat(action *agentv1.Action) bool {
	decision := r.policy.Decide(action)
	readsFiles := action.GetKind() == agentv1.ActionKind_ACTION_KIND_READ
	return !decision.Writes && (decision.Verdict == rules.Allow || decision.Verdict == rules.Ask && readsFiles)
}

func describeRead(action *agentv1.Action) string {
	switch summary := clip(action.GetSummary()); {
	case action.GetTool() == rules.ToolRead:
		return summary
	case action.GetKind() == agentv1.ActionKind_ACTION_KIND_COMMAND:
		return "the output of `" + summary + "`"
	default:
		return "the result of " + action.GetTool() + " " + summary
	}
}

// recheckCommand makes the plan stale if a read-only command now gives something else.
func (c *core) recheckCommand(ctx context.Context, checked *call) error {
	if !c.needsRecheck(checked) {
		return nil
	}
	r := c.newRecheck(checked)
	action, run := tools.Exec(r.env, checked.script.GetExec())
	if !r.isDue(action) {
		return nil
	}
	if !r.canRepeat(action) {
		checked.plan = checked.plan.Stale(describeRead(action) + " cannot be checked")
		return nil
	}
	then, err := c.values.of(ctx, checked.plan)
	if err != nil {
		return err
	}
	now, err := run(ctx)
	output := func(value string) string { return gjson.Get(value, "stdout").String() }
	same := encodeExec(now) == then || r.isHistory(action, output(then), now.Stdout)
	if err != nil || now.Refusal != nil || !same {
		checked.plan = checked.plan.Stale(describeRead(action) + " changed")
	}
	return ctx.Err()
}

// storedReplies offers a stale reader its own earlier transcript, and any agent what the run takes from other runs.
func (c *core) storedReplies(ctx context.Context, started *call) (*agentv1.StoredReplies, error) {
	stored := started.replies.Use()
	if started.plan.Recording == 0 || stored.GetReplay() {
		return stored, nil
	}
	recording, err := c.setup.Store.Transcripts.Get(ctx, c.setup.Run.GetId(), started.plan.Recording)
	return &agentv1.StoredReplies{Recording: recording, Recheck: started.remoteResultsStand}, err
}
