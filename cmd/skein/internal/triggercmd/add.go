package triggercmd

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/runcmd"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
)

type addFlags struct {
	set      *pflag.FlagSet
	readArgs func() (*string, error)

	workflow, gitRef, secretFile string
	isWebhook, replace           bool
	schedule                     triggersv1.Schedule
	webhook                      triggersv1.Webhook
	policy                       runnerv1.Policy
	caps                         runnerv1.Caps
}

func addCommand(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a trigger, which confirms its workflow's script as it is now",
		Example: `  skein triggers add nightly --workflow audit --cron '0 3 * * *' --tz Europe/Berlin --ref main --reuse
  skein triggers add review --webhook --max-cost 2`,
	}
	f := &addFlags{set: cmd.Flags(), readArgs: runcmd.AddArgsFlags(cmd)}
	f.set.StringVar(&f.workflow, "workflow", "", "the saved workflow's `name` (default: the trigger's)")
	f.set.StringVar(&f.schedule.Cron, "cron", "", "fire at the times of this cron `expression`")
	f.set.StringVar(&f.schedule.TimeZone, "tz", "", "the schedule's time `zone`, such as Europe/Berlin (default: UTC)")
	f.set.BoolVar(&f.isWebhook, "webhook", false, "fire for each signed delivery, with its body as args")
	f.set.StringVar(&f.secretFile, "secret-file", "", "read the webhook's secret from this `file`, or - for stdin (default: make one)")
	f.set.Int32Var(&f.webhook.RateLimit, "rate-limit", 0, "accept `N` deliveries a minute (default: 30)")
	f.set.StringVar(&f.gitRef, "ref", "", "fetch this git `ref` for each run, and work in a clean checkout of it")
	f.set.BoolVar(&f.policy.Attended, "attended", false, "let runs wait for answers to approvals, which are otherwise refused")
	f.set.BoolVar(&f.replace, "replace", false, "replace the trigger of this name, and keep its webhook's address and secret")
	cli.AddPolicyFlags(cmd, &f.policy)
	cli.AddReuseFlag(cmd, &f.policy)
	cli.AddCapFlags(cmd, &f.caps, &f.policy)
	aboutOne(app, cmd, f.add)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return cmd
}

func (f *addFlags) spec(name string) (*triggersv1.Spec, error) {
	switch {
	case f.isWebhook == (f.schedule.GetCron() != ""):
		return nil, cli.Usagef("give either --cron or --webhook")
	case f.isWebhook && f.set.Changed("tz"):
		return nil, cli.Usagef("--tz belongs to --cron")
	case !f.isWebhook && (f.set.Changed("rate-limit") || f.set.Changed("secret-file")):
		return nil, cli.Usagef("--rate-limit and --secret-file belong to --webhook")
	}
	spec := &triggersv1.Spec{Name: name, Workflow: cmp.Or(f.workflow, name), GitRef: f.gitRef, Policy: &f.policy}
	if f.isWebhook {
		spec.Webhook = &f.webhook
	} else {
		spec.Schedule = &f.schedule
	}
	if f.set.Changed("max-total-tokens") || f.set.Changed("max-cost") {
		f.policy.Caps = &f.caps
	}
	args, err := f.readArgs()
	if args != nil {
		spec.ArgsJson = *args
	}
	return spec, cmp.Or(err, cli.CheckPolicy(&f.policy))
}

func (f *addFlags) add(ctx context.Context, c *client, name string) error {
	spec, err := f.spec(name)
	if err != nil {
		return err
	}
	request := &triggersv1.CreateTriggerRequest{Workspace: c.workspace, Spec: spec, Replace: f.replace}
	// The service gives no secret back, so a new one is made here.
	var newSecret string
	if f.secretFile != "" {
		if request.Secret, err = readSecret(f.secretFile); err != nil {
			return cli.Usagef("--secret-file: %w", err)
		}
	} else if keepsSecret := f.replace && c.isWebhook(ctx, name); f.isWebhook && !keepsSecret {
		key := make([]byte, 24)
		_, _ = rand.Read(key) // it never fails
		newSecret = "whsec_" + base64.StdEncoding.EncodeToString(key)
		request.Secret = newSecret
	}
	created, err := c.CreateTrigger(ctx, request)
	if err != nil {
		return err
	}
	encoded, err := protojson.Marshal(created.GetTrigger())
	if err != nil {
		return err
	}
	answer := struct {
		Trigger json.RawMessage `json:"trigger"`
		Secret  string          `json:"secret,omitempty"`
	}{encoded, newSecret}
	return c.app.Print(answer, func(w io.Writer) {
		c.describeState(w, created.GetTrigger())
		if newSecret != "" {
			fmt.Fprintf(w, "Sign them with this secret, which cannot be shown again: %s\n", newSecret)
		}
		if c.app.Server() == "" {
			fmt.Fprintln(w, "It fires while `skein serve` serves this project.")
		}
	})
}

func (c *client) isWebhook(ctx context.Context, name string) bool {
	found, _ := c.GetTrigger(ctx, &triggersv1.GetTriggerRequest{Workspace: c.workspace, Name: name}) // CreateTrigger reports a fault
	return found.GetTrigger().GetSpec().GetWebhook() != nil
}

func readSecret(name string) (string, error) {
	text, err := runcmd.ReadText(name)
	if text = strings.TrimSpace(text); err == nil && text == "" {
		err = fmt.Errorf("%s is empty", name)
	}
	return text, err
}
