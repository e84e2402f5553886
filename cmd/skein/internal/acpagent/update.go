package acpagent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/apijson"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// call is a tool call that has not ended.
type call struct {
	// path is set for a call that reads or changes one file.
	path     string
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
		if changed, ok := p.Diff(); ok && changed.Hunks != "" && s.calls[p.ID] != nil {
			update["content"] = diffContent(s.calls[p.ID].path, changed.Hunks)
		}
		if p.Ended() {
			delete(s.calls, p.ID)
		}
	}
	s.send(update)
}

// beginCall adds what lets an editor open the file.
func (s *session) beginCall(started sessionevent.Call, update object) *call {
	c, path := &call{}, started.Argument("file_path")
	if path == "" || started.Kind != sessionevent.ToolRead && started.Kind != sessionevent.ToolEdit {
		return c
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.workspace, path)
	}
	update["locations"] = []object{{"path": path}}
	c.path = path
	return c
}

// diffContent gives each hunk of a unified diff as the protocol's diff, which has the text before and after.
func diffContent(path, hunks string) (content []object) {
	for hunk := range strings.SplitSeq(hunks, "\n@@") {
		var before, after strings.Builder
		_, body, _ := strings.Cut(hunk, "\n")
		for line := range strings.Lines(strings.TrimSuffix(body, "\n") + "\n") {
			if line[0] == ' ' || line[0] == '-' {
				before.WriteString(line[1:])
			}
			if line[0] == ' ' || line[0] == '+' {
				after.WriteString(line[1:])
			}
		}
		content = append(content, object{"type": "diff", "path": path, "oldText": before.String(), "newText": after.String()})
	}
	return content
}

// showProgress keeps a line on the call that waits for an agent or a run.
func (s *session) showProgress(task *sessionv1.Task) {
	c := s.calls[task.GetToolUseId()]
	if c == nil || task.Status != sessionevent.TaskRunning {
		return
	}
	line := plaintext.Count(task.Stats.GetToolUses(), "tool call")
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
