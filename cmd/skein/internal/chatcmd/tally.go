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
	data := event.Data
	switch event.Type {
	case "session_update":
		t.update(data.Update)
	case "warning":
		t.warn(data.Message)
	case "turn_complete", "turn_error":
		t.Tokens += model.TotalTokens(data.Usage)
		t.answered = t.answered || data.PromptId == t.promptID
		t.endTurn(event)
	case "session_idle":
		return t.answered
	case "session_closed":
		t.Status = "cancelled"
		return true
	}
	return false
}

func (t *tally) endTurn(event *sessionv1.Event) {
	answer := t.takeText()
	switch data := event.Data; {
	case event.Type == "turn_error":
		if t.Status, t.Error = "failed", &data.Message; !slices.Contains(t.warned, data.Message) {
			t.show("skein: %s", data.Message)
		}
	case data.StopReason == "cancelled":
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

func (t *tally) update(u *sessionv1.Update) {
	switch u.SessionUpdate {
	case "agent_message_chunk":
		if u.MessageId != t.messageID {
			t.messageID = u.MessageId
			t.text.Reset()
		}
		t.text.WriteString(u.Content.Text)
	case "message_discarded":
		t.text.Reset()
	case "task_notification":
		t.show("%s", report.Clip(u.Content.Text, progressWidth))
	case "tool_call":
		if said := t.takeText(); said != "" {
			t.show("%s", said)
		}
	case "tool_call_update":
		t.updateCall(u)
	}
}

func (t *tally) updateCall(u *sessionv1.Update) {
	tool := u.Meta.ToolName
	if u.Title != "" {
		t.titles[u.ToolCallId] = u.Title
	}
	title := t.titles[u.ToolCallId]
	switch {
	case u.Meta.TaskId != "":
		t.taskIDs = append(t.taskIDs, u.Meta.TaskId)
		t.show("  started %s", u.Meta.TaskId)
	case u.Status == "in_progress":
		t.show("%s %s", tool, report.Clip(title, progressWidth))
	case u.Meta.Refused:
		t.refused(tool, title, u.Meta.AllowRule)
	case u.Status == "failed" && len(u.ToolContent) > 0:
		t.show("%s failed: %s", cli.Line(tool), report.Clip(u.ToolContent[0].Content.Text, 2*progressWidth))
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
			ended = task{Kind: "workflow", ID: id, Label: run.Name, Status: plaintext.EnumWord(run.Status), Error: run.Error, Failures: run.FailureCount}
			t.Tokens += model.TotalTokens(run.Usage)
		}
		if t.Tasks = append(t.Tasks, ended); ended.troubled() {
			t.show("%s %s (%s) is %s, with %s", ended.Kind, cli.Line(ended.Label), id, ended.Status, report.Count(ended.Failures, "failure"))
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
