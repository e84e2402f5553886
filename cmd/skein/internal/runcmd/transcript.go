package runcmd

import (
	"context"
	"fmt"
	"io"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/enum"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// transcripts are calls read in full.
type transcripts []*runnerv1.GetCallResponse

func (c *client) transcripts(ctx context.Context, id string, calls []*runnerv1.Call) (transcripts, error) {
	read := make(transcripts, len(calls))
	for i, call := range calls {
		var err error
		if read[i], err = c.GetCall(ctx, &runnerv1.GetCallRequest{Id: id, Call: call.GetId()}); err != nil {
			return nil, err
		}
	}
	return read, nil
}

func (t transcripts) described() []report.Call {
	calls := make([]report.Call, len(t))
	for i, full := range t {
		calls[i] = report.NewTranscript(full)
	}
	return calls
}

func (t transcripts) describe(w io.Writer) {
	entry := func(title, text string) {
		if text != "" {
			fmt.Fprintf(w, "\n%s\n  %s\n", cli.Line(title), cli.Indent(text, "  "))
		}
	}
	for _, full := range t {
		call := full.GetCall()
		fmt.Fprintf(w, "\n== #%d %s: %s, %s\n", call.GetId(), report.Label(call), enum.Word(call.GetStatus()), report.Spend(call.GetUsage()))
		for _, note := range callNotes(call) {
			fmt.Fprintf(w, "   %s\n", note)
		}
		if len(full.GetMessages()) == 0 {
			entry(enum.Word(call.GetKind()), full.GetPrompt())
			entry("result", report.Value(full.GetResultJson()))
		}
		for _, message := range full.GetMessages() {
			entry("reasoning", message.GetReasoning())
			entry(speaker(message), message.GetText())
			for _, toolCall := range message.GetToolCalls() {
				entry("calls "+toolCall.GetName(), report.Value(toolCall.GetArgumentsJson()))
			}
		}
	}
}

func speaker(message *agentv1.Message) string {
	switch {
	case message.GetRole() == agentv1.Role_ROLE_ASSISTANT && message.GetModel() != "":
		return "assistant (" + message.GetModel() + ")"
	case message.GetRole() != agentv1.Role_ROLE_TOOL:
		return enum.Word(message.GetRole())
	case message.GetRefusal() != nil:
		return message.GetToolName() + " was refused"
	case message.GetIsError():
		return message.GetToolName() + " failed"
	default:
		return message.GetToolName() + " returned"
	}
}
