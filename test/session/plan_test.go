package session_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// steps writes a list of steps named a, b, c..., each blocked by the one before.
func steps(statuses ...string) scripted.Reply {
	todos := []object{}
	for i, status := range statuses {
		id := string(rune('a' + i))
		todo := object{"id": id, "content": "Step " + id, "status": status}
		if i > 0 {
			todo["blockedBy"] = []any{todos[i-1]["id"]}
		}
		todos = append(todos, todo)
	}
	return scripted.Use("todo_write", object{"todos": todos})
}

func proposal() scripted.Reply { return scripted.Use("exit_plan_mode", object{"plan": "# The plan"}) }

func helper(todoID string) object {
	return object{"description": "Look", "prompt": "look around", "todo_id": todoID, "run_in_background": false}
}

func (c *chat) snapshot(reply scripted.Reply) *sessionv1.Meta {
	c.t.Helper()
	c.script(reply)
	return c.turn().of("plan").last().Update.Meta
}

func (c *chat) propose() *sessionv1.EventData {
	c.t.Helper()
	c.script(steps("pending", "pending"), proposal())
	return c.asked()
}

func TestAPlanFromProposalToCompletionAcrossARestart(t *testing.T) {
	t.Parallel()
	c := newRig(t, tracked).open("interactive", "default")
	c.want(c.call("enter_plan_mode", object{}), "Plan mode is on")
	c.want(c.request().Note, "Plan mode is on", "todo_write")
	c.want(c.call("write_file", object{"file_path": c.Path("x"), "content": "x"}), "plan mode refuses")
	drafted := c.snapshot(steps("pending", "pending"))
	same(t, []any{drafted.QwenSessionWorkflow, drafted.PlanApproval}, []any{true, "pending"})
	c.want(c.call("agent", helper("a")), "until the plan is approved")

	prompt := c.script(proposal())
	asked := c.asked()
	bound := asked.ToolCall.Meta.QwenTodoApproval
	same(t, []any{asked.Kind, cardOf(asked), optionsOf(asked)},
		[]any{"plan", "# The plan", []string{"restore_previous", "proceed_once", "proceed_always", "cancel"}})
	same(t, []any{bound.PlanId, bound.SourceCallId, bound.Entries[1].Meta.QwenTodo.BlockedBy}, []any{drafted.QwenTodoPlan.Id, drafted.QwenTranscript.PlanToolCallId, []string{"a"}})
	c.answer(asked, "restore_previous")
	c.want(c.turn().kinds(), "approval_mode_changed current_mode_update plan_approved permission_resolved")
	c.want(c.Model.Wait(prompt, 2).Note, "Plan mode is off")

	c.restart()
	same(t, c.load().State.ApprovalMode, "default")
	c.want(c.call("agent", helper("")), "must be one of: a, b")
	same(t, c.call("agent", helper("b")), "look around")
	going := c.snapshot(steps("completed", "in_progress"))
	same(t, []any{going.QwenTodoPlan.Id, going.PlanApproval}, []any{bound.PlanId, "approved"})

	// The approval covers launching a step's agent, but not its tools, and not a step that was added later.
	c.Model.On("look around", scripted.Use("run_shell_command", object{"command": "touch made"}), scripted.Say("looked"))
	c.script(scripted.Use("agent", helper("b")))
	asked = c.asked()
	same(t, []any{asked.ToolCall.Title, asked.TaskId}, []any{"touch made", c.agents()[1].Id})
	c.answer(asked, "cancel")
	c.want(c.turn().result(), "^looked", "refused: 1")
	grown := c.snapshot(steps("completed", "completed", "pending"))
	same(t, []any{grown.QwenTodoPlan.Id, grown.QwenSessionWorkflow, grown.PlanApproval}, []any{bound.PlanId, true, "changed"})
	for _, todoID := range []string{"c", ""} {
		c.script(scripted.Use("agent", helper(todoID)))
		asked = c.asked()
		same(t, asked.ToolCall.Meta.ToolName, "agent")
		c.answer(asked, "cancel")
		c.turn()
		if todoID == "c" {
			c.snapshot(steps("completed", "completed", "completed"))
		}
	}
	same(t, c.snapshot(steps("pending")).QwenSessionWorkflow, false)

	folded := events(must(c.sessions.GetTranscript(c.ctx, &sessionv1.GetTranscriptRequest{SessionId: c.id, PlanOnly: true})).Events)
	same(t, []int{len(folded.of("plan")), len(folded.of("plan_approved")), len(folded.of("tool_call"))}, []int{5, 1, 6})
	c.want(folded.kinds(), "!agent_message_chunk|permission_")
}

