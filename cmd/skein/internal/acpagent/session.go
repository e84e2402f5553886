package acpagent

import (
	"context"
	"sync"

	acp "github.com/coder/acp-go-sdk"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/apijson"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// session passes one session's events on to the editor.
type session struct {
	*agent
	id, workspace string
	ctx           context.Context
	detach        context.CancelCauseFunc

	mu    sync.Mutex
	turns map[string]*turn

	// The rest belongs to the goroutine that replays, and then to the one that follows.
	calls    map[string]*call
	asked    map[string]*question
	commands *sessionv1.GetSupportedCommandsResponse
}

func newSession(a *agent, id, workspace string) *session {
	s := &session{
		agent: a, id: id, workspace: workspace,
		turns: map[string]*turn{}, calls: map[string]*call{}, asked: map[string]*question{},
	}
	s.ctx, s.detach = context.WithCancelCause(a.ctx)
	return s
}

// replay sends the whole transcript, and gives the cursor at its end.
func (s *session) replay(ctx context.Context) (cursor uint32, err error) {
	for more := true; more; {
		page, err := s.Sessions.GetTranscript(ctx, &sessionv1.GetTranscriptRequest{SessionId: s.id, Cursor: cursor})
		if err != nil {
			return 0, err
		}
		for _, event := range page.Events {
			s.update(event)
		}
		cursor, more = page.NextCursor, page.HasMore
	}
	return cursor, nil
}

func (s *session) follow(cursor uint32, warnings []string) {
	s.offerCommands()
	for _, warning := range warnings {
		s.say("Warning: " + warning)
	}
	request := &sessionv1.WatchEventsRequest{SessionId: s.id, After: cursor, WithTasks: true}
	err := sessionevent.Watch(s.ctx, s.Sessions, request, func(event *sessionv1.Event) bool {
		s.apply(event)
		return sessionevent.KindOf(event) == sessionevent.KindClosed
	})
	if err == nil {
		err = rpc.Reasoned(codes.FailedPrecondition, "session_closed", "the session is closed; load it to go on")
	}
	s.detach(err)
}

func (s *session) apply(event *sessionv1.Event) {
	s.mu.Lock()
	ours := s.turns[event.PromptId]
	s.mu.Unlock()
	switch p := sessionevent.Decode(event).(type) {
	case sessionevent.UserMessage:
		if ours == nil { // else the editor has shown what it sent
			s.update(event)
		}
	case sessionevent.TaskChanged:
		s.showProgress(p.Task)
	case sessionevent.RequestOpened:
		s.ask(p.Request)
	case sessionevent.RequestResolved:
		s.settle(p)
	case sessionevent.ModeChanged, sessionevent.ModelChanged:
		if update, err := s.configOptions(s.ctx, s.id); err == nil {
			update["sessionUpdate"] = "config_option_update"
			s.send(update)
		}
	case sessionevent.ModelWaiting:
		s.send(object{"sessionUpdate": "agent_thought_chunk", "content": textBlock("Waiting for the model: " + p.Reason + "\n\n")})
	case sessionevent.Renamed:
		s.send(object{"sessionUpdate": "session_info_update", "title": p.Name})
	case sessionevent.Warning:
		s.say("Warning: " + p.Text)
	case sessionevent.TurnEnded:
		s.offerCommands()
		if ours != nil {
			s.mu.Lock()
			delete(s.turns, event.PromptId)
			s.mu.Unlock()
			ours.ended <- p
		} else if p.Failure != nil {
			s.say("Error: " + p.Failure.Message)
		}
	default:
		s.update(event)
	}
}

// offerCommands sends the commands if they have changed. Settings that cannot be read fail the next turn, which says why.
func (s *session) offerCommands() {
	supported, err := s.Sessions.GetSupportedCommands(s.ctx, &sessionv1.GetSupportedCommandsRequest{SessionId: s.id})
	if err == nil && !proto.Equal(supported, s.commands) {
		s.commands = supported
		s.send(object{"sessionUpdate": "available_commands_update", "availableCommands": apijson.Object(supported)["availableCommands"]})
	}
}

// say stands in for the kinds of news that the protocol has no update for.
func (s *session) say(text string) {
	s.send(object{"sessionUpdate": "agent_message_chunk", "content": textBlock("\n\n" + text + "\n\n")})
}

func (s *session) send(update object) {
	// A write fails only once the editor has gone, which ends Serve.
	_ = s.editor.SendNotification(s.ctx, acp.ClientMethodSessionUpdate, object{"sessionId": s.id, "update": update})
}
