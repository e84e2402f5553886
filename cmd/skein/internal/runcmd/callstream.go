package runcmd

import (
	"context"
	"errors"
	"io"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// transcripts reads calls one at a time, and a long transcript a part at a time, so that printing a run of any size takes little memory.
type transcripts struct {
	receive func() (*runnerv1.ReadCallsResponse, error)
	// next is the part that has been received and not yet used; nil at the end.
	next *runnerv1.ReadCallsResponse
}

func (c *client) transcripts(ctx context.Context, req *runnerv1.ReadCallsRequest) (*transcripts, error) {
	req.InParts = true
	stream, err := c.ReadCalls(ctx, req)
	if err != nil {
		return nil, err
	}
	t := &transcripts{receive: stream.Recv}
	return t, t.advance()
}

// oneTranscript is a call that has been read already.
func oneTranscript(full *runnerv1.GetCallResponse) *transcripts {
	end := func() (*runnerv1.ReadCallsResponse, error) { return nil, io.EOF }
	return &transcripts{receive: end, next: &runnerv1.ReadCallsResponse{Call: full}}
}

func (t *transcripts) empty() bool { return t.next == nil }

func (t *transcripts) advance() (err error) {
	if t.next, err = t.receive(); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// eachCall hands over the calls. visit must go through each one's messages with eachMessage, or advance if it has none.
func (t *transcripts) eachCall(visit func(*runnerv1.GetCallResponse) error) error {
	for !t.empty() {
		if err := visit(t.next.GetCall()); err != nil {
			return err
		}
	}
	return nil
}

// eachMessage hands over the present call's messages, and moves on to the next call.
func (t *transcripts) eachMessage(visit func(*agentv1.Message) error) error {
	for messages := t.next.GetCall().GetMessages(); ; messages = t.next.GetMoreMessages() {
		for _, message := range messages {
			if err := visit(message); err != nil {
				return err
			}
		}
		if err := t.advance(); err != nil || t.empty() || t.next.GetCall() != nil {
			return err
		}
	}
}
