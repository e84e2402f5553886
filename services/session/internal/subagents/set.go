// Package subagents runs the agents that a conversation launches, each with a transcript of its own.
package subagents

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/sessionevent"
	"github.com/skein/skein/pkg/worktree"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/artifacts"
	"github.com/skein/skein/services/session/internal/lifetime"
	"github.com/skein/skein/services/session/internal/recorder"
	"github.com/skein/skein/services/session/internal/requests"
	"github.com/skein/skein/services/session/internal/settings"
	"github.com/skein/skein/services/session/internal/state"
	"github.com/skein/skein/services/session/internal/store"
	"github.com/skein/skein/services/session/internal/transcript"
)

// Options are what a session's subagents need.
type Options struct {
	Session   *state.Session
	Inbox     *requests.Inbox
	Artifacts *artifacts.Tracker
	// Home is Skein's state folder.
	Home string
	// Publish gives the session's watchers a task's new state.
	Publish func(*sessionv1.Task)
	// Wake starts a turn for the news that a background agent has left. It is called with no lock held.
	Wake func()
}

// Set is the subagents of one loaded session.
type Set struct {
	Options
	worktrees *worktree.Set

	mu      sync.Mutex
	working map[string]*subagent
}

// NewSet returns a set with no agent at work.
func NewSet(o Options) *Set {
	return &Set{Options: o, worktrees: worktree.NewSet(o.Home, o.Session.Workspace, o.Session.ID), working: map[string]*subagent{}}
}

// Close frees what the set holds, once no agent is at work.
func (s *Set) Close() { s.worktrees.Close(s.Session.Lifetime.Context()) }

// TranscriptID names the read-only session that holds a subagent's transcript.
func TranscriptID(sessionID, taskID string) string { return sessionID + "~" + taskID }

// SplitTranscriptID is the inverse of TranscriptID.
func SplitTranscriptID(id string) (sessionID, taskID string, ok bool) { return strings.Cut(id, "~") }

// find gives nil unless the agent is at work.
func (s *Set) find(taskID string) *subagent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.working[taskID]
}

// Log gives the writer of an agent's transcript, or nil unless the agent is at work.
func (s *Set) Log(taskID string) *transcript.Log {
	if a := s.find(taskID); a != nil {
		return a.log
	}
	return nil
}

// Working gives the tasks of the agents that are at work, by id.
func (s *Set) Working() map[string]*sessionv1.Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	tasks := map[string]*sessionv1.Task{}
	for id, a := range s.working {
		tasks[id] = a.progress.Task()
	}
	return tasks
}

// Cancel stops an agent, and gives its task as it ended. It gives nil unless the agent was at work.
func (s *Set) Cancel(ctx context.Context, taskID string) (*sessionv1.Task, error) {
	a := s.find(taskID)
	if a == nil {
		return nil, nil
	}
	a.cancel(lifetime.ErrCancelled)
	select {
	case <-a.done:
		return a.progress.Task(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// start launches an agent, which works until ctx ends.
func (s *Set) start(ctx context.Context, env *settings.Environment, callID string, args arguments, spec agent.Spec) (*subagent, error) {
	session := s.Session
	id := "agent_" + strings.ReplaceAll(uuid.NewString(), "-", "")[:12]
	own := store.Record{
		ID: TranscriptID(session.ID, id), ParentID: session.ID, Workspace: session.Workspace,
		State: store.State{Name: args.Description, Created: time.Now()},
	}
	own.SetOwner(session.Record().Owner())
	if err := session.Store.Create(ctx, own); err != nil {
		return nil, err
	}
	task := &sessionv1.Task{
		Kind: sessionevent.TaskAgent, Id: id, Label: args.Description, Description: args.Description, Prompt: args.Prompt,
		Status: sessionevent.TaskRunning, StartTime: sessionevent.Now(), Stats: &sessionv1.AgentStats{},
		ToolUseId: &callID, IsBackgrounded: args.background(), SubagentType: args.Type, TodoId: state.Optional(string(args.TodoID)),
		TranscriptSessionId: own.ID, OutputFile: state.Optional(s.outputFile(id)),
	}
	a := &subagent{
		set: s, id: id, env: env, args: args, spec: spec, own: own.State, log: session.OpenLog(own.ID, 0), done: make(chan struct{}),
		progress: &progress{task: task, publish: s.Publish, logger: session.Logger},
	}
	a.recorder = recorder.ForSubagent(session, s.Inbox, a.log, id, a.progress)
	a.recorder.Policy, a.recorder.Model = env.Policy, spec.ModelID
	ctx, a.cancel = context.WithCancelCause(ctx)

	registered := make(chan struct{})
	defer close(registered)
	if !session.Lifetime.Go(func() { <-registered; a.run(ctx) }) {
		a.cancel(nil)
		return nil, session.Lifetime.Context().Err()
	}
	s.update(func(*state.Change) { s.working[id] = a })
	s.Publish(task)
	a.recorder.Add(store.Batch{Agents: []*sessionv1.Task{task}},
		sessionevent.TurnStarted{PromptID: id}, sessionevent.UserMessage{Text: args.Prompt})
	return a, nil
}

// ended takes an agent off the set. One in the background leaves its answer as news.
func (s *Set) ended(task *sessionv1.Task, answer string, cause error) {
	s.update(func(c *state.Change) {
		delete(s.working, task.Id)
		if task.IsBackgrounded {
			c.Notify(notice(task, answer, lifetime.CutShort(cause)))
		}
	})
	s.Wake()
}

// update is Session.Update for an edit of the set.
func (s *Set) update(edit func(*state.Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Session.Update(func(c *state.Change) {
		edit(c)
		c.Activity.Subagents = len(s.working)
	})
}

// OutputFolder holds the messages of a session's subagents, for hosts that read them from files.
func OutputFolder(home, sessionID string) string { return filepath.Join(home, "sessions", sessionID) }

// outputFile is empty with PostgreSQL, since one replica could not erase another's file.
func (s *Set) outputFile(taskID string) string {
	if s.Session.Store.Postgres() {
		return ""
	}
	return filepath.Join(OutputFolder(s.Home, s.Session.ID), taskID+".jsonl")
}
