package subagents

import (
	"context"
	"errors"
	"fmt"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/worktree"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/lifetime"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

// subagent is one launch of the agent tool.
type subagent struct {
	set  *Set
	id   string
	env  *settings.Environment
	args arguments
	spec agent.Spec
	// own is the state of the read-only session that holds its transcript.
	own      store.State
	log      *transcript.Log
	recorder *recorder.Recorder
	progress *progress

	cancel context.CancelCauseFunc
	done   chan struct{}
	// answer is for the model that launched it, and may be read once done is closed.
	answer string
}

func (a *subagent) run(ctx context.Context) {
	defer close(a.done)
	said, err := a.work(ctx)
	ended, cause := a.recorder.Finish(ctx, err)
	a.cancel(nil)
	task := a.progress.change(func(task *sessionv1.Task) { endTask(task, sessionevent.Now(), cause) })
	a.answer = answerText(task, said)
	a.own.Closed = true
	a.recorder.Add(store.Batch{State: &a.own, Agents: []*sessionv1.Task{task}}, ended, sessionevent.Closed{})
	_ = a.log.Commit() // the log reports a failure, and stops the session
	a.set.ended(task, a.answer, cause)
}

// work gives what there is of an answer even with an error.
func (a *subagent) work(ctx context.Context) (said string, err error) {
	if err := a.env.AgentSlots.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer a.env.AgentSlots.Release(1)

	visit, err := a.set.worktrees.Enter(ctx, worktree.Request{
		Name: a.id, Label: a.args.Description, Isolated: a.args.Isolation != "", WorkingDir: a.args.WorkingDir,
		OwnOnly: a.env.Snapshot.GetMember(),
	})
	if err != nil {
		return "", recorder.ModelFailed(err.Error())
	}
	defer func() {
		kept, err := visit.Leave(ctx)
		if err != nil {
			a.recorder.Warn(err.Error())
		}
		said += worktree.Note(kept)
	}()

	spec := a.spec
	spec.AgentID = a.id
	if visit.Root != "" {
		spec.Env = spec.Env.In(visit.Root)
	}
	spec.Tools, spec.Identity.Session = a.set.Artifacts.Wrap(spec.Tools), a.set.Session.ID
	prompt := recorder.Message(agentv1.Role_ROLE_USER, a.args.Prompt)
	a.recorder.Append(prompt)
	outcome, err := a.recorder.Run(ctx, spec, []*agentv1.Message{prompt})
	a.recorder.Warn(outcome.Warnings...)
	if err == nil && outcome.Failure != "" {
		err = recorder.ModelFailed(outcome.Failure)
	}
	return outcome.Text, err
}

func endTask(task *sessionv1.Task, at float64, cause error) {
	task.Status, task.EndTime, task.Waiting = sessionevent.TaskCompleted, &at, nil
	task.RuntimeMs, task.Stats.DurationMs = at-task.StartTime, at-task.StartTime
	switch {
	case errors.Is(cause, lifetime.ErrCancelled):
		task.Status = sessionevent.TaskCancelled
	case cause != nil:
		task.Status, task.Error = sessionevent.TaskFailed, state.Optional(plaintext.Valid(cause.Error()))
	}
}

// answerText is what the launching model is told: what the agent said, and all that keeps that from being complete.
func answerText(task *sessionv1.Task, said string) string {
	if refused := task.Stats.Refusals; refused > 0 {
		said += fmt.Sprintf("\n\n[Calls of the agent's that were refused: %d.]", refused)
	}
	if task.Status == sessionevent.TaskCompleted {
		return plaintext.Valid(said)
	}
	text := "The user cancelled the agent."
	if task.Error != nil {
		text = "The agent failed: " + *task.Error
	}
	if said != "" {
		text += "\nIts work is unfinished. It last said: " + said
	}
	return plaintext.Valid(text)
}

func notice(task *sessionv1.Task, answer string, quiet bool) store.Notice {
	summary := "Agent " + plaintext.Quote(task.Label) + " " + task.Status
	var elements []string
	if task.TodoId != nil {
		elements = append(elements, launch.Element("todo-id", *task.TodoId))
	}
	elements = append(elements, launch.Element("result", answer))
	text := launch.TaskNotification(sessionevent.TaskAgent, task.Id, task.Status, summary, elements...)
	return store.Notice{TaskID: task.Id, Summary: summary, Text: text, Quiet: quiet}
}
