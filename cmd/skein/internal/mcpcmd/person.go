package mcpcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rpc"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// person is the client's user, reached through elicitation. The calling model never answers for them.
type person struct{ session *mcp.ServerSession }

func (p person) reachable() bool {
	params := p.session.InitializeParams()
	if params == nil || params.Capabilities == nil || params.Capabilities.Elicitation == nil {
		return false
	}
	// A client that names no mode takes forms.
	return params.Capabilities.Elicitation.Form != nil || params.Capabilities.Elicitation.URL == nil
}

// ask gives the answer, or "" for none: declined, dismissed, malformed or failed.
func (p person) ask(ctx context.Context, message, title string, choices []string) string {
	field := map[string]any{"type": "string", "title": title}
	if len(choices) > 0 {
		field["enum"] = choices
	}
	reply, err := p.session.Elicit(ctx, &mcp.ElicitParams{
		Message:         cli.Text(message),
		RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{"answer": field}, "required": []string{"answer"}},
	})
	if err != nil || reply.Action != "accept" {
		return ""
	}
	answer, _ := reply.Content["answer"].(string) // the SDK has checked it against the schema
	return answer
}

// approve offers more than "once" only when there is a rule to add.
func (p person) approve(ctx context.Context, message, rule string, inRun bool) runnerv1.Approval {
	choices := []string{"once"}
	switch {
	case rule != "" && inRun:
		choices = append(choices, "run", "always")
		message += "\n\n\"run\" (until the run ends) and \"always\" allow " + rule
	case rule != "":
		choices = append(choices, "always")
		message += "\n\n\"always\" allows " + rule
	}
	answer := p.ask(ctx, message, "Allow", append(choices, "deny"))
	return cmp.Or(cli.ParseApproval(answer), runnerv1.Approval_APPROVAL_DENY)
}

// relayRequests puts a run's requests to the user, one at a time, until the run stops.
func (t *toolbox) relayRequests(user person, id string) {
	var asking string
	withdraw := func() {}
	// It fails only when the connection ends, and that interrupts the run.
	_ = rpc.WaitForRun(t.lifetime, t.runner, id, func(run *runnerv1.Run) {
		open := run.GetRequests()
		if slices.ContainsFunc(open, func(request *runnerv1.Request) bool { return request.GetId() == asking }) {
			return
		}
		withdraw()
		if len(open) > 0 && run.IsLive() {
			ctx, cancel := context.WithCancel(t.lifetime)
			asking, withdraw = open[0].GetId(), cancel
			go t.relayRequest(ctx, user, run, open[0])
		}
	})
	withdraw()
}

// relayRequest asks about one request. An answer that comes too late is dropped by the runner.
func (t *toolbox) relayRequest(ctx context.Context, user person, run *runnerv1.Run, request *runnerv1.Request) {
	answer := &runnerv1.AnswerRequestRequest{Id: run.GetId(), RequestId: request.GetId(), Actor: cli.Actor("mcp")}
	if action := request.GetAction(); action != nil {
		message := fmt.Sprintf("%s, in the workflow %s, asks to use %s:\n\n%s\n%s", cli.Line(cmp.Or(request.GetLabel(), "An agent")),
			cli.Line(run.GetName()), action.GetTool(), cmp.Or(action.GetCommand(), action.GetSummary()), action.GetDetail())
		answer.Approval = user.approve(ctx, strings.TrimSpace(launch.Printable(message)), request.GetAllowRule(), true)
	} else {
		answer.Answer = user.ask(ctx, request.GetQuestion(), "Answer", request.GetChoices())
	}
	switch {
	case ctx.Err() != nil:
	case request.GetAction() == nil && strings.TrimSpace(answer.GetAnswer()) == "":
		_, _ = t.runner.PauseRun(t.lifetime, &runnerv1.PauseRunRequest{Id: run.GetId()}) // silence is no answer
	default:
		_, _ = t.runner.AnswerRequest(t.lifetime, answer)
	}
}
