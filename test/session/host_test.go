package session_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

type action = sessionv1.RunWorkflowActionRequest

func (c *chat) wantUnchanged(name, taskID, why string) {
	c.t.Helper()
	acted := must(c.act(&action{Action: name, TaskId: taskID}))
	same(c.t, acted.Changed, false)
	c.want(acted.GetReason(), why)
}

func (c *chat) cancelTask(kind, id string) []any {
	answer := must(c.sessions.CancelTask(c.ctx, &sessionv1.CancelTaskRequest{SessionId: c.id, Kind: kind, TaskId: id}))
	return []any{answer.Cancelled, answer.GetStatus(), answer.GetReason()}
}

func TestHostActionsRefuseBadInput(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("acp", "")
	for _, bad := range []*action{
		{Action: "run-script", TaskId: "k"},
		{Action: "run-script", Script: "return 1"},
		{Action: "run-script", TaskId: "k", Script: "return ("},
		{Action: "run-script", TaskId: "k", Script: "return 1", ArgsJson: "{"},
		{Action: "run-script", TaskId: "k", Script: "return 1", SourceRef: &sessionv1.SourceRef{Id: "a"}},
	} {
		_, err := c.act(bad)
		c.wantError(err, codes.InvalidArgument, "workflow_invalid_params")
	}
	_, err := c.act(&action{Action: "explode", TaskId: "k"})
	c.wantError(err, codes.InvalidArgument, "")
	c.wantUnchanged("run-saved", "nope", "nope")
	c.wantUnchanged("retry", "wf_00", "no run wf_00")
	same(t, c.cancelTask("workflow", "wf_00"), []any{false, "", "not_found"})

	c.Save("audit", "return 1")
	c.Settings(`{"tools": {"workflowsEnabled": false}}`)
	c.wantUnchanged("run-saved", "audit", "workflowsEnabled")
	same(t, c.cancelTask("workflow", "wf_00"), []any{false, "", "disabled"})
	same(t, c.runCount(), 0)
}

func TestAHostPausesResumesRetriesRerunsAndDeletes(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("acp", "")
	release := make(chan struct{})
	c.Model.On("first", scripted.Reply{Text: "one", Hold: release})
	c.Model.Once("second", scripted.Fail(400))
	path := c.Save("audit", "await agent('first'); return (await agent('second')).length + args.n")
	saved := must(c.sessions.GetSavedWorkflow(c.ctx, &sessionv1.GetSavedWorkflowRequest{SessionId: c.id, Name: "audit"})).Workflow
	same(t, []any{saved.Source, saved.ScriptPath, saved.Script}, []any{"project", path, c.Read(path)})

	id := must(c.act(&action{Action: "run-saved", TaskId: "audit", ArgsJson: `{"n": 10}`, SourceRef: &sessionv1.SourceRef{Id: "s", Revision: "1"}})).GetTaskId()
	c.Model.Wait("first", 1)
	c.wantUnchanged("resume", id, "is running; resume needs a paused one")
	c.wantUnchanged("rerun", id, "has ended")
	c.wantUnchanged("delete-history", id, ".")
	same(t, must(c.act(&action{Action: "pause", TaskId: id})).GetStatus(), "pausing")
	close(release)
	c.want(c.until("session_idle").kinds(), "!task_notification")
	same(t, c.tasks(true)[0].Status, "paused")
	c.wantUnchanged("pause", id, "is paused")

	c.host(&action{Action: "resume", TaskId: id})
	c.want(c.notification(), "<status>failed</status>", "<failures>")
	same(t, c.host(&action{Action: "retry", TaskId: id}), id)
	c.want(c.notification(), "<result>16</result>", "agents_cached=1")
	c.wantUnchanged("retry", id, "is completed")
	same(t, c.cancelTask("workflow", id), []any{false, "completed", "not_running"})

	again := c.host(&action{Action: "rerun", TaskId: id})
	c.want(c.notification(), "<result>16</result>", "agents_cached=0")
	same(t, must(c.act(&action{Action: "delete-history", TaskId: id})).Changed, true)
	tasks := c.tasks(true)
	same(t, []any{len(tasks), tasks[0].Id, tasks[0].GetSourceRunId(), tasks[0].GetStartMode(), tasks[0].SourceRef.GetId()}, []any{1, again, id, "rerun", "s"})
}

func TestARetryNeverRunsAnEditThatNobodyApproved(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	c.Save("audit", "throw new Error('as approved')")
	id := runIDIn(c.call("workflow", object{"name": "audit"}))
	c.Save("audit", "return 'edited'")
	for _, name := range []string{"retry", "rerun"} {
		c.host(&action{Action: name, TaskId: id})
		c.want(c.notification(), "as approved")
	}
}

func TestARunsChangesComeAsNewsAndACancelledOneStartsNoTurn(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("acp", "")
	c.Model.On("slow", scripted.Reply{Hang: true})
	id := must(c.act(&action{Action: "run-script", TaskId: "k", Script: "return agent('slow')"})).GetTaskId()
	seen := c.watch(&sessionv1.WatchEventsRequest{WithTasks: true}, func(e *sessionv1.Event) bool {
		if e.Type == "replay_complete" {
			same(t, c.cancelTask("workflow", id), []any{true, "cancelled", ""})
		}
		return e.Data.Task.GetStatus() == "cancelled"
	})
	same(t, []any{seen[0].Data.Task.GetId(), seen[0].Data.Task.GetStatus()}, []any{id, "running"})
	c.cursor = 0
	same(t, c.until("session_idle").kinds(), "session_idle")
}

func TestAPausedRunIsFollowedWhoeverResumesIt(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("interactive", "default")
	paused := func() string {
		c.cursor = c.status().LastEventId
		id := must(c.act(&sessionv1.RunWorkflowActionRequest{Action: "run-script", TaskId: "key", Script: "return 'said ' + await checkpoint('Why?')"})).GetTaskId()
		c.answer(c.asked(), "cancel")
		c.until("session_idle")
		return id
	}
	resume := func(id string) {
		must(c.runs.ResumeRun(c.ctx, &runnerv1.ResumeRunRequest{Id: id, Policy: &runnerv1.Policy{Attended: true}}))
	}
	finish := func(answer string) {
		t.Helper()
		same(t, c.reply(c.asked(), "answer", answer, ""), nil)
		seen := c.until("session_idle")
		same(t, []int{len(seen.of("permission_request")), len(seen.of("turn_complete"))}, []int{0, 1})
		c.want(c.notification(), "said "+answer)
	}

	resume(paused())
	finish("elsewhere")

	must(c.act(&sessionv1.RunWorkflowActionRequest{Action: "resume", TaskId: paused()}))
	finish("here")

	id := paused()
	c.restart()
	resume(id)
	c.load()
	finish("later")
}
