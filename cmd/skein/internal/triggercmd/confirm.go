package triggercmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
)

func confirmCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{Use: "confirm NAME", Short: "Review the edit to a trigger's script, and let it run"}
	digest := cmd.Flags().String("digest", "", "confirm the script with this `SHA-256` without asking")
	yes := cmd.Flags().BoolP("yes", "y", false, "confirm the script as it is now without asking")
	return aboutOne(app, cmd, func(ctx context.Context, c *client, name string) error {
		request := &triggersv1.ConfirmTriggerRequest{Workspace: c.workspace, Name: name, Digest: *digest}
		if request.Digest == "" {
			found, err := c.GetTrigger(ctx, &triggersv1.GetTriggerRequest{Workspace: c.workspace, Name: name})
			if err != nil {
				return err
			}
			t := found.GetTrigger()
			if t.GetBlocked() == "" {
				return app.Print(found, func(w io.Writer) { fmt.Fprintln(w, "There is nothing to confirm.") })
			}
			if err := review(found, *yes); err != nil {
				return err
			}
			request.Digest = t.GetConfirmDigest()
		}
		done, err := c.ConfirmTrigger(ctx, request)
		if err != nil {
			return err
		}
		return app.Print(done, func(w io.Writer) { c.describeState(w, done.GetTrigger()) })
	})
}

// review shows what is to be confirmed, and fails unless the user agrees.
func review(found *triggersv1.GetTriggerResponse, agreed bool) error {
	t := found.GetTrigger()
	if t.GetConfirmDigest() == "" {
		return errors.New(t.GetBlocked())
	}
	fmt.Fprintf(os.Stderr, "%s waits, because %s.\n", cli.Line(t.GetSpec().GetName()), cli.Line(t.GetBlocked()))
	fmt.Fprint(os.Stderr, cli.Text(found.GetScriptDiff()))
	if agreed {
		return nil
	}
	if !cli.IsTerminal(os.Stdin) {
		return fmt.Errorf("nothing was confirmed; to confirm this, add --digest %s", t.GetConfirmDigest())
	}
	fmt.Fprint(os.Stderr, "Let it run unattended? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was confirmed")
	}
	return nil
}
