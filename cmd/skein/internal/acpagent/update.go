package acpagent

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/apijson"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// call is a tool call that has not ended.
type call struct {
	// diff is set for an edit.
	diff     object
	progress string
}

// update passes on an event that has the shape of one of the protocol's updates, and ignores any other.
func (s *session) update(event *sessionv1.Event) {
	if event.Data.GetUpdate() == nil {
		return
	}
	update := apijson.Object(event.Data.Update)
	switch p := sessionevent.Decode(event).(type) {
	case sessionevent.MessageDiscarded:
		s.say("*The answer broke off, and starts again.*")
		return
	case sessionevent.TaskNotification:
		s.say(plaintext.CodeBlock(p.Summary))
		return
	case sessionevent.CallStarted:
		s.calls[p.ID] = s.beginCall(p.Call, update)
	case sessionevent.CallUpdated:
		if p.Result != "" {
			update["content"] = plainContent(p.Result)
		}
		if c := s.calls[p.ID]; c != nil && c.diff != nil && p.Status == sessionevent.CallCompleted {
			update["content"] = []object{c.diff}
		}
		if p.Ended() {
			delete(s.calls, p.ID)
		}
	}
	s.send(update)
}

// beginCall adds what lets an editor open the file, and show the change.
func (s *session) beginCall(started sessionevent.Call, update object) *call {
	c, path := &call{}, started.Argument("file_path")
	if path == "" || started.Kind != sessionevent.ToolRead && started.Kind != sessionevent.ToolEdit {
		return c
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.workspace, path)
	}
	update["locations"] = []object{{"path": path}}
	if started.Tool == rules.ToolEdit {
		c.diff = object{"type": "diff", "path": path, "oldText": started.Argument("old_string"), "newText": started.Argument("new_string")}
	}
	return c
}

// showProgress keeps a line on the call that waits for an agent or a run.
func (s *session) showProgress(task *sessionv1.Task) {
	c := s.calls[task.GetToolUseId()]
	if c == nil || task.Status != sessionevent.TaskRunning {
		return
	}
	line := report.Count(task.Stats.GetToolUses(), "tool call")
	if task.Kind == sessionevent.TaskWorkflow {
		line = fmt.Sprintf("%s: %d/%d agents", cmp.Or(task.CurrentPhase, task.Id), task.AgentsCompleted, task.AgentsDispatched)
	}
	if line != c.progress {
		c.progress = line
		s.send(object{"sessionUpdate": "tool_call_update", "toolCallId": task.GetToolUseId(), "content": plainContent(line)})
	}
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

// plainContent is fenced because editors read content as Markdown, in which part of a script could hide.
func plainContent(text string) []object {
	return []object{{"type": "content", "content": textBlock(plaintext.CodeBlock(text))}}
}
