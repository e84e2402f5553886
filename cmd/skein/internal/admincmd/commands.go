// Package admincmd holds an operator's commands: tokens, spend and backups.
package admincmd

import (
	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
)

// Commands returns this package's commands.
func Commands(app *cli.App) []*cobra.Command {
	return []*cobra.Command{tokensCommand(app), spendCommand(app), backupCommand(app)}
}
