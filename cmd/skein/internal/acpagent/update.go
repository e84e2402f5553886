package acpagent

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/apijson"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// call is a tool call that has not ended.
type call struct {
	// diff is set for an edit.
	diff     object
	progress string
}

func (s *session) update(u *sessionv1.Update) {
	update := apijson.Object(u)
	switch u.SessionUpdate {
	case "message_discarded":
		s.say("*The answer broke off, and starts again.*")
		return
	case "task_notification":
		s.say(plaintext.CodeBlock(u.Content.GetText()))
		return
	case "tool_call":
		s.calls[u.ToolCallId] = s.beginCall(u, update)
	case "tool_call_update":
		if text := sessionevent.Text(u.ToolContent); text != "" {
			update["content"] = plainContent(text)
		}
		if c := s.calls[u.ToolCallId]; c != nil && c.diff != nil && u.Status == "completed" {
			update["content"] = []object{c.diff}
		}
		if sessionevent.Ended(u) {
			delete(s.calls, u.ToolCallId)
		}
	}
	s.send(update)
}

// beginCall adds what lets an editor open the file, and show the change.
func (s *session) beginCall(u *sessionv1.Update, update object) *call {
	c, path := &call{}, sessionevent.Argument(u, "file_path")
	if path == "" || u.Kind != "read" && u.Kind != "edit" {
		return c
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.workspace, path)
	}
	update["locations"] = []object{{"path": path}}
	if u.Meta.GetToolName() == "edit" {
		c.diff = object{"type": "diff", "path": path, "oldText": sessionevent.Argument(u, "old_string"), "newText": sessionevent.Argument(u, "new_string")}
	}
	return c
}

// showProgress keeps a line on the call that waits for an agent or a run.
func (s *session) showProgress(task *sessionv1.Task) {
	c := s.calls[task.GetToolUseId()]
	if c == nil || task.Status != "running" {
		return
	}
	line := report.Count(task.Stats.GetToolUses(), "tool call")
	if task.Kind == "workflow" {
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
