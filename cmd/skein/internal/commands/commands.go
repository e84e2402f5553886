// Package commands puts all of the binary's commands into one tree.
package commands

import (
	"slices"

	"github.com/spf13/cobra"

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
)

// Root is `skein` itself.
func Root(app *cli.App) *cobra.Command {
	root := &cobra.Command{
		Use:           "skein",
		Short:         "Run, govern and show multi-agent workflow scripts",
		Version:       app.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	app.AddFlags(root.PersistentFlags())
	cobra.EnableCommandSorting = false
	addGroup(root, "Runs:", runcmd.Commands(app), triggercmd.Commands(app), auditcmd.Commands(app))
	addGroup(root, "Workflows and settings:", configcmd.Commands(app), doctorcmd.Commands(app))
	addGroup(root, "Sessions and servers:", chatcmd.Commands(app), servecmd.Commands(app), mcpcmd.Commands(app))
	addGroup(root, "For operators:", admincmd.Commands(app))
	return root
}

func addGroup(root *cobra.Command, title string, commands ...[]*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range slices.Concat(commands...) {
		command.GroupID = title
		root.AddCommand(command)
	}
}
