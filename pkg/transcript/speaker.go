// Package transcript has the words that the command line and reports share for a transcript's messages.
package transcript

import (
	"cmp"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Speaker is the title of a message's text, such as "assistant (qwen3-coder, reused)" or "read_file failed".
func Speaker(message *agentv1.Message) string {
	tool := cmp.Or(message.GetToolName(), "a tool")
	switch {
	case message.GetRole() == agentv1.Role_ROLE_ASSISTANT:
		return "assistant" + origin(message)
	case message.GetRole() != agentv1.Role_ROLE_TOOL:
		return plaintext.EnumWord(message.GetRole())
	case message.GetRefusal() != nil:
		return tool + " was refused"
	case message.GetIsError():
		return tool + " failed"
	}
	return tool + " returned"
}

func origin(reply *agentv1.Message) string {
	var notes []string
	if reply.GetModel() != "" {
		notes = append(notes, reply.GetModel())
	}
	if reply.GetReused() != nil {
		notes = append(notes, "reused")
	}
	if len(notes) == 0 {
		return ""
	}
	return " (" + strings.Join(notes, ", ") + ")"
}
