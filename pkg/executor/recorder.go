package executor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/secret"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// maxSaidBytes ends a program that talks without end.
const maxSaidBytes = 16 << 20

// toolCall is a call of the program's, from the first word of it to its result.
type toolCall struct {
	description
	id string
	// turn holds what the model said before the call. It is nil once it is in the transcript.
	turn *agentv1.Message
	// These two are set once the call is described in full.
	stored *agentv1.ToolCall
	action *agentv1.Action

	began, granted, ended bool
}

// recorder turns a session's updates into the transcript that an agent of Skein's own would have.
type recorder struct {
	*spec
	host  agent.Host
	meter meter

	// text and reasoning have come since the last tool call.
	text, reasoning strings.Builder
	calls           map[string]*toolCall
	// open has the calls without a result, in order.
	open    []*toolCall
	turns   int
	notices []string
}

func (r *recorder) append(m *agentv1.Message) {
	m.Time = timestamppb.Now()
	r.host.Append(m)
}

func (r *recorder) storable(text string) string { return plaintext.Valid(r.credentials.Replace(text)) }

// chunk adds to the model's words or thoughts.
func (r *recorder) chunk(to *strings.Builder, update gjson.Result, activity string) error {
	text := update.Get("content.text").String()
	if slices.ContainsFunc(r.program.Notices, func(start string) bool { return strings.HasPrefix(text, start) }) {
		r.notices = append(r.notices, fmt.Sprintf("The executor %s says: %s", r.Name, tools.Summary(text)))
		return nil
	}
	// A subagent's words are not the agent's answer.
	if text == "" || first(update, "_meta.claudeCode.parentToolUseId", "_meta.parentToolCallId") != "" {
		return nil
	}
	to.WriteString(text)
	r.meter.said += len(text)
	r.host.Observe(agent.Activity{Text: activity})
	if to.Len() > maxSaidBytes {
		return fmt.Errorf("sent a message of more than %d MB", maxSaidBytes>>20)
	}
	return nil
}

// endParagraph is for a change to the program's list of things to do. That is a tool call to its model, but is not
// reported as one, so the words on both sides would run together. The answer may be on either side.
func (r *recorder) endParagraph() {
	if said := r.text.String(); said != "" && !strings.HasSuffix(said, "\n\n") {
		r.text.WriteString("\n\n")
	}
}

// takeTurn gives what has been said since the last tool call.
func (r *recorder) takeTurn() *agentv1.Message {
	turn := &agentv1.Message{
		Role: agentv1.Role_ROLE_ASSISTANT, Model: r.label(),
		Text: r.storable(r.text.String()), Reasoning: r.storable(r.reasoning.String()),
	}
	r.text.Reset()
	r.reasoning.Reset()
	return turn
}

// describe adds what an update or a request says of a tool call.
func (r *recorder) describe(fields gjson.Result, isNew bool) *toolCall {
	id := first(fields, "toolCallId")
	call := r.calls[id]
	// Some models number their calls anew in each turn.
	if call == nil || call.ended && isNew {
		if len(r.open) == 0 {
			r.turns++
		}
		call = &toolCall{id: id, turn: r.takeTurn()}
		r.calls[id], r.open = call, append(r.open, call)
	}
	if !call.ended {
		call.update(fields)
		call.began = call.began || call.status == "in_progress"
	}
	return call
}

// announce works out the call's action, and the first time records the turn that made it.
func (r *recorder) announce(call *toolCall) {
	call.action = r.actionOf(&call.description)
	call.action.Summary, call.action.Detail = r.storable(call.action.Summary), r.storable(call.action.Detail)
	call.stored = &agentv1.ToolCall{Id: call.id, Name: call.action.Tool, ArgumentsJson: call.arguments(call.action)}
	if turn := call.turn; turn != nil {
		r.meter.said += len(call.stored.ArgumentsJson)
		// Hooks get the arguments as they are, since one may be looking for keys.
		redacted := &agentv1.ToolCall{Id: call.id, Name: call.stored.Name, ArgumentsJson: r.storable(call.stored.ArgumentsJson)}
		turn.ToolCalls, turn.Usage, call.turn = []*agentv1.ToolCall{redacted}, r.meter.take(), nil
		r.append(turn)
	}
	r.host.Observe(agent.Activity{Text: strings.TrimSpace(call.action.Tool + " " + call.action.Summary)})
}

func (r *recorder) start(call *toolCall, writes bool) {
	r.append(&agentv1.Message{Role: agentv1.Role_ROLE_TOOL_START, ToolCallId: call.id, ToolName: call.stored.Name, Writes: writes})
}

// end records a call's result, or with a refusal that it never ran.
func (r *recorder) end(call *toolCall, refusal *agentv1.Refusal) {
	result := &agentv1.Message{Role: agentv1.Role_ROLE_TOOL, ToolCallId: call.id, ToolName: call.stored.Name, Refusal: refusal}
	switch {
	case refusal != nil:
		r.redactAction(refusal.GetAction())
		refusal.Reason, refusal.AllowRule = r.storable(refusal.GetReason()), r.storable(refusal.GetAllowRule())
		result.Text, result.IsError = describeRefusal(refusal), true
	case call.finished():
		result.Text, result.IsError = tools.Success(secret.Redact(call.result())).Text, call.status == "failed"
	default:
		result.Text, result.IsError = "The program gave no result for this call, so its outcome is unknown.", true
	}
	r.append(result)
	r.open = slices.DeleteFunc(r.open, func(open *toolCall) bool { return open == call })
	*call = toolCall{id: call.id, ended: true} // its texts can be large
}

func (d *description) finished() bool { return d.status == "completed" || d.status == "failed" }

func describeRefusal(refusal *agentv1.Refusal) string {
	return fmt.Sprintf(refusedCall, strings.TrimRight(refusal.GetReason(), "."))
}

// endPrompt records the last words of a prompt and what it used, and gives the words. Those of a prompt that was cut off are dropped.
func (r *recorder) endPrompt(response gjson.Result, whole bool) string {
	r.meter.promptEnded(response)
	turn := r.takeTurn()
	turn.Usage = r.meter.take()
	if whole && turn.Text+turn.Reasoning != "" {
		r.turns++
		r.append(turn)
		return strings.TrimSpace(turn.Text)
	}
	if turn.Usage != nil {
		r.append(&agentv1.Message{Role: agentv1.Role_ROLE_NOTE, Text: "The turn ended without an answer.", Usage: turn.Usage})
	}
	return ""
}
