package conversation

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sessionevent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/session/internal/fault"
	"github.com/skein/skein/services/session/internal/store"
)

// runnerTimeout bounds the calls that must finish even though their turn was cancelled.
const runnerTimeout = time.Minute

func (s *Session) runPolicy() *runnerv1.Policy {
	record := s.Record()
	return &runnerv1.Policy{ApprovalMode: record.ApprovalMode, Model: record.Model, Allow: record.Allow, Attended: record.Mode != nonInteractive}
}

func (s *Session) origin(callID string) *runnerv1.Origin {
	return &runnerv1.Origin{SessionId: s.id, ToolCallId: callID, Background: true, Actor: s.actor()}
}

func (s *Session) actor() string { return "session:" + s.id }

// enlist needs mu.
func (s *Session) enlist(id string) {
	s.unrest(id)
	s.record.Runs = append(slices.Clip(s.record.Runs), id)
}

// track counts a run that a turn follows.
func (s *Session) track(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.following++
	s.enlist(id)
	s.save()
}

// untrack ends a watch, given the last that it saw of the run. A run that is not settled is taken up when the session is next loaded.
func (s *Session) untrack(id string, last *runnerv1.Run, settled bool, news *store.Notice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.following--
	if i := slices.Index(s.record.Runs, id); settled && i >= 0 {
		s.record.Runs = slices.Delete(slices.Clone(s.record.Runs), i, i+1)
		s.rest(last)
	}
	if news != nil {
		s.notify(*news)
	}
	s.save()
	s.advance()
}

// adopt follows a run that has just started in the background.
func (s *Session) adopt(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.enlist(id)
	s.followInBackground(id)
}

// followInBackground needs mu.
func (s *Session) followInBackground(id string) {
	if s.spawn(func() {
		last, err := s.follow(s.ctx, id, "")
		news := s.newsOf(id, last, err)
		if s.ctx.Err() != nil {
			s.untrack(id, last, false, nil)
			return
		}
		s.untrack(id, last, true, news)
	}) {
		s.following++
	}
	s.save()
}

// newsOf gives nothing for a run that a person stopped, or has already started again.
func (s *Session) newsOf(id string, last *runnerv1.Run, watchErr error) *store.Notice {
	record := s.Record()
	// Without readable settings, the lock that the session already has stands.
	snapshot, _ := s.manager.snapshot(s.ctx, record)
	report, err := s.manager.gate(record, snapshot).Report(s.ctx, id)
	if err == nil && report.Run.IsLive() {
		err = watchErr
	}
	if err != nil {
		return &store.Notice{TaskID: id, Summary: lostRun(id, err), Text: launch.TaskNotification("workflow", id, "unknown", lostRun(id, err)), Quiet: true}
	}
	run := report.Run
	if run.IsLive() || last.IsSuspended() && run.Attempt > last.Attempt || run.Status == runnerv1.RunStatus_RUN_STATUS_CANCELLED || run.Status == runnerv1.RunStatus_RUN_STATUS_PAUSED && run.Error == "" {
		return nil
	}
	ended := run.Status == runnerv1.RunStatus_RUN_STATUS_COMPLETED || run.Status == runnerv1.RunStatus_RUN_STATUS_FAILED
	return &store.Notice{TaskID: id, Summary: report.Summary(), Text: report.Notification(), Quiet: !ended}
}

func lostRun(id string, err error) string {
	return fmt.Sprintf("The run %s could not be followed: %s", id, status.Convert(err).Message())
}

