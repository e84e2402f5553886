package runcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// findCalls reads the call with this number, or else every call with this label.
func (c *client) findCalls(ctx context.Context, id, which string, attempt int32) (*transcripts, error) {
	if number, err := strconv.ParseUint(strings.TrimPrefix(which, "#"), 10, 32); err == nil {
		full, err := c.GetCall(ctx, &runnerv1.GetCallRequest{Id: id, Call: uint32(number), Attempt: attempt})
		if status.Code(err) != codes.NotFound {
			return oneTranscript(full), err
		}
	}
	return c.transcripts(ctx, &runnerv1.ReadCallsRequest{Id: id, Label: &which, Attempt: attempt})
}

// asJSON writes the calls as an array.
func (t *transcripts) asJSON() cli.Fill {
	messages := cli.Array(func(element func(cli.Fill) error) error {
		return t.eachMessage(func(m *agentv1.Message) error { return element(cli.WithGaps(report.NewMessage(m))) })
	})
	return cli.Array(func(element func(cli.Fill) error) error {
		return t.eachCall(func(full *runnerv1.GetCallResponse) error {
			call := report.NewTranscript(full)
			if len(full.GetMessages()) == 0 {
				return errors.Join(element(cli.WithGaps(call)), t.advance())
			}
			call.Messages = cli.Gap()
			return element(cli.WithGaps(call, messages))
		})
	})
}

func (t *transcripts) describe(w io.Writer, withSystem bool) error {
	entry := func(title, text string) {
		if text != "" {
			fmt.Fprintf(w, "\n%s\n  %s\n", cli.Line(title), cli.Indent(text, "  "))
		}
	}
	return t.eachCall(func(full *runnerv1.GetCallResponse) error {
		call := full.GetCall()
		fmt.Fprintf(w, "\n== #%d %s: %s, %s\n", call.GetId(), report.Label(call), plaintext.EnumWord(call.GetStatus()), report.Spend(call.GetUsage()))
		for _, note := range callNotes(call) {
			fmt.Fprintf(w, "   %s\n", note)
		}
		entry("previous answer, which a resume replaced", report.Value(full.GetPreviousResultJson()))
		if withSystem {
			entry("system", full.GetSystem())
		}
		if len(full.GetMessages()) == 0 {
			entry(plaintext.EnumWord(call.GetKind()), full.GetPrompt())
			entry("result", report.Value(full.GetResultJson()))
		}
		return t.eachMessage(func(message *agentv1.Message) error {
			entry("reasoning", message.GetReasoning())
			entry(speaker(message), message.GetText())
			for _, toolCall := range message.GetToolCalls() {
				title := "calls " + toolCall.GetName()
				if message.GetReused() != nil {
					title += " (reused)"
				}
				entry(title, report.Value(toolCall.GetArgumentsJson()))
			}
			return nil
		})
	})
}

func speaker(message *agentv1.Message) string {
	switch {
	case message.GetRole() == agentv1.Role_ROLE_ASSISTANT && message.GetReused() != nil:
		return "assistant (" + message.GetModel() + ", reused)"
	case message.GetRole() == agentv1.Role_ROLE_ASSISTANT && message.GetModel() != "":
		return "assistant (" + message.GetModel() + ")"
	case message.GetRole() != agentv1.Role_ROLE_TOOL:
		return plaintext.EnumWord(message.GetRole())
	case message.GetRefusal() != nil:
		return message.GetToolName() + " was refused"
	case message.GetIsError():
		return message.GetToolName() + " failed"
	default:
		return message.GetToolName() + " returned"
	}
}
