// Command skein runs, governs and shows multi-agent workflow scripts.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/admincmd"
	"github.com/skein/skein/cmd/skein/internal/auditcmd"
	"github.com/skein/skein/cmd/skein/internal/chatcmd"
	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/configcmd"
	"github.com/skein/skein/cmd/skein/internal/doctorcmd"
	"github.com/skein/skein/cmd/skein/internal/mcpcmd"
	"github.com/skein/skein/cmd/skein/internal/runcmd"
	"github.com/skein/skein/cmd/skein/internal/servecmd"
	"github.com/skein/skein/cmd/skein/internal/triggercmd"
	"github.com/skein/skein/pkg/secret"
)

// version is set by the Makefile.
var version = "dev"

func main() {
	paceCollector()
	os.Exit(int(execute()))
}

func execute() cli.Exit {
	app := &cli.App{Version: version, Environ: os.Environ()}
	defer app.Close()

	parsed := false
	root := &cobra.Command{
		Use:           "skein",
		Short:         "Run, govern and show multi-agent workflow scripts",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, args []string) error {
			parsed = true
			return app.Begin(command, args)
		},
	}
	app.AddFlags(root.PersistentFlags())
	cobra.EnableCommandSorting = false
	addGroup(root, "Runs:", runcmd.Commands(app), triggercmd.Commands(app), auditcmd.Commands(app))
	addGroup(root, "Workflows and settings:", configcmd.Commands(app), doctorcmd.Commands(app))
	addGroup(root, "Sessions and servers:", chatcmd.Commands(app), servecmd.Commands(app), mcpcmd.Commands(app))
	addGroup(root, "For operators:", admincmd.Commands(app))

	command, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[cli.Exit](err); ok {
		return code
	}
	fmt.Fprintln(os.Stderr, "skein:", cli.Text(secret.Redact(status.Convert(err).Message())))
	if _, ok := errors.AsType[cli.UsageError](err); ok || !parsed {
		if !parsed && command != root {
			fmt.Fprintln(os.Stderr, "Usage:", command.UseLine())
		}
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
		return cli.ExitUsage
	}
	return cli.ExitFailed
}

func addGroup(root *cobra.Command, title string, commands ...[]*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range slices.Concat(commands...) {
		command.GroupID = title
		root.AddCommand(command)
	}
}
