package executor

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// What a program is told.
const (
	briefing = "You are one agent in an automated workflow. No one can reply to you, so never ask a question. " +
		"Do the task below and nothing beyond it, and do not commit or push unless it says to. " +
		"Your last message is the answer, and all that its reader will see: make it complete, with no preamble, " +
		"and say what you could not do."
	schemaRequest = "When the work is done, your last message must be one JSON value, and nothing else, that matches this JSON Schema:\n"
	goOnNote      = "This is the task that you were given before. Go on with it from where you stopped, and give your final answer in full."
	earlierWork   = "Earlier work on this task made the calls below. Their effects remain, though the last may have been cut off. " +
		"Look at the present state, and do not repeat anything that must happen once, such as a push or a message.\n"
	refusedCall = "The call was refused and did not run: %s."
	refusedNote = " Do not try to get the same effect another way. Go on without it, and say in your answer what was left undone."
	silenceNote = "Your last message was empty. Go on with the task, or give your final answer."
	repairNote  = "Your answer was not accepted: it %v. Give the whole corrected JSON value, and nothing else."
)

// instructions go with the first prompt, since the protocol has no system message.
func instructions(snapshot *configv1.Snapshot, kind *configv1.AgentType) string {
	text := briefing
	for _, section := range [][2]string{
		{"The project's instructions", snapshot.GetProjectInstructions()}, {"Your role", kind.GetSystemPrompt()},
	} {
		if body := strings.TrimSpace(section[1]); body != "" {
			text += "\n\n# " + section[0] + "\n" + body
		}
	}
	return text
}

// sessionOf gives the latest session that a transcript names, or "".
func sessionOf(history []*agentv1.Message) string {
	for _, m := range slices.Backward(history) {
		if id := m.GetExecutorSession(); id != "" {
			return id
		}
	}
	return ""
}

// firstPrompt is the task, with what has been done for it. A session that was loaded gets
// both too, since a program that is killed may not have saved its last turns.
func (s *spec) firstPrompt(task agent.Task, loaded bool) []string {
	opening := s.instructions
	if task.Root != "" {
		opening += "\n\nYour folder is a separate git worktree. " +
			"Where the task names a file in the main checkout, use the same file in your folder."
	}
	parts := []string{opening + "\n\n# The task\n", task.History[0].GetText()}
	if made := callsThatWrote(task.History); made != "" {
		parts = append(parts, "\n\n"+earlierWork+made)
	}
	if loaded {
		parts = append(parts, "\n\n"+goOnNote)
	}
	parts = append(parts, news(task.History)...)
	if s.schema != nil {
		parts = append(parts, "\n\n"+schemaRequest+s.schemaJSON)
	}
	return parts
}

// news gives what the runner has had to tell the agent since its last turn, such as why it runs again.
func news(history []*agentv1.Message) (notes []string) {
	for _, m := range history[1:] {
		isNote := m.GetRole() == agentv1.Role_ROLE_NOTE || m.GetRole() == agentv1.Role_ROLE_RESTART
		switch {
		case m.GetRole() == agentv1.Role_ROLE_ASSISTANT:
			notes = nil
		case isNote && m.GetExecutorSession() == "" && m.GetUsage() == nil:
			notes = append(notes, "\n\n"+m.GetText())
		}
	}
	return notes
}

func callsThatWrote(history []*agentv1.Message) string {
	const longest = 500
	var list strings.Builder
	calls := map[string]*agentv1.ToolCall{}
	for _, m := range history {
		for _, call := range m.GetToolCalls() {
			calls[call.GetId()] = call
		}
		if call := calls[m.GetToolCallId()]; m.GetWrites() {
			fmt.Fprintf(&list, "- %s %s\n", call.GetName(), plaintext.ClipBytes(call.GetArgumentsJson(), longest))
		}
	}
	return list.String()
}

var errNotOneValue = errors.New("is not one JSON value")

// structuredAnswer finds the value in a last message, which models like to wrap in a code fence or a sentence.
// Its error completes "the answer ...".
func structuredAnswer(schema *agent.Schema, message string) (string, error) {
	if json.Valid([]byte(message)) {
		return schema.Check(message)
	}
	var values []string
	for rest := message; rest != ""; _, rest, _ = strings.Cut(rest, "\n") {
		opensFence := strings.HasPrefix(rest, "```json\n")
		if opensFence {
			rest = strings.TrimPrefix(rest, "```json\n")
		} else if rest[0] != '{' && rest[0] != '[' {
			continue
		}
		var value json.RawMessage
		decoder := json.NewDecoder(strings.NewReader(rest))
		// To look on inside a broken value could take a part of it for the whole.
		if err := decoder.Decode(&value); err != nil {
			return "", fmt.Errorf("is not valid JSON (%w)", err)
		}
		values, rest = append(values, string(value)), rest[decoder.InputOffset():]
		// Two messages may arrive with nothing between them, of which the first is a draft.
		if after := strings.TrimLeft(rest, " \t,"); strings.HasPrefix(after, "{") || strings.HasPrefix(after, "[") {
			return "", errNotOneValue
		}
	}
	if len(values) != 1 {
		return "", errNotOneValue
	}
	return schema.Check(values[0])
}
