// Package configcmd holds the commands for settings, trust, the catalog and extensions.
package configcmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Commands returns this package's commands.
func Commands(app *cli.App) []*cobra.Command {
	return []*cobra.Command{
		listCommand(app), newCommand(app), saveCommand(app), configCommand(app), trustCommand(app), extensionsCommand(app),
	}
}

// client is a command's way to the config service.
type client struct {
	configv1.ConfigServiceClient
	conn      grpc.ClientConnInterface
	app       *cli.App
	workspace string
}

func connect(ctx context.Context, app *cli.App, depth stack.Depth) (*client, error) {
	conn, workspace, err := app.Open(ctx, depth)
	if err != nil {
		return nil, err
	}
	return &client{configv1.NewConfigServiceClient(conn), conn, app, workspace}, nil
}

// connected adapts a command's body to cobra.
func connected(app *cli.App, depth stack.Depth, body func(context.Context, *client, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd.Context(), app, depth)
		if err != nil {
			return err
		}
		return body(cmd.Context(), c, args)
	}
}

// completing adapts a source of offers to cobra. It is given the earlier arguments, and on an error offers nothing.
func completing(app *cli.App, depth stack.Depth, offer func(context.Context, *client, []string) []cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		c, err := connect(cmd.Context(), app, depth)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		offers := slices.DeleteFunc(offer(cmd.Context(), c, args), func(o cobra.Completion) bool { return !strings.HasPrefix(o, prefix) })
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// print writes value under --json, and otherwise what describe writes, with tabs lining up as columns.
func (c *client) print(value any, describe func(w io.Writer)) error {
	if c.app.JSON {
		return cli.PrintJSON(os.Stdout, value)
	}
	return table(os.Stdout, describe)
}

func table(w io.Writer, describe func(w io.Writer)) error {
	columns := cli.NewTable(w)
	describe(columns)
	return columns.Flush()
}

// row writes one line of cells, each made safe for a terminal.
func row(w io.Writer, indent string, cells ...string) {
	for i, cell := range cells {
		cells[i] = cli.Line(cell)
	}
	fmt.Fprintln(w, indent+strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

// dashed spells a scope or a tier as the command line does.
func dashed(value protoreflect.Enum) string {
	return strings.ReplaceAll(plaintext.EnumWord(value), "_", "-")
}

// shown shortens a path in the workspace.
func (c *client) shown(text string) string { return strings.ReplaceAll(text, c.workspace+"/", "") }

func (c *client) describeSkipped(w io.Writer, skipped []*configv1.SkippedFile) {
	if len(skipped) > 0 {
		fmt.Fprintln(w, "\nSkipped:")
	}
	for _, file := range skipped {
		row(w, "  ", c.shown(file.Path+": "+file.Reason))
	}
}

// confirm asks on the terminal. With no one to ask, it fails and names the flag that answers in advance.
func confirm(question, flag string) error {
	if !cli.IsTerminal(os.Stdin) {
		return fmt.Errorf("nothing was changed: there is no terminal to ask on; pass %s to agree", flag)
	}
	fmt.Fprintf(os.Stderr, "\n%s [y/N] ", question)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input declines
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return errors.New("nothing was changed")
	}
	return nil
}

// scopeFlag is --scope, which names the user's or the workspace's side of a choice.
type scopeFlag struct{ scope configv1.Scope }

func addScopeFlag(cmd *cobra.Command) *scopeFlag {
	f := &scopeFlag{configv1.Scope_SCOPE_USER}
	cmd.Flags().Var(f, "scope", "user or workspace")
	_ = cmd.RegisterFlagCompletionFunc("scope", cobra.FixedCompletions([]string{"user", "workspace"}, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *scopeFlag) String() string { return plaintext.EnumWord(f.scope) }
func (f *scopeFlag) Type() string   { return "scope" }

func (f *scopeFlag) Set(word string) error {
	switch strings.ToLower(word) {
	case "user":
		f.scope = configv1.Scope_SCOPE_USER
	case "workspace", "project":
		f.scope = configv1.Scope_SCOPE_WORKSPACE
	default:
		return errors.New("use user or workspace")
	}
	return nil
}
