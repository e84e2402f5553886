package configcmd

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/cmd/skein/internal/stack"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// shortDigest is as much of a digest as a rule needs.
const shortDigest = 16

func listCommand(app *cli.App) *cobra.Command {
	var agents bool
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the saved workflows, or the agent types and skills",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: connected(app, stack.Config, func(ctx context.Context, c *client, _ []string) error {
			if agents {
				return c.listDefinitions(ctx)
			}
			return c.listWorkflows(ctx)
		}),
	}
	cmd.Flags().BoolVar(&agents, "agents", false, "list the agent types and skills instead")
	return cmd
}

type workflowJSON struct {
	Name            string `json:"name"`
	Tier            string `json:"tier"`
	Description     string `json:"description"`
	WhenToUse       string `json:"whenToUse,omitempty"`
	Digest          string `json:"digest"`
	Path            string `json:"path"`
	ConsentOutdated bool   `json:"consentOutdated,omitempty"`
}

func newWorkflowJSON(w *configv1.Workflow) workflowJSON {
	return workflowJSON{w.Name, dashed(w.Tier), w.Meta.GetDescription(), w.Meta.GetWhenToUse(), w.Digest, w.Path, w.ConsentOutdated}
}

type skippedJSON struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func newSkippedJSON(f *configv1.SkippedFile) skippedJSON { return skippedJSON{f.Path, f.Reason} }

// each converts a list, to one that is never null in JSON.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

func (c *client) listWorkflows(ctx context.Context) error {
	list, err := c.ListWorkflows(ctx, &configv1.ListWorkflowsRequest{Workspace: c.workspace})
	if err != nil {
		return err
	}
	value := map[string]any{"workflows": each(list.Workflows, newWorkflowJSON), "skipped": each(list.Skipped, newSkippedJSON)}
	return c.print(value, func(w io.Writer) {
		if len(list.Workflows) == 0 {
			fmt.Fprintln(w, "No workflow is saved in .qwen/workflows or .claude/workflows. `skein new <name>` starts one.")
		} else {
			row(w, "", "NAME", "TIER", "DIGEST", "DESCRIPTION")
		}
		for _, workflow := range list.Workflows {
			row(w, "", workflow.Name, dashed(workflow.Tier), workflow.Digest[:shortDigest], cmp.Or(workflow.Meta.GetDescription(), "-"))
			if when := workflow.Meta.GetWhenToUse(); when != "" {
				row(w, "", "", "", "", "When to use: "+when)
			}
			if workflow.ConsentOutdated {
				row(w, "", "", "", "", "Changed since consent, so hidden from models: skein extensions update "+workflow.Extension)
			}
		}
		c.describeSkipped(w, list.Skipped)
	})
}

type definitionJSON struct {
	Name        string `json:"name"`
	Tier        string `json:"tier"`
	Description string `json:"description"`
	Path        string `json:"path,omitempty"`
	Unsupported string `json:"unsupported,omitempty"`
}

func (c *client) listDefinitions(ctx context.Context) error {
	list, err := c.ListDefinitions(ctx, &configv1.ListDefinitionsRequest{Workspace: c.workspace})
	if err != nil {
		return err
	}
	agents := each(list.AgentTypes, func(a *configv1.AgentType) definitionJSON {
		return definitionJSON{a.Name, dashed(a.Tier), a.Description, a.Path, a.Unsupported}
	})
	skills := each(list.Skills, func(s *configv1.Skill) definitionJSON {
		return definitionJSON{Name: s.Name, Tier: dashed(s.Tier), Description: s.Description, Path: s.Directory}
	})
	asJSON := map[string]any{"agentTypes": agents, "skills": skills, "skipped": each(list.Skipped, newSkippedJSON)}
	return c.print(asJSON, func(w io.Writer) {
		describeDefinitions(w, "AGENT TYPE", agents)
		if len(skills) > 0 {
			fmt.Fprintln(w)
			describeDefinitions(w, "SKILL", skills)
		}
		c.describeSkipped(w, list.Skipped)
	})
}

func describeDefinitions(w io.Writer, heading string, definitions []definitionJSON) {
	row(w, "", heading, "TIER", "DESCRIPTION")
	for _, d := range definitions {
		about := report.Clip(d.Description, 100)
		if d.Unsupported != "" {
			about = "Cannot run: " + d.Unsupported
		}
		row(w, "", d.Name, d.Tier, about)
	}
}
