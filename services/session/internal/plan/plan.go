// Package plan follows a session's todo list, and the revision of it that a person approves.
package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/skein/skein/pkg/sessionevent"
)

// State is a value: its methods never change what an earlier copy points to.
type State struct {
	ID       string    `json:"id,omitempty"`
	Todos    Todos     `json:"todos,omitempty"`
	Revision *Revision `json:"revision,omitempty"`
}

// Revision is the snapshot that an approval binds.
type Revision struct {
	PlanID       string `json:"planId"`
	SourceCallID string `json:"sourceCallId"`
	Todos        Todos  `json:"todos"`
	Approved     bool   `json:"approved,omitempty"`
}

// Write replaces the list with a checked one. With tracked, which is the
// Session Workflow setting, it gives the snapshot's approval if it is marked.
func (s *State) Write(todos Todos, callID string, tracked, planning bool) sessionevent.Approval {
	if s.Todos.all(Completed) {
		s.ID = uuid.NewString()
	} else {
		todos = todos.inherit(s.Todos)
	}
	s.Todos = todos

	bound := s.Revision
	switch {
	case !tracked:
		s.Revision = nil
		return ""
	case planning && len(todos) > 0 && todos.all(Pending):
		s.Revision = &Revision{PlanID: s.ID, SourceCallID: callID, Todos: todos}
	case bound == nil:
	case bound.PlanID != s.ID, len(todos) == 0, planning && !slices.EqualFunc(bound.Todos, todos, sameWork):
		s.Revision = nil
	}

	switch {
	case planning:
		return sessionevent.AwaitsApproval
	case s.Revision == nil:
		return ""
	case s.changed():
		return sessionevent.Changed
	}
	return sessionevent.Approved
}

// changed disregards the order, which does not alter the work.
func (s *State) changed() bool {
	approved := s.Revision.Todos.byID()
	return len(approved) != len(s.Todos) ||
		slices.ContainsFunc(s.Todos, func(todo Todo) bool { return !sameWork(todo, approved[todo.ID]) })
}

// Approve approves the bound revision, if there is one.
func (s *State) Approve() {
	if s.Revision != nil {
		approved := *s.Revision
		approved.Approved = true
		s.Revision = &approved
	}
}

// Admit decides whether an agent may start for a step, which may be empty. It
// is covered if the approval of the plan stands for the approval of its launch.
func (s *State) Admit(todoID string) (covered bool, err error) {
	switch {
	case s.Revision == nil:
		return false, nil
	case !s.Revision.Approved:
		return false, errors.New("no agent may start until the plan is approved: call exit_plan_mode first")
	case s.Todos.all(Completed):
		return false, nil
	}
	step, listed := s.Todos.byID()[todoID]
	if !listed {
		return false, fmt.Errorf("while the approved plan is unfinished, todo_id must be one of: %s", strings.Join(s.Todos.ids(), ", "))
	}
	// Nobody approved a step that was added or rewritten afterwards.
	return sameWork(step, s.Revision.Todos.byID()[todoID]), nil
}
