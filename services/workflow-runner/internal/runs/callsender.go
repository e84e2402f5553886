package runs

import (
	"iter"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/jsonstream"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// partBytes is about how much of a transcript one message carries, for a client that takes it in parts.
const partBytes = 256 << 10

type callPart = runnerv1.ReadCallsResponse

// callSender sends one call with its transcript, whole or in parts as the request says.
type callSender struct {
	req   *runnerv1.ReadCallsRequest
	call  *runnerv1.Call
	value string
	send  func(*callPart) error
	// part is being filled, and is nil once it is sent. size is that of its messages.
	part *callPart
	size int
}

func newCallSender(req *runnerv1.ReadCallsRequest, full *runnerv1.GetCallResponse, send func(*callPart) error) *callSender {
	return &callSender{req: req, call: full.GetCall(), value: full.GetResultJson(), send: send, part: &callPart{Call: full}}
}

func (s *callSender) add(message *agentv1.Message) error {
	switch full := s.part.GetCall(); {
	case full != nil:
		addMessage(full, message)
	case s.part == nil:
		s.part = &callPart{MoreMessages: []*agentv1.Message{message}}
	default:
		s.part.MoreMessages = append(s.part.MoreMessages, message)
	}

	text, size := commandOutput(s.call, s.value, message), len(s.value)
	if text == nil {
		text, size = jsonstream.Split(message.GetText()), len(message.GetText())
	} else if !s.cuts(size) {
		message.Text = join(text)
	}
	if s.cuts(size) {
		return s.sendLongText(message, text)
	}
	if s.size += proto.Size(message); s.req.GetInParts() && s.size >= partBytes {
		return s.flush()
	}
	return nil
}

func (s *callSender) cuts(size int) bool { return s.req.GetCutTexts() && size > partBytes }

// sendLongText ends the part with a message that has the start of its text, and sends the rest.
func (s *callSender) sendLongText(message *agentv1.Message, text iter.Seq[string]) (err error) {
	for piece := range text {
		if s.part != nil {
			message.Text = piece
			err = s.flush()
		} else {
			err = s.send(&callPart{MoreText: piece})
		}
		if err != nil {
			break
		}
	}
	return err
}

// flush sends the part that is being filled. The rest of a long prompt and a long result follow the call's first part.
func (s *callSender) flush() error {
	if s.part == nil {
		return nil
	}
	parts := []*callPart{s.part}
	if full := s.part.GetCall(); full != nil {
		for _, piece := range s.cut(&full.Prompt) {
			parts = append(parts, &callPart{MorePrompt: piece})
		}
		for _, piece := range s.cut(&full.ResultJson) {
			parts = append(parts, &callPart{MoreResult: piece})
		}
	}
	s.part, s.size = nil, 0
	for _, part := range parts {
		if err := s.send(part); err != nil {
			return err
		}
	}
	return nil
}

// cut leaves the start of a long text in its field, and returns the rest.
func (s *callSender) cut(field *string) (rest []string) {
	if !s.cuts(len(*field)) {
		return nil
	}
	pieces := slices.Collect(jsonstream.Split(*field))
	*field = pieces[0]
	return pieces[1:]
}

// commandOutput gives the text of a command's last message, which is stored only in the command's value. It is nil for any other message.
func commandOutput(call *runnerv1.Call, value string, message *agentv1.Message) iter.Seq[string] {
	if call.GetKind() != runnerv1.CallKind_CALL_KIND_EXEC || message.GetRole() != agentv1.Role_ROLE_TOOL || message.GetText() != "" {
		return nil
	}
	return func(yield func(string) bool) {
		silent := true
		// Neither key can occur inside a string, where a quote is escaped.
		for _, key := range []string{`"stdout":`, `"stderr":`} {
			_, member, _ := strings.Cut(value, key)
			for piece := range jsonstream.Unquote(member) {
				if silent = false; !yield(piece) {
					return
				}
			}
		}
		if silent {
			yield("(no output)")
		}
	}
}

func join(pieces iter.Seq[string]) string { return strings.Join(slices.Collect(pieces), "") }
