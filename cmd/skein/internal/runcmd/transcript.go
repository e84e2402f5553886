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

// transcripts are calls read in full.
type transcripts []*runnerv1.GetCallResponse

func (c *client) transcripts(ctx context.Context, req *runnerv1.ReadCallsRequest) (read transcripts, _ error) {
	stream, err := c.ReadCalls(ctx, req)
	for err == nil {
		var next *runnerv1.ReadCallsResponse
		if next, err = stream.Recv(); err == nil {
			read = append(read, next.GetCall())
		}
	}
	if errors.Is(err, io.EOF) {
		return read, nil
	}
	return nil, err
}

// findCalls reads the call with this number, or else every call with this label.
func (c *client) findCalls(ctx context.Context, id, which string) (transcripts, error) {
	if number, err := strconv.ParseUint(strings.TrimPrefix(which, "#"), 10, 32); err == nil {
		full, err := c.GetCall(ctx, &runnerv1.GetCallRequest{Id: id, Call: uint32(number)})
		if status.Code(err) != codes.NotFound {
			return transcripts{full}, err
		}
	}
	return c.transcripts(ctx, &runnerv1.ReadCallsRequest{Id: id, Label: &which})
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
		fmt.Fprintf(w, "\n== #%d %s: %s, %s\n", call.GetId(), report.Label(call), plaintext.EnumWord(call.GetStatus()), report.Spend(call.GetUsage()))
		for _, note := range callNotes(call) {
			fmt.Fprintf(w, "   %s\n", note)
		}
		if len(full.GetMessages()) == 0 {
			entry(plaintext.EnumWord(call.GetKind()), full.GetPrompt())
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
