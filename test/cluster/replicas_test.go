//go:build full

package cluster_test

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/test/internal/site"
)

// testControl has its first run on a full runner, so that the agent is placed, and the others on runners with room.
func (s *stack) testControl(t *testing.T) {
	ctx := patient(t)
	s.fill(t, s.runners()[0])
	for i, replica := range s.runners() {
		via, prompt, hold := runnerAt(t, replica), fmt.Sprint("control ", i), make(chan struct{})
		first := scripted.Use("list_directory", `{"path": "."}`)
		first.Hold = hold
		s.Model.On(prompt, first, scripted.Reply{Hang: true})
		id := s.startOn(t, replica, inline(fmt.Sprintf("return agent(%q)", prompt), nil))
		s.Model.Wait(prompt, 1)

		_, others := s.roles(t, id)
		_, err := runnerAt(t, others[i%2]).PauseRun(ctx, &runnerv1.PauseRunRequest{Id: id})
		site.Must(t, err)
		close(hold)
		s.finish(t, via, id, runnerv1.RunStatus_RUN_STATUS_PAUSED)

		_, err = via.ResumeRun(ctx, &runnerv1.ResumeRunRequest{Id: id})
		site.Must(t, err)
		request := s.Model.Wait(prompt, 2)
		if request.Turn != 1 {
			t.Errorf("the agent went on from turn %d; want the turn before the pause kept", request.Turn)
		}
		_, others = s.roles(t, id)
		_, err = runnerAt(t, others[i%2]).CancelRun(ctx, &runnerv1.CancelRunRequest{Id: id})
		site.Must(t, err)
		s.finish(t, via, id, runnerv1.RunStatus_RUN_STATUS_CANCELLED)
		s.await(t, "the model's request to end", func() bool { return request.Context.Err() != nil })
	}
}

func (s *stack) testApprovals(t *testing.T) {
	ctx := patient(t)
	s.Model.On("approve", scripted.Use("run_shell_command", `{"command": "echo ran >> approved"}`), scripted.Say("done"))
	s.fill(t, s.runners()[0])
	id := s.startOn(t, s.runners()[0], inline(`for (const n of [1, 2, 3]) await agent("approve " + n)`, &runnerv1.Policy{Attended: true}))
	var feeds []runnerv1.RunnerService_WatchRunsClient
	for _, replica := range s.runners() {
		feed, err := runnerAt(t, replica).WatchRuns(ctx, &runnerv1.WatchRunsRequest{Workspace: s.Project})
		site.Must(t, err)
		feeds = append(feeds, feed)
	}
	for i, replica := range s.runners() {
		var request *runnerv1.Request
		receive(t, feeds[i].Recv, func(news *runnerv1.WatchRunsResponse) bool {
			for _, run := range news.GetRuns() {
				if run.GetId() == id && len(run.GetRequests()) > 0 && int(run.GetRequestCount()) == i+1 {
					request = run.GetRequests()[0]
				}
			}
			return request != nil
		})
		answer := &runnerv1.AnswerRequestRequest{Id: id, RequestId: request.GetId(), Approval: runnerv1.Approval_APPROVAL_ONCE}
		_, err := runnerAt(t, replica).AnswerRequest(ctx, answer)
		site.Must(t, err)
	}
	s.finish(t, s.gateway, id, completed)
	if got := s.Read("approved"); got != "ran\nran\nran\n" {
		t.Errorf("the approved commands wrote %q", got)
	}

	_, err := s.gateway.DeleteRun(ctx, &runnerv1.DeleteRunRequest{Id: id})
	site.Must(t, err)
	for _, feed := range feeds {
		receive(t, feed.Recv, func(news *runnerv1.WatchRunsResponse) bool { return slices.Contains(news.GetDeletedIds(), id) })
	}
}

