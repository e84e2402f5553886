package acpagent

import (
	"context"
	"net/url"
	"strings"
	"time"

	acp "github.com/coder/acp-go-sdk"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const stopTimeout = 10 * time.Second

// turn is a prompt of this editor's that waits for its end.
type turn struct {
	ended chan sessionevent.TurnEnded
	// cancelled is guarded by the session's mu. The protocol wants that answer even if the turn got to its end first.
	cancelled bool
}

func (a *agent) prompt(ctx context.Context, request *acp.PromptRequest) (any, error) {
	s, err := a.session(request.SessionId)
	if err != nil {
		return nil, err
	}
	blocks, err := promptText(request.Prompt)
	if err != nil {
		return nil, err
	}
	t, err := s.begin(blocks)
	if err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		s.abandon()
		return nil, status.FromContextError(ctx.Err()).Err()
	case <-s.ctx.Done():
		if len(t.ended) == 0 {
			return nil, context.Cause(s.ctx)
		}
		return s.conclude(t, <-t.ended)
	case end := <-t.ended:
		return s.conclude(t, end)
	}
}

// begin holds mu so that no event of the turn is handled before the turn is known.
func (s *session) begin(blocks []*sessionv1.ContentBlock) (*turn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sent, err := s.Sessions.Prompt(s.ctx, &sessionv1.PromptRequest{SessionId: s.id, Prompt: blocks})
	if err != nil {
		return nil, err
	}
	s.turns[sent.PromptId] = &turn{ended: make(chan sessionevent.TurnEnded, 1)}
	return s.turns[sent.PromptId], nil
}

func (s *session) conclude(t *turn, end sessionevent.TurnEnded) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case t.cancelled:
		return object{"stopReason": "cancelled"}, nil
	case end.Failure != nil:
		return nil, rpc.Reasoned(codes.Internal, string(end.Failure.Code), end.Failure.Message)
	}
	return object{"stopReason": end.StopReason()}, nil
}

func (a *agent) cancel(ctx context.Context, request *acp.CancelNotification) (any, error) {
	s, err := a.session(request.SessionId)
	if err != nil {
		return nil, err
	}
	s.markCancelled()
	return a.Sessions.CancelTurn(ctx, &sessionv1.CancelTurnRequest{SessionId: s.id})
}

func (s *session) markCancelled() (some bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.turns {
		t.cancelled = true
	}
	return len(s.turns) > 0
}

// abandon stops the turns that no one waits for now. On a server they would go on spending.
func (s *session) abandon() {
	if s.markCancelled() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), stopTimeout)
		defer cancel()
		_, _ = s.Sessions.CancelTurn(ctx, &sessionv1.CancelTurnRequest{SessionId: s.id}) // no one is left to tell
	}
}

// promptText keeps a mention in its sentence, and puts the attached files after the prompt.
func promptText(blocks []acp.ContentBlock) ([]*sessionv1.ContentBlock, error) {
	var sentence strings.Builder
	prompt := []*sessionv1.ContentBlock{{Type: "text"}}
	for i, block := range blocks {
		switch {
		case block.Text != nil:
			if i > 0 && blocks[i-1].Text != nil {
				sentence.WriteString("\n\n")
			}
			sentence.WriteString(block.Text.Text)
		case block.ResourceLink != nil:
			sentence.WriteString(mention(block.ResourceLink.Uri))
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			file := block.Resource.Resource.TextResourceContents
			sentence.WriteString(mention(file.Uri))
			prompt = append(prompt, &sessionv1.ContentBlock{Type: "text", Text: mention(file.Uri) + ":\n" + plaintext.CodeBlock(file.Text)})
		default:
			return nil, invalid("a prompt may hold text, links and text files, but no image, sound or binary file")
		}
	}
	prompt[0].Text = sentence.String()
	return prompt, nil
}

// mention gives a file as the path that the tools take, with the lines that were selected.
func mention(uri string) string {
	if parsed, err := url.Parse(uri); err == nil && parsed.Scheme == "file" {
		uri = plaintext.Valid(strings.TrimSuffix(parsed.Path+"#"+parsed.Fragment, "#"))
	}
	return "`" + uri + "`"
}
