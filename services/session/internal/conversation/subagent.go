package conversation

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

const keptActivities = 5

// subagent is one launch of the agent tool, with a transcript of its own.
type subagent struct {
	id     string
	host   *host
	cancel context.CancelCauseFunc
	done   chan struct{}
	// answer is for the model, and may be read once done is closed.
	answer string

	mu sync.Mutex
	// task is replaced and never changed, since watchers hold it.
	task *sessionv1.Task
}

func transcriptID(sessionID, taskID string) string { return sessionID + "~" + taskID }

func splitTranscriptID(id string) (sessionID, taskID string, ok bool) { return strings.Cut(id, "~") }

// agentLog gives nil unless the agent is at work here. The session may be nil.
func (s *Session) agentLog(taskID string) *transcript.Log {
	if a := s.agent(taskID); a != nil {
		return a.host.log
	}
	return nil
}

func (s *Session) agent(taskID string) *subagent {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.agents[taskID]
}

func (s *Session) startAgent(ctx context.Context, env *environment, callID string, args agentArgs, spec agent.Spec) (*subagent, error) {
	id := "agent_" + strings.ReplaceAll(uuid.NewString(), "-", "")[:12]
	own := store.Record{ID: transcriptID(s.id, id), ParentID: s.id, Workspace: env.snapshot.Workspace, State: store.State{Name: args.Description, Created: time.Now()}}
	if err := s.manager.Store.Create(ctx, own); err != nil {
		return nil, err
	}
	a := &subagent{id: id, done: make(chan struct{}), task: &sessionv1.Task{
		Kind: "agent", Id: id, Label: args.Description, Description: args.Description, Status: "running", StartTime: Now(),
		ToolUseId: &callID, IsBackgrounded: args.background(), SubagentType: args.Type, Prompt: args.Prompt,
		TodoId: optional(string(args.TodoID)), Stats: &sessionv1.AgentStats{}, TranscriptSessionId: own.ID,
		OutputFile: optional(s.manager.outputFile(s.id, id)),
	}}
	a.host = &host{session: s, log: s.openLog(own.ID, 0), policy: env.policy, promptID: id, subagent: a}
	ctx, a.cancel = context.WithCancelCause(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	// The agent takes the session's mutex first, so it starts after its transcript does.
	if !s.spawn(func() {
		s.touch()
		answer, err := a.work(ctx, env, args, spec)
		a.finish(ctx, own.State, answer, err)
	}) {
		a.cancel(nil)
		return nil, s.ctx.Err()
	}
	s.agents[id] = a
	a.host.add(store.Batch{Agents: []*sessionv1.Task{a.change(func(*sessionv1.Task) {})}, Events: []*sessionv1.Event{
		event("turn_started", &sessionv1.EventData{PromptId: id}), textUpdate("user_message_chunk", "", args.Prompt),
	}})
	return a, nil
}

// work gives what there is of an answer even with an error.
func (a *subagent) work(ctx context.Context, env *environment, args agentArgs, spec agent.Spec) (answer string, err error) {
	s, workspace := a.host.session, env.snapshot.Workspace
	if err := env.agentSlots.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer env.agentSlots.Release(1)

	switch {
	case args.WorkingDir != "":
		root, err := gitrepo.LinkedWorktree(ctx, workspace, args.WorkingDir)
		if err != nil {
			return "", &turnError{"model_failed", err.Error()}
		}
		spec.Env = env.kit.Env(root)
	case args.Isolation != "":
		tree, err := gitrepo.AddWorktree(ctx, workspace, filepath.Join(s.manager.Home, "worktrees", a.id), "skein/"+a.id)
		if err != nil {
			return "", &turnError{"model_failed", err.Error()}
		}
		defer func() { answer += leaveWorktree(tree, workspace) }()
		spec.Env = env.kit.Env(tree.Root(workspace))
	}

	spec.Tools, spec.Identity.Session = s.recordingArtifacts(spec.Tools), s.id
	prompt := message(agentv1.Role_ROLE_USER, args.Prompt)
	a.host.Append(prompt)
	outcome, err := agent.Run(ctx, spec, []*agentv1.Message{prompt}, a.host)
	a.host.warn(outcome.Warnings)
	if err == nil && outcome.Failure != "" {
		err = &turnError{"model_failed", outcome.Failure}
	}
	return outcome.Text, err
}

// leaveWorktree says where the changes are, if there are any.
func leaveWorktree(tree gitrepo.Worktree, workspace string) string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if removed, _ := tree.RemoveIfUnchanged(ctx, workspace); removed {
		return ""
	}
	return fmt.Sprintf("\n\n[The agent's worktree was kept: %s, on the branch %s.]", tree.Path, tree.Branch)
}

