package runcmd

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// transcripts reads calls one at a time, and a long transcript a part at a time, so that printing a run of any size takes little memory.
type transcripts struct {
	receive func() (*runnerv1.ReadCallsResponse, error)
	// next is the part that has been received and not yet used; nil at the end.
	next *runnerv1.ReadCallsResponse
	// err is why the stream ended early.
	err error
}

func (c *client) transcripts(ctx context.Context, req *runnerv1.ReadCallsRequest) (*transcripts, error) {
	req.InParts, req.CutTexts = true, true
	stream, err := c.ReadCalls(ctx, req)
	if err != nil {
		return nil, err
	}
	t := &transcripts{receive: stream.Recv}
	t.take()
	return t, t.err
}

// oneTranscript is a call that has been read already.
func oneTranscript(full *runnerv1.GetCallResponse) *transcripts {
	end := func() (*runnerv1.ReadCallsResponse, error) { return nil, io.EOF }
	return &transcripts{receive: end, next: &runnerv1.ReadCallsResponse{Call: full}}
}

func (t *transcripts) empty() bool { return t.next == nil }

// take returns the next part, and receives the one after it.
func (t *transcripts) take() (part *runnerv1.ReadCallsResponse) {
	part = t.next
	if t.next, t.err = t.receive(); errors.Is(t.err, io.EOF) {
		t.err = nil
	}
	return part
}

// eachCall hands over the calls. visit must go through each one's messages with eachMessage.
// Before that it may read the call's prompt, and then its result.
func (t *transcripts) eachCall(visit func(*runnerv1.GetCallResponse) error) error {
	for !t.empty() {
		if err := visit(t.take().GetCall()); err != nil {
			return err
		}
	}
	return t.err
}

func (t *transcripts) prompt(full *runnerv1.GetCallResponse) iter.Seq[string] {
	return t.text(full.GetPrompt(), (*runnerv1.ReadCallsResponse).GetMorePrompt)
}

func (t *transcripts) result(full *runnerv1.GetCallResponse) iter.Seq[string] {
	return t.text(full.GetResultJson(), (*runnerv1.ReadCallsResponse).GetMoreResult)
}

// text gives the start of a text, and then the rest from the parts that continue it.
func (t *transcripts) text(start string, more func(*runnerv1.ReadCallsResponse) string) iter.Seq[string] {
	return func(yield func(string) bool) {
		wanted := yield(start)
		for wanted && more(t.next) != "" {
			wanted = yield(more(t.take()))
		}
	}
}

// eachMessage hands over the present call's messages, each with its whole text, and moves on to the next call.
func (t *transcripts) eachMessage(full *runnerv1.GetCallResponse, visit func(*agentv1.Message, iter.Seq[string]) error) error {
	for t.next.GetMorePrompt() != "" || t.next.GetMoreResult() != "" {
		t.take()
	}
	for messages := full.GetMessages(); ; messages = t.take().GetMoreMessages() {
		for i, message := range messages {
			text := slices.Values([]string{message.GetText()})
			if i == len(messages)-1 {
				text = t.text(message.GetText(), (*runnerv1.ReadCallsResponse).GetMoreText)
			}
			if err := visit(message, text); err != nil {
				return err
			}
		}
		if t.empty() || t.next.GetCall() != nil {
			return t.err
		}
	}
}
