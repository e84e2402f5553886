package configcmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/cmd/skein/internal/stack"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func configCommand(app *cli.App) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Show the settings in force, where each comes from, and what was dropped",
		Args:  cobra.NoArgs,
		RunE: connected(app, stack.Config, func(ctx context.Context, c *client, _ []string) error {
			explained, err := c.explain(ctx)
			if err != nil {
				return err
			}
			return c.print(newConfigJSON(explained), func(w io.Writer) { c.describeConfig(w, explained, all) })
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "include the keys that have no value, and say what each key does")
	cmd.AddCommand(getCommand(app), setCommand(app), addCommand(app), unsetCommand(app))
	return cmd
}

func (c *client) explain(ctx context.Context) (*configv1.ExplainSettingsResponse, error) {
	return c.ExplainSettings(ctx, &configv1.ExplainSettingsRequest{Workspace: c.workspace})
}

type settingJSON struct {
	Key     string          `json:"key"`
	Value   json.RawMessage `json:"value"`
	Scope   string          `json:"scope"`
	Sources []string        `json:"sources,omitempty"`
}

func newSettingJSON(s *configv1.Setting) settingJSON {
	return settingJSON{s.Key, json.RawMessage(cmp.Or(s.ValueJson, "null")), dashed(s.Scope), s.Sources}
}

type droppedJSON struct {
	Key         string          `json:"key"`
	Value       json.RawMessage `json:"value,omitempty"`
	Source      string          `json:"source"`
	Reason      string          `json:"reason,omitempty"`
	AwaitsTrust bool            `json:"awaitsTrust,omitempty"`
}

func newDroppedJSON(d *configv1.Dropped) droppedJSON {
	return droppedJSON{d.Key, json.RawMessage(d.ValueJson), d.Source, d.Reason, d.AwaitsTrust}
}

func newConfigJSON(e *configv1.ExplainSettingsResponse) map[string]any {
	return map[string]any{
		"trusted": e.Trusted, "settings": each(e.Settings, newSettingJSON), "dropped": each(e.Dropped, newDroppedJSON),
		"applied": each(e.Applied, func(a *configv1.Applied) map[string]any {
			return map[string]any{"kind": a.Kind, "name": a.Name, "source": a.Source}
		}),
		"files": each(e.Files, func(f *configv1.SettingsFile) map[string]any {
			return map[string]any{"scope": dashed(f.Scope), "path": f.Path, "exists": f.Exists}
		}),
	}
}

func (c *client) describeConfig(w io.Writer, e *configv1.ExplainSettingsResponse, all bool) {
	fmt.Fprintln(w, "Files, weakest first:")
	for _, file := range e.Files {
		note := ""
		if !file.Exists {
			note = " (absent)"
		} else if file.Scope == configv1.Scope_SCOPE_WORKSPACE && !e.Trusted {
			note = " (not trusted, so it can only tighten)"
		}
		row(w, "  ", dashed(file.Scope), file.Path+note)
	}
	fmt.Fprintln(w)
	row(w, "", "KEY", "FROM", "VALUE")
	for _, setting := range e.Settings {
		if all || setting.ValueJson != "" {
			row(w, "", setting.Key, c.origin(setting, e.Files), cmp.Or(setting.ValueJson, "-"))
		}
		if all {
			row(w, "", "", "", "# "+setting.Description)
		}
	}
	c.describeRulesAndHooks(w, e.Applied)
	if len(e.Dropped) > 0 {
		fmt.Fprintln(w, "\nDropped:")
	}
	for _, d := range e.Dropped {
		row(w, "  ", c.shown(assignment(d)+" in "+d.Source+": "+d.Reason))
	}
}

// describeRulesAndHooks gives each its file, which a key's joined list does not show.
func (c *client) describeRulesAndHooks(w io.Writer, applied []*configv1.Applied) {
	heading, source := "\nRules and hooks, by file:\n", ""
	for _, a := range applied {
		if a.Kind != "hook" && !strings.HasPrefix(a.Kind, "permissions.") {
			continue
		}
		if a.Source != source {
			fmt.Fprint(w, heading)
			heading, source = "", a.Source
			row(w, "  ", c.shown(source))
		}
		row(w, "    ", strings.TrimPrefix(a.Kind, "permissions."), a.Name)
	}
}

// origin names a scope's only settings file by the scope, and any other file by its path.
func (c *client) origin(setting *configv1.Setting, files []*configv1.SettingsFile) string {
	return cmp.Or(strings.Join(each(setting.Sources, func(source string) string {
		if i := slices.IndexFunc(files, func(f *configv1.SettingsFile) bool { return f.Path == source }); i >= 0 {
			sharesScope := func(f *configv1.SettingsFile) bool { return f != files[i] && f.Scope == files[i].Scope }
			if !slices.ContainsFunc(files, sharesScope) {
				return dashed(files[i].Scope)
			}
		}
		return c.shown(source)
	}), ", "), dashed(setting.Scope))
}

func assignment(d *configv1.Dropped) string {
	if d.ValueJson == "" {
		return d.Key
	}
	return d.Key + " = " + d.ValueJson
}

// lookUp finds a key, or a member of a key that holds an object.
func lookUp(settings []*configv1.Setting, key string) (setting *configv1.Setting, member string) {
	for _, setting := range settings {
		if setting.Key == key {
			return setting, ""
		}
		if member, ok := strings.CutPrefix(key, setting.Key+"."); ok && setting.Type == "object" {
			return setting, member
		}
	}
	return nil, ""
}

// memberOf follows a dotted path through objects whose members' names may hold dots too.
func memberOf(object json.RawMessage, path string) json.RawMessage {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // anything else has no members
	for name, value := range members {
		if rest, ok := strings.CutPrefix(path, name+"."); ok && members[path] == nil {
			if found := memberOf(value, rest); found != nil {
				return found
			}
		}
	}
	return members[path]
}

// offerKeys offers the keys that suit a command, and then, if it takes a value, that key's choices.
func offerKeys(withValue bool, suits func(*configv1.Setting) bool) func(context.Context, *client, []string) []cobra.Completion {
	return func(ctx context.Context, c *client, args []string) (offers []cobra.Completion) {
		explained, _ := c.explain(ctx)
		for _, setting := range explained.GetSettings() {
			switch {
			case len(args) == 0 && suits(setting):
				offers = append(offers, cobra.CompletionWithDesc(setting.Key, setting.Description))
			case len(args) != 1 || !withValue || setting.Key != args[0]:
			case setting.Type == "boolean":
				return []cobra.Completion{"true", "false"}
			default:
				return setting.Choices
			}
		}
		return offers
	}
}

func getCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "get <key>",
		Short:             "Print one value in force, with secrets masked",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completing(app, stack.Config, offerKeys(false, func(*configv1.Setting) bool { return true })),
		RunE: connected(app, stack.Config, func(ctx context.Context, c *client, args []string) error {
			explained, err := c.explain(ctx)
			if err != nil {
				return err
			}
			setting, member := lookUp(explained.Settings, args[0])
			if setting == nil {
				return cli.Usagef("there is no setting %q; `skein config --all` lists them", args[0])
			}
			if member != "" {
				setting.Key, setting.ValueJson = args[0], string(memberOf([]byte(setting.ValueJson), member))
			}
			return c.print(newSettingJSON(setting), func(w io.Writer) {
				if setting.ValueJson != "" {
					fmt.Fprintln(w, cli.Text(report.Value(setting.ValueJson)))
				}
			})
		}),
	}
}
