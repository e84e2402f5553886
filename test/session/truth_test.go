package session_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func TestStepsThatWereSentBackAreNotApprovedLater(t *testing.T) {
	t.Parallel()
	c := newRig(t, tracked).open("", "plan")
	c.script(steps("pending", "pending"), proposal(), proposal())
	if err := c.reply(c.asked(), "cancel", "do less", ""); err != nil {
		t.Fatal(err)
	}
	seen := c.until("permission_request")
	c.want(seen.kinds(), "plan_rejected plan permission_resolved")
	same(t, seen.last().ToolCall.Meta.QwenTodoApproval, nil)
	c.answer(seen.last(), "proceed_once")
	c.want(c.turn().kinds(), "!plan_approved")

	c.script(scripted.Use("todo_write", object{"todos": []object{
		{"id": "a", "content": "one", "status": "pending"}, {"id": "b", "content": "two", "status": "pending"},
	}}))
	same(t, c.turn().of("plan").last().Update.Entries[1].Meta.QwenTodo.BlockedBy, nil)
}

func TestDeletingASessionCancelsItsRuns(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "")
	started := must(c.act(&sessionv1.RunWorkflowActionRequest{TaskId: "k", Action: "run-script", Script: "await checkpoint('Go on?')"}))
	c.asked()
	must(c.sessions.DeleteSession(c.ctx, &sessionv1.DeleteSessionRequest{SessionId: c.id}))
	same(t, c.run(started.GetTaskId()).Status, runnerv1.RunStatus_RUN_STATUS_CANCELLED)
}

func TestARunThatIsRetriedElsewhereReportsToItsSession(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "")
	c.Model.On("flaky", scripted.Fail(400))
	const script = "const a = await agent('flaky'); if (!a) throw Error('no answer'); return a"
	id := c.host(&sessionv1.RunWorkflowActionRequest{TaskId: "k", Action: "run-script", Script: script})
	c.want(c.notification(), "failed")

	c.Model.On("flaky", scripted.Say("second wind"))
	must(c.runs.RetryRun(c.ctx, &runnerv1.RetryRunRequest{Id: id}))
	c.until("session_idle")
	c.want(c.notification(), "completed", "second wind")
	task := c.tasks(true)[0]
	same(t, []int32{task.Attempt, task.FailureCount}, []int32{2, 0})
}

func TestWordsWithARefusalReachARunsAgent(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "")
	c.Write("kept.txt", "old\n")
	c.Model.On("overwrite", scripted.Use("write_file", object{"file_path": "kept.txt", "content": ""}), scripted.Say("left it"))
	must(c.act(&sessionv1.RunWorkflowActionRequest{TaskId: "k", Action: "run-script", Script: "return agent('overwrite')"}))
	asked := c.asked()
	same(t, cardOf(asked), "Empties kept.txt (-1).\n@@ -1,1 +0,0 @@\n-old")
	if err := c.reply(asked, "cancel", "append instead", ""); err != nil {
		t.Fatal(err)
	}
	c.want(c.Model.Wait("overwrite", 2).LastTool, `said "append instead"`)
}

func TestADeliverableIsAnnouncedWheneverItChanges(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "yolo")
	c.Write("source.html", "one")
	var sizes []float64
	c.script(
		scripted.Use("write_file", object{"file_path": "page.html", "content": "one"}),
		scripted.Use("edit", object{"file_path": "page.html", "old_string": "one", "new_string": "two"}),
		scripted.Use("edit", object{"file_path": "source.html", "old_string": "one", "new_string": "two"}),
		scripted.Use("run_shell_command", object{"command": "echo more >> page.html"}),
	)
	last := 0.0
	for _, e := range c.turn().of("artifact_changed") {
		if e.Data.Artifact.UpdatedAt <= last {
			t.Errorf("the version at %v is not after the one at %v", e.Data.Artifact.UpdatedAt, last)
		}
		sizes, last = append(sizes, e.Data.Artifact.SizeBytes), e.Data.Artifact.UpdatedAt
	}
	same(t, sizes, []float64{3, 3, 8})
}

func TestADamagedSessionCannotGoOnButCanBeDeleted(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "")
	c.say("hello")
	c.restart()
	must(c.store.ExecContext(c.ctx, `UPDATE sessions SET checksum = checksum + 1 WHERE id = $1`, c.id))

	_, err := c.prompt("hello")
	c.want(err.Error(), "is damaged in the store")
	listed := must(c.sessions.ListSessions(c.ctx, &sessionv1.ListSessionsRequest{}))
	same(t, len(listed.GetSessions()), 1)
	must(c.sessions.DeleteSession(c.ctx, &sessionv1.DeleteSessionRequest{SessionId: c.id}))
	_, err = c.prompt("hello")
	c.wantError(err, codes.NotFound, "session_not_found")
}
