package chatcmd

import (
	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
)

// Commands returns this package's commands.
func Commands(*cli.App) []*cobra.Command { return nil }
