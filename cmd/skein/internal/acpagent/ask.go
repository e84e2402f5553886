package acpagent

import (
	"context"
	"slices"

	acp "github.com/coder/acp-go-sdk"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/apijson"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// question is a request that the editor has been asked.
type question struct {
	withdraw context.CancelFunc
	// standIn is the id of a call that was announced only to be asked about: an agent's, or a run's.
	standIn string
}

func (s *session) ask(request *sessionv1.Interaction) {
	if s.asked[request.RequestId] != nil {
		return
	}
	ctx, withdraw := context.WithCancel(s.ctx)
	q, toolCall := &question{withdraw: withdraw}, s.toolCall(request)
	s.asked[request.RequestId] = q
	if request.TaskId != "" {
		// Call ids are the model's, so an agent's may equal one of the conversation's.
		q.standIn = request.RequestId
		toolCall["toolCallId"], toolCall["sessionUpdate"] = q.standIn, "tool_call"
		s.send(toolCall)
		delete(toolCall, "sessionUpdate")
	}
	go func() {
		if outcome := s.consult(ctx, request, toolCall); ctx.Err() == nil {
			s.answer(request, outcome)
		}
	}()
}

func (s *session) toolCall(request *sessionv1.Interaction) object {
	toolCall, detail := apijson.Object(request.Action), sessionevent.Text(request.Action.Content)
	if request.AcceptsText && !s.hasForms.Load() {
		detail = "This editor cannot send a written answer. Pause the run, and answer in a terminal: skein resume " + request.TaskId
	}
	if detail != "" && request.Kind != sessionevent.RequestPlan {
		toolCall["content"] = plainContent(detail)
	}
	return toolCall
}

// consult gives a refusal for whatever is not a clear answer.
func (s *session) consult(ctx context.Context, request *sessionv1.Interaction, toolCall object) *sessionv1.Outcome {
	refusal := sessionevent.Dismissed()
	if request.AcceptsText && s.hasForms.Load() {
		reply, err := acp.SendRequest[struct {
			Action  string
			Content struct{ Answer string }
		}](s.editor, ctx, acp.ClientMethodElicitationCreate, object{
			"sessionId": s.id, "toolCallId": toolCall["toolCallId"], "mode": "form", "message": request.Action.Title,
			"requestedSchema": object{
				"type": "object", "required": []string{"answer"},
				"properties": object{"answer": object{"type": "string", "title": "Answer", "minLength": 1}},
			},
		})
		if err != nil || reply.Action != "accept" {
			return refusal
		}
		return sessionevent.Selected(sessionevent.OptionAnswer, reply.Content.Answer)
	}

	offered := request.Options
	if request.AcceptsText {
		offered = offered[len(offered)-1:]
	}
	options := apijson.Object(&sessionv1.Interaction{Options: offered})["options"]
	params := object{"sessionId": s.id, "toolCall": toolCall, "options": options}
	if request.Action.Meta.GetWorkflowApproval() {
		params["_meta"] = object{"workflowApproval": true}
	}
	reply, err := acp.SendRequest[struct {
		Outcome struct{ Outcome, OptionID string }
	}](s.editor, ctx, acp.ClientMethodSessionRequestPermission, params)
	chosen := func(option *sessionv1.PermissionOption) bool { return option.OptionId == reply.Outcome.OptionID }
	if err != nil || reply.Outcome.Outcome != sessionevent.OutcomeSelected || !slices.ContainsFunc(offered, chosen) {
		return refusal
	}
	return sessionevent.Selected(reply.Outcome.OptionID, "")
}

// answer refuses a request whose answer was not taken, as nothing else would end it.
func (s *session) answer(request *sessionv1.Interaction, outcome *sessionv1.Outcome) {
	select {
	case <-s.editor.Done():
		return // hanging up is no answer: on a server, someone else may give one
	default:
	}
	_, err := s.Sessions.AnswerPermission(s.ctx, &sessionv1.AnswerPermissionRequest{
		SessionId: s.id, RequestId: request.RequestId, Outcome: outcome, ExpectedPlanExecutionMode: request.PlanExecutionMode,
	})
	if err == nil || status.Code(err) == codes.NotFound {
		return
	}
	s.say("The answer was not taken: " + status.Convert(err).Message())
	if outcome.Outcome == sessionevent.OutcomeSelected {
		s.answer(request, sessionevent.Dismissed())
	}
}

func (s *session) settle(resolved sessionevent.RequestResolved) {
	q := s.asked[resolved.RequestID]
	if q == nil {
		return
	}
	delete(s.asked, resolved.RequestID)
	if q.withdraw(); q.standIn == "" {
		return
	}
	update := object{"sessionUpdate": "tool_call_update", "toolCallId": q.standIn, "status": "completed"}
	if sessionevent.Refuses(resolved.Outcome) {
		update["status"] = "failed"
	}
	if resolved.Reason != "" {
		update["content"] = plainContent(resolved.Reason)
	}
	s.send(update)
}
