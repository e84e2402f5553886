package chatcmd

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const progressWidth = 160

// outcome is what `chat -p --json` prints. Every key is always there.
type outcome struct {
	SessionID string `json:"sessionId"`
	// Status is completed, failed or cancelled.
	Status string `json:"status"`
	// Result holds the answer, and one more for each turn that background work started.
	Result  string    `json:"result"`
	Error   *string   `json:"error"`
	Refused []refusal `json:"refused"`
	Tasks   []task    `json:"tasks"`
	// Tokens counts input and output, those of agents and runs included.
	Tokens int64 `json:"tokens"`
}

type refusal struct {
	Tool      string `json:"tool"`
	Action    string `json:"action"`
	AllowRule string `json:"allowRule,omitempty"`
}

type task struct {
	Kind   string `json:"kind"`
	ID     string `json:"id"`
	Label  string `json:"label"`
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
	// Failures counts a run's failed agents, or an agent's or a run's refused calls.
	Failures int32 `json:"failures"`
}

// tally folds a headless session's events into its outcome, and shows progress on the way.
type tally struct {
	outcome
	promptID string
	progress io.Writer
	// answers, if set, gets each turn's answer.
	answers io.Writer

	answered bool
	// text is the model's latest message, which is the answer unless a tool call follows it.
	text      strings.Builder
	messageID string
	titles    map[string]string
	taskIDs   []string
	warned    []string
}

func newTally(sessionID string, progress io.Writer) *tally {
	return &tally{
		outcome:  outcome{SessionID: sessionID, Status: "completed", Refused: []refusal{}, Tasks: []task{}},
		progress: progress, titles: map[string]string{},
	}
}

func (t *tally) show(format string, args ...any) {
	fmt.Fprintln(t.progress, cli.Text(fmt.Sprintf(format, args...)))
}

func (t *tally) warn(text string) {
	t.warned = append(t.warned, text)
	t.show("warning: %s", text)
}

// add reports whether the prompt has been answered and all its work is over.
func (t *tally) add(event *sessionv1.Event) (done bool) {
	switch p := sessionevent.Decode(event).(type) {
	case sessionevent.AgentText:
		if p.MessageID != t.messageID {
			t.messageID = p.MessageID
			t.text.Reset()
		}
		t.text.WriteString(p.Text)
	case sessionevent.MessageDiscarded:
		t.text.Reset()
	case sessionevent.TaskNotification:
		t.show("%s", report.Clip(p.Summary, progressWidth))
	case sessionevent.CallStarted:
		if said := t.takeText(); said != "" {
			t.show("%s", said)
		}
	case sessionevent.CallUpdated:
		t.updateCall(p.Call)
	case sessionevent.ModelWaiting:
		t.show("waiting for the model: %s", report.Clip(p.Reason, 2*progressWidth))
	case sessionevent.Warning:
		t.warn(p.Text)
	case sessionevent.TurnEnded:
		t.Tokens += model.TotalTokens(p.Usage)
		t.answered = t.answered || p.PromptID == t.promptID
		t.endTurn(p)
	case sessionevent.Idle:
		return t.answered
	case sessionevent.Closed:
		t.Status = "cancelled"
		return true
	}
	return false
}

func (t *tally) endTurn(ended sessionevent.TurnEnded) {
	answer := t.takeText()
	switch {
	case ended.Failure != nil:
		t.Status, t.Error = "failed", &ended.Failure.Message
		if !slices.Contains(t.warned, ended.Failure.Message) {
			t.show("skein: %s", ended.Failure.Message)
		}
	case ended.Cancelled:
		t.Status = "cancelled"
	case answer != "":
		if t.Result != "" {
			answer = "\n" + answer
			t.Result += "\n"
		}
		if t.Result += answer; t.answers != nil {
			fmt.Fprintln(t.answers, cli.Text(answer))
		}
	}
}

func (t *tally) takeText() string {
	defer t.text.Reset()
	return strings.TrimSpace(t.text.String())
}

func (t *tally) updateCall(call sessionevent.Call) {
	if call.Title != "" {
		t.titles[call.ID] = call.Title
	}
	title := t.titles[call.ID]
	switch {
	case call.TaskID != "":
		t.taskIDs = append(t.taskIDs, call.TaskID)
		t.show("  started %s", call.TaskID)
	case call.Status == sessionevent.CallInProgress:
		t.show("%s %s", call.Tool, report.Clip(title, progressWidth))
	case call.Refused:
		t.refused(call.Tool, title, call.AllowRule)
	case call.Status == sessionevent.CallFailed && call.Result != "":
		t.show("%s failed: %s", cli.Line(call.Tool), report.Clip(call.Result, 2*progressWidth))
	}
}

func (t *tally) refused(tool, action, rule string) {
	t.Refused = append(t.Refused, refusal{tool, action, rule})
	t.show("refused: %s %s", tool, report.Clip(action, progressWidth))
	if rule != "" {
		t.show("  this rule would allow it: %s", cli.Line(rule))
	}
}

// addTasks reads how the agents and runs that the prompt started have ended. The model's answer need not say.
func (t *tally) addTasks(ctx context.Context, sessions sessionv1.SessionServiceClient, runner runnerv1.RunnerServiceClient) error {
	agents, err := sessions.ListAgents(ctx, &sessionv1.ListAgentsRequest{SessionId: t.SessionID})
	if err != nil {
		return err
	}
	for i, id := range t.taskIDs {
		var ended task
		if slices.Index(t.taskIDs, id) < i {
			continue // a run that was resumed
		}
		if at := slices.IndexFunc(agents.Tasks, func(a *sessionv1.Task) bool { return a.Id == id }); at >= 0 {
			a := agents.Tasks[at]
			ended = task{Kind: "agent", ID: id, Label: a.Label, Status: a.Status, Error: a.GetError(), Failures: a.Stats.Refusals}
			t.Tokens += int64(a.Stats.TotalTokens)
		} else {
			got, err := runner.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
			if err != nil {
				return err
			}
			run := got.Run
			ended = task{
				Kind: "workflow", ID: id, Label: run.Name,
				Status: plaintext.EnumWord(run.Status), Error: run.Error, Failures: run.FailureCount,
			}
			t.Tokens += model.TotalTokens(run.Usage)
		}
		if t.Tasks = append(t.Tasks, ended); ended.troubled() {
			failures := plaintext.Count(ended.Failures, "failure")
			t.show("%s %s (%s) is %s, with %s", ended.Kind, cli.Line(ended.Label), id, ended.Status, failures)
		}
	}
	return nil
}

func (t task) troubled() bool { return t.Status != "completed" || t.Failures > 0 }

func (t *tally) exit() error {
	switch {
	case t.Status == "cancelled":
		return cli.ExitInterrupted
	case t.Status == "failed":
		return cli.ExitFailed
	case len(t.Refused) > 0 || slices.ContainsFunc(t.Tasks, task.troubled):
		return cli.ExitPartial
	}
	return nil
}