func (a *subagent) finish(ctx context.Context, state store.State, answer string, err error) {
	h, s := a.host, a.host.session
	err = h.conclude(ctx, err)
	a.cancel(nil)
	task := a.change(func(task *sessionv1.Task) { endTask(task, Now(), err) })
	a.answer = answerText(task, answer)
	state.Closed = true
	h.add(store.Batch{State: &state, Agents: []*sessionv1.Task{task}, Events: []*sessionv1.Event{
		turnEnded(a.id, err, h.usage), event("session_closed", &sessionv1.EventData{}),
	}})
	_ = h.log.Commit() // the log reports a failure, and stops the session

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.agents, a.id)
	if task.IsBackgrounded {
		s.notify(agentNotice(task, a.answer, errors.Is(err, errCancelled) || errors.Is(err, errInterrupted)))
	}
	s.save()
	s.advance()
	close(a.done)
}

func endTask(task *sessionv1.Task, at float64, err error) {
	task.Status, task.EndTime = "completed", &at
	task.RuntimeMs, task.Stats.DurationMs = at-task.StartTime, at-task.StartTime
	switch {
	case errors.Is(err, errCancelled):
		task.Status = "cancelled"
	case err != nil:
		task.Status, task.Error = "failed", optional(plaintext.Valid(err.Error()))
	}
}

func answerText(task *sessionv1.Task, answer string) string {
	if refused := task.Stats.Refusals; refused > 0 {
		answer += fmt.Sprintf("\n\n[Calls of the agent's that were refused: %d.]", refused)
	}
	if task.Status == "completed" {
		return plaintext.Valid(answer)
	}
	text := "The user cancelled the agent."
	if task.Error != nil {
		text = "The agent failed: " + *task.Error
	}
	if answer != "" {
		text += "\nIts work is unfinished. It last said: " + answer
	}
	return plaintext.Valid(text)
}

func agentNotice(task *sessionv1.Task, answer string, quiet bool) store.Notice {
	summary := "Agent " + plaintext.Quote(task.Label) + " " + task.Status
	var elements []string
	if task.TodoId != nil {
		elements = append(elements, launch.Element("todo-id", *task.TodoId))
	}
	elements = append(elements, launch.Element("result", answer))
	return store.Notice{TaskID: task.Id, Summary: summary, Text: launch.TaskNotification("agent", task.Id, task.Status, summary, elements...), Quiet: quiet}
}

func (a *subagent) snapshot() *sessionv1.Task {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.task
}

// change publishes a new state of the task.
func (a *subagent) change(edit func(*sessionv1.Task)) *sessionv1.Task {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.task = upToNow(a.task)
	edit(a.task)
	s := a.host.session
	s.manager.Transcripts.Publish(s.id, a.id, a.task)
	return a.task
}

// upToNow copies a running agent's task, with the time that it has taken so far.
func upToNow(task *sessionv1.Task) *sessionv1.Task {
	task = proto.CloneOf(task)
	task.RuntimeMs = Now() - task.StartTime
	task.Stats.DurationMs = task.RuntimeMs
	return task
}

func (a *subagent) count(usage *agentv1.Usage, latest *agentv1.Message) *sessionv1.Task {
	return a.change(func(task *sessionv1.Task) {
		task.Stats.TotalTokens, task.Stats.OutputTokens = float64(model.TotalTokens(usage)), float64(usage.GetOutputTokens())
		task.Stats.ToolUses += int32(len(latest.ToolCalls))
		if latest.Refusal != nil {
			task.Stats.Refusals++
		}
	})
}

func (a *subagent) did(tool, summary string) {
	a.change(func(task *sessionv1.Task) {
		recent := append(task.RecentActivities, &sessionv1.Activity{Name: tool, Description: plaintext.ClipRunes(plaintext.Valid(summary), 200), At: Now()})
		task.RecentActivities = recent[max(0, len(recent)-keptActivities):]
	})
}
