// Command skein runs, governs and shows multi-agent workflow scripts.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/commands"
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
	root := commands.Root(app)
	root.PersistentPreRunE = func(command *cobra.Command, args []string) error {
		parsed = true
		return app.Begin(command, args)
	}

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
