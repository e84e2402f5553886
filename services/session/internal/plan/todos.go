package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The statuses of a todo.
const (
	Pending    = "pending"
	InProgress = "in_progress"
	Completed  = "completed"
)

const maxIDLength = 500

// Todo is one step.
type Todo struct {
	ID      string `json:"id"`
	Content string `json:"content"`
	Status  string `json:"status"`
	// BlockedBy is nil where the model left it out.
	BlockedBy []string `json:"blockedBy,omitempty"`
}

// UnmarshalJSON reads the ids as GivenID does.
func (t *Todo) UnmarshalJSON(data []byte) error {
	var given struct {
		ID              GivenID
		Content, Status string
		BlockedBy       []GivenID
	}
	if err := json.Unmarshal(data, &given); err != nil {
		return err
	}
	*t = Todo{ID: string(given.ID), Content: given.Content, Status: given.Status}
	if given.BlockedBy != nil {
		t.BlockedBy = make([]string, len(given.BlockedBy))
	}
	for i, id := range given.BlockedBy {
		t.BlockedBy[i] = string(id)
	}
	return nil
}

// GivenID is a todo's id in a model's call. Models number their steps, and send 1 for "1" whatever the schema says.
type GivenID string

// UnmarshalJSON takes a string, or a number as it is written.
func (id *GivenID) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || '0' <= data[0] && data[0] <= '9' {
		*id = GivenID(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

// Todos is a whole list, in its order.
type Todos []Todo

// CheckID validates a todo's id.
func CheckID(id string) error {
	if strings.TrimSpace(id) == "" || utf8.RuneCountInString(id) > maxIDLength {
		return fmt.Errorf("a todo's id must have 1 to %d characters and not be blank", maxIDLength)
	}
	return nil
}

// Check validates a list as the model wrote it.
func (todos Todos) Check() error {
	byID := todos.byID()
	seen := map[string]bool{}
	for _, todo := range todos {
		if err := CheckID(todo.ID); err != nil {
			return err
		}
		if seen[todo.ID] {
			return fmt.Errorf("two todos have the id %q", todo.ID)
		}
		seen[todo.ID] = true
		if err := todo.check(byID); err != nil {
			return fmt.Errorf("todo %q: %w", todo.ID, err)
		}
	}
	if stuck := todos.inCycle(); len(stuck) > 0 {
		return fmt.Errorf("blockedBy forms a cycle, which holds up %s", strings.Join(stuck, ", "))
	}
	return nil
}

func (t Todo) check(byID map[string]Todo) error {
	if strings.TrimSpace(t.Content) == "" {
		return errors.New("content is blank")
	}
	if t.Status != Pending && t.Status != InProgress && t.Status != Completed {
		return fmt.Errorf("status must be pending, in_progress or completed, not %q", t.Status)
	}
	seen := map[string]bool{}
	for _, id := range t.BlockedBy {
		switch _, listed := byID[id]; {
		case id == t.ID:
			return errors.New("it cannot be blocked by itself")
		case !listed:
			return fmt.Errorf("blockedBy names %q, which is not in the list", id)
		case seen[id]:
			return fmt.Errorf("blockedBy names %q twice", id)
		}
		seen[id] = true
	}
	return nil
}

// inCycle gives the ids that no order of work reaches.
func (todos Todos) inCycle() []string {
	waitsFor, unblocks := map[string]int{}, map[string][]string{}
	var ready []string
	for _, todo := range todos {
		if waitsFor[todo.ID] = len(todo.BlockedBy); len(todo.BlockedBy) == 0 {
			ready = append(ready, todo.ID)
		}
		for _, id := range todo.BlockedBy {
			unblocks[id] = append(unblocks[id], todo.ID)
		}
	}
	for ; len(ready) > 0; ready = ready[1:] {
		for _, id := range unblocks[ready[0]] {
			if waitsFor[id]--; waitsFor[id] == 0 {
				ready = append(ready, id)
			}
		}
	}
	return slices.DeleteFunc(todos.ids(), func(id string) bool { return waitsFor[id] == 0 })
}

// inherit fills in omitted edges from the previous list, unless that would form a cycle.
func (todos Todos) inherit(previous Todos) Todos {
	before, now := previous.byID(), todos.byID()
	merged := slices.Clone(todos)
	for i, todo := range merged {
		if todo.BlockedBy == nil {
			merged[i].BlockedBy = slices.DeleteFunc(slices.Clone(before[todo.ID].BlockedBy), func(id string) bool {
				_, listed := now[id]
				return !listed
			})
		}
	}
	if len(merged.inCycle()) > 0 {
		return todos
	}
	return merged
}

// all holds for an empty list too.
func (todos Todos) all(status string) bool {
	return !slices.ContainsFunc(todos, func(todo Todo) bool { return todo.Status != status })
}

func (todos Todos) ids() []string {
	ids := make([]string, len(todos))
	for i, todo := range todos {
		ids[i] = todo.ID
	}
	return ids
}

func (todos Todos) byID() map[string]Todo {
	byID := make(map[string]Todo, len(todos))
	for _, todo := range todos {
		byID[todo.ID] = todo
	}
	return byID
}

// sameWork compares all but the status.
func sameWork(a, b Todo) bool {
	return a.ID == b.ID && a.Content == b.Content &&
		slices.Equal(slices.Sorted(slices.Values(a.BlockedBy)), slices.Sorted(slices.Values(b.BlockedBy)))
}