// testStartBesideFrozen wants each start to give one run, although Temporal may pick the frozen runner.
func (s *stack) testStartBesideFrozen(t *testing.T) {
	frozen, via := s.runners()[0], runnerAt(t, s.runners()[1])
	s.fill(t, s.runners()[1]) // or it would keep each start
	runs := func() (n int) {
		site.Must(t, s.store.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM runs").Scan(&n))
		return n
	}
	before := runs()
	s.processes[frozen].Signal(syscall.SIGSTOP)
	const starts = 4
	for range starts {
		s.finish(t, via, startRun(t, via, s.Project, `return 1`, nil), completed)
	}
	s.processes[frozen].Signal(syscall.SIGCONT)
	s.stop(frozen, syscall.SIGTERM)
	s.start(t, frozen)
	if made := runs() - before; made != starts {
		t.Errorf("%d starts made %d runs", starts, made)
	}
}

// testStartOnUnreachable adds a runner that Temporal picks but no call reaches, like one that has just died.
func (s *stack) testStartOnUnreachable(t *testing.T) {
	deaf := httptest.NewServer(nil) // it speaks no gRPC
	defer deaf.Close()
	via := s.runners()[1]
	s.fill(t, via) // or it would keep each start
	extra := *s.one("runner")
	extra.env = slices.Concat(extra.env, []string{"SKEIN_METRICS_ADDRESS=", "SKEIN_PORT=" + freePort(), "SKEIN_ADVERTISE_ADDRESS=" + deaf.URL})
	s.start(t, &extra)
	defer s.stop(&extra, syscall.SIGTERM)
	client := runnerAt(t, via)
	s.await(t, "a start to be placed on it", func() (fenced bool) {
		s.finish(t, s.gateway, startRun(t, client, s.Project, `return 1`, nil), completed)
		site.Must(t, s.store.QueryRowContext(t.Context(), "SELECT EXISTS (SELECT FROM run_leases WHERE owner = '')").Scan(&fenced))
		return fenced
	})
}

func (s *stack) testSessions(t *testing.T) {
	ctx, replicas := patient(t), s.all("session")
	owner, other := sessionv1.NewSessionServiceClient(dial(t, replicas[0])), sessionv1.NewSessionServiceClient(dial(t, replicas[1]))
	created, err := other.CreateSession(ctx, &sessionv1.CreateSessionRequest{Cwd: s.Project, SessionScope: "thread"})
	site.Must(t, err)
	id, cursor := created.GetSessionId(), uint32(0)
	prompt := func(via sessionv1.SessionServiceClient, text string) {
		_, err := via.Prompt(ctx, &sessionv1.PromptRequest{SessionId: id, Prompt: []*sessionv1.ContentBlock{{Text: text}}})
		site.Must(t, err)
	}
	events, err := other.WatchEvents(ctx, &sessionv1.WatchEventsRequest{SessionId: id})
	site.Must(t, err)
	next := func(kind string) (found *sessionv1.Event) {
		receive(t, events.Recv, func(batch *sessionv1.WatchEventsResponse) bool {
			for _, event := range batch.GetEvents() {
				if event.GetId() != 0 && event.GetId() <= cursor {
					t.Errorf("event %d came after %d", event.GetId(), cursor)
				}
				if cursor = max(cursor, event.GetId()); event.GetType() == kind {
					found = event
				}
			}
			return found != nil
		})
		return found
	}
	next("replay_complete")
	list, err := other.WatchSessions(ctx, &sessionv1.WatchSessionsRequest{})
	site.Must(t, err)
	receive(t, list.Recv, func(*sessionv1.WatchSessionsResponse) bool { return true })

	s.Model.On("chat", scripted.Use("run_shell_command", `{"command": "echo ran >> chatted"}`), scripted.Say("done"))
	prompt(owner, "chat")
	request := next("permission_request").GetData()
	receive(t, list.Recv, func(news *sessionv1.WatchSessionsResponse) bool {
		return slices.ContainsFunc(news.GetSessions(), (*sessionv1.SessionSummary).GetIsWaitingForPermission)
	})
	listed, err := other.ListSessions(ctx, &sessionv1.ListSessionsRequest{})
	if site.Must(t, err); !listed.GetSessions()[0].GetIsWaitingForPermission() {
		t.Errorf("the other replica lists %v; want it waiting", listed)
	}

	s.postgres.Stop()
	s.postgres.Start()
	_, err = other.AnswerPermission(ctx, &sessionv1.AnswerPermissionRequest{
		SessionId: id, RequestId: request.GetRequestId(), Outcome: &sessionv1.Outcome{Outcome: "selected", OptionId: "proceed_once"},
	})
	site.Must(t, err)
	next("turn_complete")
	if got := s.Read("chatted"); got != "ran\n" {
		t.Errorf("the approved command wrote %q", got)
	}

	s.stop(replicas[0], syscall.SIGKILL)
	s.await(t, "the other replica to take the session", func() bool {
		_, err := other.SetApprovalMode(ctx, &sessionv1.SetApprovalModeRequest{SessionId: id, Mode: "default"})
		return err == nil
	})
	events, err = other.WatchEvents(ctx, &sessionv1.WatchEventsRequest{SessionId: id, After: cursor})
	site.Must(t, err)
	prompt(other, "go on")
	next("turn_complete")
	if history := s.Model.Wait("go on", 1).Messages; history[0].Text != "chat" {
		t.Errorf("the conversation went on from %v", history)
	}
	s.start(t, replicas[0])
}

// receive reads a stream up to the message that is wanted.
func receive[T any](t *testing.T, next func() (T, error), wanted func(T) bool) {
	t.Helper()
	for {
		message, err := next()
		if site.Must(t, err); wanted(message) {
			return
		}
	}
}
