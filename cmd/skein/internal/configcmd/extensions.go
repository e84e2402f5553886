package configcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/cmd/skein/internal/stack"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func extensionsCommand(app *cli.App) *cobra.Command {
	list := connected(app, stack.Config, listExtensions)
	cmd := &cobra.Command{
		Use:     "extensions",
		Aliases: []string{"extension"},
		Short:   "Manage bundles of workflows, agent types and skills",
		Args:    cobra.NoArgs,
		RunE:    list,
	}
	cmd.AddCommand(
		&cobra.Command{
			Use: "list", Short: "List the installed extensions",
			Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions, RunE: list,
		},
		installCommand(app, "install <folder or git URL>", "Install a copy of an extension or a Claude Code plugin", false),
		installCommand(app, "link <folder>", "Use an extension where it is, while you work on it", true),
		updateCommand(app),
		enableCommand(app, "enable", "Turn an extension on, everywhere or in this workspace", true),
		enableCommand(app, "disable", "Turn an extension off, everywhere or in this workspace", false),
		uninstallCommand(app),
	)
	return cmd
}

type extensionJSON struct {
	Name        string         `json:"name"`
	Version     string         `json:"version,omitempty"`
	Description string         `json:"description,omitempty"`
	Path        string         `json:"path"`
	Type        string         `json:"type,omitempty"`
	Source      string         `json:"source,omitempty"`
	Enabled     bool           `json:"enabled"`
	Workflows   []workflowJSON `json:"workflows"`
	AgentTypes  []string       `json:"agentTypes,omitempty"`
	Skills      []string       `json:"skills,omitempty"`
	Grants      []string       `json:"grants,omitempty"`
	Programs    []string       `json:"programs,omitempty"`
	Changed     []string       `json:"changed,omitempty"`
	Skipped     []skippedJSON  `json:"skipped,omitempty"`
}

func newExtensionJSON(e *configv1.Extension) extensionJSON {
	return extensionJSON{
		e.Name, e.Version, e.Description, e.Path, e.InstallType, e.Source, e.Enabled,
		each(e.Workflows, newWorkflowJSON), e.AgentTypes, e.Skills, e.Grants, e.Programs, e.Changed, each(e.Skipped, newSkippedJSON),
	}
}

func listExtensions(ctx context.Context, c *client, _ []string) error {
	list, err := c.ListExtensions(ctx, &configv1.ListExtensionsRequest{Workspace: c.workspace})
	if err != nil {
		return err
	}
	value := map[string]any{"extensions": each(list.Extensions, newExtensionJSON), "skipped": each(list.Skipped, newSkippedJSON)}
	return c.print(value, func(w io.Writer) {
		if len(list.Extensions)+len(list.Skipped) == 0 {
			fmt.Fprintln(w, "No extension is installed. `skein extensions install <folder or git URL>` adds one.")
		}
		for i, e := range list.Extensions {
			if i > 0 {
				fmt.Fprintln(w)
			}
			describeExtension(w, e)
			if len(e.Changed) > 0 {
				row(w, "  ", "Renew consent with: skein extensions update "+e.Name)
			}
		}
		c.describeSkipped(w, list.Skipped)
	})
}

func describeExtension(w io.Writer, e *configv1.Extension) {
	heading := e.Name + " " + e.Version
	if e.Source != "" {
		heading += fmt.Sprintf(" (%s: %s)", e.InstallType, e.Source)
	}
	if !e.Enabled {
		heading += ", disabled"
	}
	row(w, "", heading)
	if e.Description != "" {
		row(w, "  ", e.Description)
	}
	mark := func(name string) string {
		if slices.Contains(e.Changed, name) {
			return name + " [changed since consent]"
		}
		return name
	}
	for _, workflow := range e.Workflows {
		row(w, "  ", "workflow", mark(workflow.Name)+": "+workflow.Meta.GetDescription())
	}
	for _, grant := range e.Grants {
		row(w, "  ", "allows", mark(grant))
	}
	for _, program := range e.Programs {
		row(w, "  ", "runs", mark(program))
	}
	if len(e.AgentTypes) > 0 {
		row(w, "  ", "agent types", strings.Join(e.AgentTypes, ", "))
	}
	if len(e.Skills) > 0 {
		row(w, "  ", "skills", strings.Join(e.Skills, ", "))
	}
	for _, skipped := range e.Skipped {
		row(w, "  ", "skipped", strings.TrimPrefix(skipped.Path, e.Path+"/")+": "+skipped.Reason)
	}
}

