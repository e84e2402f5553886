package configcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func isKey(setting *configv1.Setting) bool { return setting.Type != "variable" }

func setCommand(app *cli.App) *cobra.Command {
	return editCommand(app, &cobra.Command{
		Use:   "set <key> <value>",
		Short: "Set a key in a settings file, keeping the file's comments and other keys",
		Example: `  skein config set tools.workflowsEnabled true
  skein config set skein.modelAliases.sonnet qwen3-coder-plus
  skein config set --scope workspace permissions.deny '["Bash(git push *)"]'`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completing(app, stack.Config, offerKeys(true, isKey)),
	}, func(args []string) (*configv1.SetSettingRequest, error) {
		value := strings.TrimSpace(args[1])
		if err := json.Unmarshal([]byte(value), new(any)); err != nil && strings.IndexAny(value, "[{") == 0 {
			return nil, cli.Usagef("the value is not JSON: %v", err)
		} else if err != nil {
			value = plaintext.JSON(value)
		}
		return &configv1.SetSettingRequest{ValueJson: value}, nil
	})
}

func addCommand(app *cli.App) *cobra.Command {
	return editCommand(app, &cobra.Command{
		Use:               "add <key> <item>...",
		Short:             "Add to a list, such as permissions.deny",
		Example:           `  skein config add permissions.allow 'Bash(go test *)'`,
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: completing(app, stack.Config, offerKeys(false, func(s *configv1.Setting) bool { return s.Type == "list" })),
	}, func(args []string) (*configv1.SetSettingRequest, error) {
		return &configv1.SetSettingRequest{ValueJson: plaintext.JSON(args[1:]), Append: true}, nil
	})
}

func unsetCommand(app *cli.App) *cobra.Command {
	return editCommand(app, &cobra.Command{
		Use:               "unset <key>",
		Short:             "Remove a key from a settings file",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completing(app, stack.Config, offerKeys(false, isKey)),
	}, func([]string) (*configv1.SetSettingRequest, error) { return &configv1.SetSettingRequest{}, nil })
}

func editCommand(app *cli.App, cmd *cobra.Command, change func(args []string) (*configv1.SetSettingRequest, error)) *cobra.Command {
	scope := addScopeFlag(cmd)
	cmd.RunE = connected(app, stack.Config, func(ctx context.Context, c *client, args []string) error {
		request, err := change(args)
		if err != nil {
			return err
		}
		request.Workspace, request.Scope, request.Key = c.workspace, scope.scope, args[0]
		edited, err := c.SetSetting(ctx, request)
		if err != nil {
			return err
		}
		value := map[string]any{"path": edited.Path}
		if edited.Setting != nil {
			value["setting"] = newSettingJSON(edited.Setting)
		}
		if edited.Warning != "" {
			value["warning"] = edited.Warning
			fmt.Fprintln(os.Stderr, "warning: it is not in force:", cli.Line(edited.Warning))
		}
		return c.print(value, func(w io.Writer) {
			row(w, "", "Saved "+c.shown(edited.Path))
			if setting := edited.Setting; setting != nil {
				row(w, "", fmt.Sprintf("%s is now %s", setting.Key, cmp.Or(setting.ValueJson, "unset")))
			}
		})
	})
	return cmd
}