func TestEachAnswerToAPlanLeadsToItsMode(t *testing.T) {
	t.Parallel()
	r := newRig(t, tracked)
	for option, mode := range map[string]string{"restore_previous": "yolo", "proceed_once": "default", "proceed_always": "auto-edit", "cancel": "plan"} {
		c := r.open("interactive", "yolo")
		c.setMode("plan", false)
		c.answer(c.propose(), option)
		same(t, c.turn().said() == "done", option != "cancel")
		same(t, c.status().State.ApprovalMode, mode)
	}
}

func TestAStaleApprovalIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, tracked)
	for name, test := range map[string]struct {
		meanwhile func(*chat)
		expected  string
	}{
		"the mode went away and came back": {func(c *chat) { c.setMode("default", false); c.setMode("auto-edit", true) }, "auto-edit"},
		"the execution mode changed":       {func(c *chat) { c.setMode("yolo", true) }, "auto-edit"},
		"the answer names no mode":         {func(*chat) {}, ""},
	} {
		t.Log(name)
		c := r.open("interactive", "default")
		c.setMode("auto-edit", true)
		asked := c.propose()
		same(t, asked.PlanExecutionMode, "auto-edit")
		test.meanwhile(c)
		r.wantError(c.reply(asked, "restore_previous", "", test.expected), codes.Aborted, "stale_approval")
		r.want(c.turn().result(), "not approved.*stale")
		same(t, c.status().State.ApprovalMode, "plan")

		asked = c.propose()
		same(t, c.reply(asked, "restore_previous", "", asked.PlanExecutionMode), nil)
		same(t, c.status().State.ApprovalMode, asked.PlanExecutionMode)
	}
}

func TestPlanToolsOutsideTheirPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t, `{}`)
	c := r.open("non_interactive", "yolo")
	same(t, c.request().Offers("todo_write"), false)
	r.want(c.call("exit_plan_mode", object{"plan": "p"}), "Plan mode is not on")
	r.want(c.call("enter_plan_mode", object{}), "stays off")
	r.want(c.call("enter_plan_mode", object{"userRequested": true}), "Plan mode is on")
	r.want(c.call("exit_plan_mode", object{"plan": "p"}), "no one to approve")

	// A todo list alone makes no Session Workflow, and the setting needs no restart.
	r.Settings(`{"tools": {"todoWrite": {"enabled": true}}}`)
	same(t, c.snapshot(steps("pending")).QwenSessionWorkflow, false)
	r.want(c.call("todo_write", `{"todos": [{"id": "a", "content": "A", "status": "pending", "blockedBy": ["a"]}]}`), "not changed.*itself")
	r.Settings(tracked)
	same(t, c.snapshot(steps("pending")).QwenSessionWorkflow, true)
	// Leaving plan mode by hand drops the revision, so agents are free again.
	c.setMode("yolo", false)
	same(t, c.call("agent", helper("")), "look around")
	same(t, c.snapshot(steps("in_progress")).QwenSessionWorkflow, false)
}

func TestWordsWithARefusedPlanKeepTheTurnGoing(t *testing.T) {
	t.Parallel()
	c := newRig(t, tracked).open("interactive", "plan")
	same(t, c.reply(c.propose(), "cancel", "add tests", ""), nil)
	seen := c.turn()
	c.want(seen.result(), "add tests")
	same(t, seen.said(), "done")
}

func TestStepsMayBeNumbered(t *testing.T) {
	t.Parallel()
	c := newRig(t, tracked).open("interactive", "yolo")
	c.script(scripted.Use("todo_write", object{"todos": []object{
		{"id": 1, "content": "First", "status": "pending"},
		{"id": "2", "content": "Second", "status": "pending", "blockedBy": []any{1}},
	}}))
	entries := c.turn().of("plan").last().Update.Entries
	same(t, []any{entries[0].Meta.QwenTodo.Id, entries[1].Meta.QwenTodo.BlockedBy}, []any{"1", []string{"1"}})

	c.script(scripted.Use("agent", object{"description": "Look", "prompt": "look around", "todo_id": 2, "run_in_background": false}))
	turn := c.turn()
	same(t, []any{turn.of("tool_call").last().Update.Meta.TodoId, turn.of("tool_call_update").last().Update.Status},
		[]any{"2", "completed"})

	c.want(c.call("todo_write", object{"todos": []object{{"id": true, "content": "First", "status": "pending"}}}), "wrong type")
}
