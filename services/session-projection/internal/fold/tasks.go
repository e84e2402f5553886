package fold

import (
	"google.golang.org/protobuf/proto"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// tasks is the latest state of every subagent of the session, whichever plan it belongs to.
type tasks struct {
	byID map[string]*sessionv1.Task
	// byCall and children hold task ids.
	byCall   map[string]string
	children map[string][]string
}

func newTasks() *tasks {
	return &tasks{byID: map[string]*sessionv1.Task{}, byCall: map[string]string{}, children: map[string][]string{}}
}

// put keeps and returns a copy without the prompt, which can be long and would go out with every change.
func (t *tasks) put(given *sessionv1.Task) *sessionv1.Task {
	task := proto.CloneOf(given)
	task.Prompt = ""
	if _, known := t.byID[task.Id]; !known {
		if parent := task.GetParentAgentId(); parent != "" {
			t.children[parent] = append(t.children[parent], task.Id)
		} else {
			t.byCall[task.GetToolUseId()] = task.Id
		}
	}
	t.byID[task.Id] = task
	return task
}
