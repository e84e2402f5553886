package mcpcmd

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// shownPatchBytes keeps one answer from filling the caller's context.
const shownPatchBytes = 64 << 10

type changesInput struct {
	runInput
	Calls []string `json:"calls,omitempty" jsonschema:"Labels or numbers of the calls; all by default."`
}

// runChanges are a run's changes, with the top of the repository, at which their paths start.
type runChanges struct {
	changes []*changesv1.Change
	run     *runnerv1.Run
	top     string
}

func (t *toolbox) readChanges(ctx context.Context, in changesInput) (runChanges, error) {
	run, err := t.find(ctx, in.RunID)
	if err != nil {
		return runChanges{}, err
	}
	got, err := t.runner.GetChanges(ctx, changesv1.Addressed(&changesv1.GetChangesRequest{Calls: in.Calls, Patches: true}, in.RunID))
	return runChanges{changes: got.GetChanges(), run: run, top: gitrepo.Top(run.Folder())}, err
}

// action is the use of a tool on some of the changed files.
func (c runChanges) action(tool string, kind agentv1.ActionKind, files ...*changesv1.FileChange) *agentv1.Action {
	action := &agentv1.Action{Tool: tool, Kind: kind, Root: c.run.Folder()}
	for _, file := range files {
		action.Paths = append(action.Paths, filepath.Join(c.top, file.GetPath()))
		if file.GetOldPath() != "" {
			action.Paths = append(action.Paths, filepath.Join(c.top, file.GetOldPath()))
		}
	}
	return action
}

// describe lists every file, and gives the patches that may be shown as far as there is room.
func (c runChanges) describe(mayShow func(*changesv1.FileChange) bool) string {
	var text strings.Builder
	for _, change := range c.changes {
		fmt.Fprintf(&text, "#%d %s: %s\n", change.GetCall(), report.Clip(change.GetLabel(), 100), plaintext.EnumWord(change.GetState()))
		for _, file := range change.GetFiles() {
			if fits := text.Len()+len(file.GetPatch()) <= shownPatchBytes; fits && !file.GetPatchOmitted() && mayShow(file) {
				text.WriteString(file.GetPatch())
				continue
			}
			fmt.Fprintf(&text, "%s: +%d -%d, not shown here\n", plaintext.Quote(file.GetPath()), file.GetAdditions(), file.GetDeletions())
		}
	}
	return text.String()
}

// getChanges keeps from the calling model the files that the rules keep from agents.
func (t *toolbox) getChanges(ctx context.Context, _ *mcp.CallToolRequest, in changesInput) (string, error) {
	found, err := t.readChanges(ctx, in)
	if err != nil || len(found.changes) == 0 {
		return "No agent of this run left changes in a worktree.", err
	}
	snapshot, err := t.settings(ctx)
	if err != nil {
		return "", err
	}
	policy := rules.New(snapshot, t.policy.GetAllow()...)
	return found.describe(func(file *changesv1.FileChange) bool {
		return policy.Decide(found.action(rules.ToolRead, agentv1.ActionKind_ACTION_KIND_READ, file)).Verdict == rules.Allow
	}), nil
}

// applyChanges asks as an edit of the checkout does. Whether to take unfinished work is left to the user.
func (t *toolbox) applyChanges(ctx context.Context, call *mcp.CallToolRequest, in changesInput) (string, error) {
	found, err := t.readChanges(ctx, in)
	if err != nil {
		return "", err
	}
	var names []string
	var files []*changesv1.FileChange
	var leftOut strings.Builder
	for _, change := range found.changes {
		if state := change.GetState(); state == worktree.Ready {
			names, files = append(names, change.GetName()), append(files, change.GetFiles()...)
		} else if report.IsOpen(change) {
			fmt.Fprintf(&leftOut, "\nLeft out: %s, which is %s.", report.Clip(change.GetLabel(), 100), plaintext.EnumWord(state))
		}
	}
	if len(names) == 0 {
		return "", fmt.Errorf("no change is ready to be applied%s", &leftOut)
	}
	snapshot, err := t.settings(ctx)
	if err != nil {
		return "", err
	}
	found.changes = slices.DeleteFunc(found.changes, func(change *changesv1.Change) bool { return change.GetState() != worktree.Ready })
	edit := found.action(rules.ToolEdit, agentv1.ActionKind_ACTION_KIND_EDIT, files...)
	edit.Summary = "apply the changes of " + in.RunID
	patches := found.describe(func(*changesv1.FileChange) bool { return true })
	edit.Detail = launch.Printable(fmt.Sprintf("Apply these to %s? `skein diff %s` shows them whole.\n\n%s", found.top, in.RunID, patches))
	if err := t.authorize(ctx, person{call.Session}, snapshot, "the apply", edit); err != nil {
		return "", err
	}

	answer, err := t.runner.ApplyChanges(ctx, changesv1.Addressed(&changesv1.ApplyChangesRequest{Calls: names}, in.RunID))
	if err != nil {
		return "", err
	}
	outcome := answer.GetOutcome()
	if conflicts := worktree.DescribeConflicts(outcome.GetConflicts()); len(conflicts) > 0 {
		return "", fmt.Errorf("nothing was applied, because of conflicts in %s", strings.Join(conflicts, "; "))
	}
	text := fmt.Sprintf("Applied %s.%s", plaintext.Count(len(outcome.GetApplied()), "change"), &leftOut)
	for _, folder := range outcome.GetSetAside() {
		text += "\nIgnored files that would have overwritten others are in " + folder + "."
	}
	return text, nil
}