func offerExtensions(ctx context.Context, c *client, args []string) []cobra.Completion {
	if len(args) > 0 {
		return nil
	}
	list, _ := c.ListExtensions(ctx, &configv1.ListExtensionsRequest{Workspace: c.workspace})
	return each(list.GetExtensions(), func(e *configv1.Extension) cobra.Completion {
		return cobra.CompletionWithDesc(e.Name, report.Clip(e.Description, 70))
	})
}

// consentReply is the answer to an install or an update.
type consentReply interface {
	GetExtension() *configv1.Extension
	GetNeedsConsent() bool
}

func addConsentFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("consent", false, "consent to what the extension holds without being asked")
}

// withConsent makes a change, and if that needs consent, shows the extension, asks, and makes it again for exactly what was shown.
func (c *client) withConsent(unseen bool, done string, change func(*configv1.Consent) (consentReply, error)) error {
	reply, err := change(&configv1.Consent{Unseen: unseen})
	if err != nil {
		return err
	}
	asks := reply.GetNeedsConsent()
	if asks {
		if err := table(os.Stderr, func(w io.Writer) { describeExtension(w, reply.GetExtension()) }); err != nil {
			return err
		}
		const question = "A workflow starts agents, which spend tokens and use tools under your rules. Consent to this?"
		if err := confirm(question, "--consent"); err != nil {
			return err
		}
		if reply, err = change(&configv1.Consent{Digest: reply.GetExtension().ConsentDigest}); err != nil {
			return err
		}
	}
	if reply.GetNeedsConsent() {
		return errors.New("nothing was changed: the source changed while you were asked; try again")
	}
	e := reply.GetExtension()
	return c.print(newExtensionJSON(e), func(w io.Writer) {
		if !asks {
			describeExtension(w, e)
		}
		row(w, "", fmt.Sprintf("%s is %s.", e.Name, done))
	})
}

func installCommand(app *cli.App, use, short string, link bool) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1)}
	cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	unseen, request := addConsentFlag(cmd), &configv1.InstallExtensionRequest{Link: link}
	if !link {
		cmd.Flags().StringVar(&request.Ref, "ref", "", "the `branch` or tag of a git URL")
	}
	cmd.RunE = connected(app, stack.Config, func(ctx context.Context, c *client, args []string) error {
		request.Workspace, request.Source = c.workspace, args[0]
		if _, err := os.Stat(args[0]); err == nil {
			if request.Source, err = filepath.Abs(args[0]); err != nil {
				return err
			}
		}
		return c.withConsent(*unseen, "installed", func(consent *configv1.Consent) (consentReply, error) {
			request.Consent = consent
			return c.InstallExtension(ctx, request)
		})
	})
	return cmd
}

func updateCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "update <name>",
		Short:             "Fetch an extension again, and renew consent to what changed",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completing(app, stack.Config, offerExtensions),
	}
	unseen := addConsentFlag(cmd)
	cmd.RunE = connected(app, stack.Config, func(ctx context.Context, c *client, args []string) error {
		return c.withConsent(*unseen, "up to date", func(consent *configv1.Consent) (consentReply, error) {
			return c.UpdateExtension(ctx, &configv1.UpdateExtensionRequest{Workspace: c.workspace, Name: args[0], Consent: consent})
		})
	})
	return cmd
}

func enableCommand(app *cli.App, verb, short string, enabled bool) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " <name>", Short: short,
		Args: cobra.ExactArgs(1), ValidArgsFunction: completing(app, stack.Config, offerExtensions),
	}
	scope := addScopeFlag(cmd)
	cmd.RunE = connected(app, stack.Config, func(ctx context.Context, c *client, args []string) error {
		request := &configv1.EnableExtensionRequest{Workspace: c.workspace, Name: args[0], Enabled: enabled, Scope: scope.scope}
		if _, err := c.EnableExtension(ctx, request); err != nil {
			return err
		}
		return c.print(map[string]any{"name": args[0], "enabled": enabled, "scope": scope.String()}, func(w io.Writer) {
			row(w, "", fmt.Sprintf("%s is %sd for this %s.", args[0], verb, scope))
		})
	})
	return cmd
}

func uninstallCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "uninstall <name>",
		Short:             "Remove an extension; a linked folder stays",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completing(app, stack.Config, offerExtensions),
		RunE: connected(app, stack.Config, func(ctx context.Context, c *client, args []string) error {
			if _, err := c.UninstallExtension(ctx, &configv1.UninstallExtensionRequest{Workspace: c.workspace, Name: args[0]}); err != nil {
				return err
			}
			asJSON := map[string]any{"name": args[0], "uninstalled": true}
			return c.print(asJSON, func(w io.Writer) { row(w, "", args[0]+" is uninstalled.") })
		}),
	}
}
