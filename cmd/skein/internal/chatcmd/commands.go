// Package chatcmd holds the commands that talk to a session.
package chatcmd

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	"github.com/skein/skein/cmd/skein/internal/cli"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// Commands returns this package's commands.
func Commands(app *cli.App) []*cobra.Command {
	return []*cobra.Command{chatCommand(app), acpCommand(app)}
}

// choices are the flags that pick a session and say what it may do.
type choices struct {
	policy runnerv1.Policy
	resume string
	latest bool
}

func chatCommand(app *cli.App) *cobra.Command {
	var c choices
	var prompt string
	var withDemo bool
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Talk to a model that can use tools, agents and workflows",
		Long: `Talk to a model that can use tools, agents and workflows.

On a terminal this opens a conversation; /help there lists the keys and commands.

With -p, or with a prompt on stdin, it answers once, waits for background work, and exits.
No one is asked then: what needs approval is refused, unless --allow or the mode permits it.

Exit codes: 0 answered, 1 failed, 2 usage, 3 answered after a refused call or
an agent or run that did not fully succeed, 130 interrupted.`,
		Example: `  skein chat
  skein chat --continue
  skein chat -p 'What does this project do?'
  skein chat -p '/audit {"dir": "src"}' --allow 'Workflow(name:audit)'
  git diff | skein chat --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cli.CheckPolicy(&c.policy); err != nil {
				return err
			}
			given := cmd.Flags().Changed("prompt")
			attended := !given && cli.IsTerminal(os.Stdin)
			if withDemo {
				if err := useDemo(cmd, app, &c.policy, attended); err != nil {
					return err
				}
			}
			if attended {
				return interactive(cmd.Context(), app, &c)
			}
			text, err := readPrompt(prompt, given)
			if err != nil {
				return err
			}
			return headless(cmd, app, &c, text)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&prompt, "prompt", "p", "", "answer this `prompt` and exit; - reads it from stdin")
	flags.StringVar(&c.resume, "resume", "", "go on with the session with this `id`")
	flags.BoolVarP(&c.latest, "continue", "c", false, "go on with the project's latest session")
	flags.BoolVar(&withDemo, "demo", false, "use the built-in scripted model if no model is set up")
	cmd.MarkFlagsMutuallyExclusive("resume", "continue")
	cli.AddPolicyFlags(cmd, &c.policy)
	return cmd
}

// open creates or loads the session that the flags name, in a mode of the session service's.
func (c *choices) open(
	ctx context.Context, conn grpc.ClientConnInterface, workspace, mode string,
) (id string, state *sessionv1.SessionState, err error) {
	sessions, policy := sessionv1.NewSessionServiceClient(conn), &c.policy
	if c.resume == "" && !c.latest {
		created, err := sessions.CreateSession(ctx, &sessionv1.CreateSessionRequest{
			Cwd: workspace, SessionScope: "thread", Mode: mode, ApprovalMode: policy.ApprovalMode, Model: policy.Model, Allow: policy.Allow,
		})
		return created.GetSessionId(), created.GetState(), err
	}
	if id = c.resume; c.latest {
		listed, err := sessions.ListSessions(ctx, &sessionv1.ListSessionsRequest{Cwd: workspace, Size: 1, SkipBlank: true})
		if err != nil {
			return "", nil, err
		}
		if len(listed.Sessions) == 0 {
			return "", nil, fmt.Errorf("there is no session to continue in %s", workspace)
		}
		id = listed.Sessions[0].SessionId
	}
	loaded, err := sessions.LoadSession(ctx, &sessionv1.LoadSessionRequest{
		SessionId: id, Cwd: workspace, Mode: mode, Allow: policy.Allow, Limit: 1,
	})
	if err == nil && policy.ApprovalMode != "" {
		_, err = sessions.SetApprovalMode(ctx, &sessionv1.SetApprovalModeRequest{SessionId: id, Mode: policy.ApprovalMode})
	}
	if err == nil && policy.Model != "" {
		_, err = sessions.SetModel(ctx, &sessionv1.SetModelRequest{SessionId: id, Model: policy.Model})
	}
	return id, loaded.GetState(), err
}
