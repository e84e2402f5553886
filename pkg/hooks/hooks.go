// Package hooks runs the user's commands at an agent's events, with the input and the meaning of exit codes
// that Claude Code and Qwen Code give them.
package hooks

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// The events that Skein has.
const (
	PreToolUse         = "PreToolUse"
	PostToolUse        = "PostToolUse"
	PostToolUseFailure = "PostToolUseFailure"
	SubagentStart      = "SubagentStart"
	SubagentStop       = "SubagentStop"
	SessionStart       = "SessionStart"
	UserPromptSubmit   = "UserPromptSubmit"
	Stop               = "Stop"
)

// Events lists the events that Skein has.
func Events() []string {
	return []string{SessionStart, UserPromptSubmit, SubagentStart, PreToolUse, PostToolUse, PostToolUseFailure, SubagentStop, Stop}
}

// Runner holds the hooks of one run or session. It is safe for concurrent use.
type Runner struct {
	snapshot *configv1.Snapshot
	// life ends the hooks that run in the background.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	mu     sync.Mutex
	sets   map[*configv1.AgentType]*Set
	warned map[string]bool
	// transcripts has those of the agents at work, by id.
	transcripts map[string]*transcript
}

// NewRunner starts nothing until an event has a hook.
func NewRunner(snapshot *configv1.Snapshot) *Runner {
	life, end := context.WithCancel(context.Background())
	return &Runner{
		snapshot: snapshot, life: life, end: end,
		sets: map[*configv1.AgentType]*Set{}, warned: map[string]bool{}, transcripts: map[string]*transcript{},
	}
}

// Close ends the hooks that still run in the background.
func (r *Runner) Close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.background.Wait()
}

// For gives the hooks of an agent type or, with nil, of a session's own conversation. It gives nil if there are none.
func (r *Runner) For(kind *configv1.AgentType) *Set {
	if len(r.snapshot.GetHooks())+len(kind.GetHooks()) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sets[kind] == nil {
		set := &Set{runner: r, agentType: kind.GetName(), byEvent: map[string][]hook{}}
		for _, config := range slices.Concat(r.snapshot.GetHooks(), kind.GetHooks()) {
			matches, _ := compileMatcher(config) // the config service offers only those that compile
			set.byEvent[config.Event] = append(set.byEvent[config.Event], hook{config, matches})
		}
		r.sets[kind] = set
	}
	return r.sets[kind]
}

// unsaid keeps a hook that fails at every call from warning at every call.
func (r *Runner) unsaid(warnings []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(warnings, func(warning string) bool {
		cause, _, _ := strings.Cut(warning, outputMark)
		said := r.warned[cause]
		r.warned[cause] = true
		return said
	})
}

func (r *Runner) inBackground(run func(context.Context)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.life.Err() == nil {
		r.background.Go(func() { run(r.life) })
	}
}

func (r *Runner) transcriptOf(agentID string) *transcript {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.transcripts[agentID] == nil {
		r.transcripts[agentID] = &transcript{}
	}
	return r.transcripts[agentID]
}

// Set is the hooks that apply to one kind of agent. A nil Set has none.
type Set struct {
	runner    *Runner
	agentType string
	byEvent   map[string][]hook
}

type hook struct {
	*configv1.Hook
	matches func(name string) bool
}

// Caller is the agent that an event is about.
type Caller struct {
	// SessionID is the id of its run or session.
	SessionID string
	// AgentID is unique in the run or the session.
	AgentID string
	Env     *tools.Env
	// Messages gives its conversation so far, or is nil. It is called only when a hook is about to run.
	Messages func() ([]*agentv1.Message, error)
}

// Ended removes an agent's transcript. If a hook in the background may still read it, it stays until the launcher is closed.
func (s *Set) Ended(agentID string) {
	if s == nil {
		return
	}
	s.runner.mu.Lock()
	t := s.runner.transcripts[agentID]
	delete(s.runner.transcripts, agentID)
	s.runner.mu.Unlock()
	if t != nil && t.backgroundReaders.Load() == 0 {
		t.remove()
	}
}

// Has reports whether any hook is set for an event.
func (s *Set) Has(event string) bool { return s != nil && len(s.byEvent[event]) > 0 }

// Fire runs the event's hooks side by side, and joins their answers in the order of their definitions.
// A hook that fails, or runs out of time, only adds a warning. The error is ctx's.
func (s *Set) Fire(ctx context.Context, caller Caller, event Event) (Answer, error) {
	if !s.Has(event.Name) {
		return Answer{}, nil
	}
	selected := s.selectFor(caller, event)
	answers := make([]Answer, len(selected))
	var joined Answer
	var running sync.WaitGroup
	for i, h := range selected {
		run := invocation{hook: h, snapshot: s.runner.snapshot, env: caller.Env, event: event}
		t := s.runner.transcriptOf(caller.AgentID)
		var err error
		// A guard still runs when the disk is full.
		if run.transcript, err = t.update(h.Dialect, caller, s.agentType != ""); err != nil {
			run.transcript = os.DevNull
			joined.Warnings = append(joined.Warnings, "hooks got an empty transcript: "+files.Cause(err))
		}
		run.input = s.input(h, caller, event, run.transcript)
		if h.Background {
			t.backgroundReaders.Add(1)
			s.runner.inBackground(func(ctx context.Context) {
				defer t.backgroundReaders.Add(-1)
				run.answer(ctx)
			})
		} else {
			running.Go(func() { answers[i] = run.answer(ctx) })
		}
	}
	running.Wait()
	if err := ctx.Err(); err != nil {
		return Answer{}, err
	}
	for _, answer := range answers {
		joined.add(answer)
	}
	joined.Warnings = s.runner.unsaid(joined.Warnings)
	return joined, nil
}

func (s *Set) selectFor(caller Caller, event Event) (selected []*configv1.Hook) {
	for _, h := range s.byEvent[event.Name] {
		names := event.subjects(h.Dialect, s.agentType)
		if names != nil && !slices.ContainsFunc(names, h.matches) {
			continue
		}
		if h.Condition != "" && (event.Action == nil || !caller.Env.Policy.Matches(h.Condition, event.Action)) {
			continue
		}
		if !slices.ContainsFunc(selected, func(earlier *configv1.Hook) bool { return sameProgram(earlier, h.Hook) }) {
			selected = append(selected, h.Hook)
		}
	}
	return selected
}

// sameProgram holds for a hook that two files define, such as a project's and the user's. It runs once.
func sameProgram(a, b *configv1.Hook) bool {
	program := func(h *configv1.Hook) *configv1.Hook {
		return &configv1.Hook{Command: h.Command, Args: h.Args, Env: h.Env, Background: h.Background}
	}
	sameFolder := a.ProjectDirectory == b.ProjectDirectory || a.ProjectDirectory == "" || b.ProjectDirectory == ""
	return sameFolder && proto.Equal(program(a), program(b))
}