// follow passes a run's requests on to the person until it is not live.
func (s *Session) follow(ctx context.Context, id, promptID string) (last *runnerv1.Run, err error) {
	posted := map[string]*request{}
	err = rpc.WaitForRun(ctx, s.manager.Runner, id, func(run *runnerv1.Run) {
		if last = run; !run.IsLive() {
			return
		}
		// The mode may have changed while the run was starting, or out of reach.
		if rules.Stricter(run.ApprovalMode, s.Record().ApprovalMode) != run.ApprovalMode {
			s.limitRun(id)
		}
		waiting := map[string]bool{}
		for _, asked := range run.Requests {
			if waiting[asked.Id] = true; posted[asked.Id] == nil && s.Record().Mode != nonInteractive {
				posted[asked.Id] = s.runRequest(id, promptID, asked)
				s.post(posted[asked.Id])
			}
		}
		for requestID, r := range posted {
			if !waiting[requestID] {
				s.withdraw(r, whyGone(r, "It was answered elsewhere, or its agent has stopped."))
				delete(posted, requestID)
			}
		}
	})
	for _, r := range posted {
		s.withdraw(r, whyGone(r, "The run no longer waits for an answer here."))
	}
	return last, err
}

func whyGone(r *request, otherwise string) string {
	if r.Deadline > 0 && Now() >= r.Deadline {
		return "Refused: no answer came before the deadline."
	}
	return otherwise
}

const (
	choicePrefix = "choice_"
	textAnswer   = "answer"
)

func (s *Session) runRequest(runID, promptID string, asked *runnerv1.Request) *request {
	callID := runID + "/" + asked.Id
	interaction := &sessionv1.Interaction{Kind: "run_tool", TaskId: runID, Deadline: millis(asked.Deadline)}
	if asked.Action != nil {
		interaction.Action, interaction.Options = askedCall(callID, asked.Action), callOptions(asked.AllowRule, proceedRun, "run")
		label := asked.Label
		if asked.Action.Workflow != nil {
			label, interaction.Action.Content = "workflow()", toolContent(launch.Printable(asked.Action.Detail))
		}
		interaction.Action.Title = "[" + label + "] " + interaction.Action.Title
	} else {
		interaction.Kind, interaction.Action = "checkpoint", askedCall(callID, &agentv1.Action{Tool: "checkpoint", Summary: asked.Question})
		for i, choice := range asked.Choices {
			interaction.Options = append(interaction.Options, option(choicePrefix+strconv.Itoa(i), choice))
		}
		if interaction.AcceptsText = len(asked.Choices) == 0; interaction.AcceptsText {
			interaction.Options = append(interaction.Options, option(textAnswer, "Answer"))
		}
		interaction.Options = append(interaction.Options, option(refuse, "Pause the run"))
	}
	interaction.Action.Meta.WorkflowApproval, interaction.Action.Meta.TaskId = true, runID

	return &request{Interaction: interaction, promptID: promptID, apply: func(ctx context.Context, answer *sessionv1.AnswerPermissionRequest) error {
		err := s.answerRun(ctx, runID, asked, answer.Outcome)
		if status.Code(err) == codes.NotFound {
			return fault.RequestNotFound.Errorf("the run no longer waits for this answer")
		}
		return err
	}}
}

func (s *Session) answerRun(ctx context.Context, runID string, asked *runnerv1.Request, outcome *sessionv1.Outcome) error {
	answer := &runnerv1.AnswerRequestRequest{Id: runID, RequestId: asked.Id, Actor: s.actor()}
	switch {
	case asked.Action == nil && sessionevent.Refuses(outcome):
		// Silence is no answer, so the question stays for a resume.
		_, err := s.manager.Runner.PauseRun(ctx, &runnerv1.PauseRunRequest{Id: runID})
		return err
	case sessionevent.Refuses(outcome):
		answer.Approval = runnerv1.Approval_APPROVAL_DENY
	case asked.Action != nil:
		answer.Approval = map[string]runnerv1.Approval{
			proceedOnce: runnerv1.Approval_APPROVAL_ONCE, proceedRun: runnerv1.Approval_APPROVAL_RUN, proceedAlways: runnerv1.Approval_APPROVAL_ALWAYS,
		}[outcome.OptionId]
	case outcome.OptionId == textAnswer:
		answer.Answer = outcome.Text
	default:
		i, _ := strconv.Atoi(strings.TrimPrefix(outcome.OptionId, choicePrefix)) // it is one of the options
		answer.Answer = asked.Choices[i]
	}
	_, err := s.manager.Runner.AnswerRequest(ctx, answer)
	return err
}
