package runcmd

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/jsonstream"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/transcript"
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
	return cli.Array(func(element func(cli.Fill) error) error {
		return t.eachCall(func(full *runnerv1.GetCallResponse) error { return element(t.callAsJSON(full)) })
	})
}

func (t *transcripts) callAsJSON(full *runnerv1.GetCallResponse) cli.Fill {
	// The fills are in the order of the fields.
	call, fills := report.NewTranscript(full), []cli.Fill{cli.String(t.prompt(full))}
	call.Prompt = cli.TextGap()
	if len(call.Result) > 0 {
		call.Result, fills = cli.Gap(), append(fills, cli.RawJSON(t.result(full)))
	}
	if len(full.GetMessages()) > 0 {
		call.Messages, fills = cli.Gap(), append(fills, t.messagesAsJSON(full))
	}
	return cli.WithGaps(call, fills...)
}

func (t *transcripts) messagesAsJSON(full *runnerv1.GetCallResponse) cli.Fill {
	return cli.Array(func(element func(cli.Fill) error) error {
		return t.eachMessage(full, func(m *agentv1.Message, text iter.Seq[string]) error {
			message := report.NewMessage(m)
			if message.Text == "" {
				return element(cli.WithGaps(message))
			}
			message.Text = cli.TextGap()
			return element(cli.WithGaps(message, cli.String(text)))
		})
	})
}

func (t *transcripts) describe(w io.Writer, withSystem bool) error {
	entry := func(title, text string) { writeEntry(w, title, jsonstream.Split(text)) }
	return t.eachCall(func(full *runnerv1.GetCallResponse) error {
		call := full.GetCall()
		state := plaintext.EnumWord(call.GetStatus())
		fmt.Fprintf(w, "\n== #%d %s: %s, %s\n", call.GetId(), report.Label(call), state, report.Spend(call.GetUsage()))
		for _, note := range callNotes(call) {
			fmt.Fprintf(w, "   %s\n", note)
		}
		entry("previous answer, which a resume replaced", report.Value(full.GetPreviousResultJson()))
		if withSystem {
			entry("system", full.GetSystem())
		}
		if len(full.GetMessages()) == 0 {
			writeEntry(w, plaintext.EnumWord(call.GetKind()), t.prompt(full))
			entry("result", report.Value(strings.Join(slices.Collect(t.result(full)), "")))
		}
		return t.eachMessage(full, func(message *agentv1.Message, text iter.Seq[string]) error {
			entry("reasoning", message.GetReasoning())
			writeEntry(w, transcript.Speaker(message), text)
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

// writeEntry writes a text under its title, as cli.Indent would give it. An empty text has no entry.
func writeEntry(w io.Writer, title string, text iter.Seq[string]) {
	started := false
	// lineEnds are held back until text follows them, so that the entry does not end with empty lines.
	lineEnds := ""
	for piece := range text {
		if !started && piece != "" {
			started = true
			fmt.Fprintf(w, "\n%s\n  ", cli.Line(title))
		}
		piece = cli.Text(piece)
		body := strings.TrimRight(piece, "\n")
		if body != "" {
			fmt.Fprint(w, strings.ReplaceAll(lineEnds+body, "\n", "\n  "))
			lineEnds = ""
		}
		lineEnds += piece[len(body):]
	}
	if started {
		fmt.Fprintln(w)
	}
}
