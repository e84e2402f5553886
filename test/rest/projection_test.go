package rest_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func todos(readme, rest string) scripted.Reply {
	return scripted.Use("todo_write", fmt.Sprintf(`{"todos": [
		{"id": "readme", "content": "Read the README", "status": %q},
		{"id": "package", "content": "Read the manifest", "status": %q},
		{"id": "compare", "content": "Compare them", "status": %[2]q, "blockedBy": ["readme", "package"]}]}`, readme, rest))
}

func explore(todo string) scripted.Call {
	return scripted.NewCall("agent", map[string]any{
		"description": "Inspect " + todo, "prompt": "inspect " + todo, "todo_id": todo, "subagent_type": "Explore", "run_in_background": false,
	})
}

const planSettings = `{"experimental": {"sessionWorkflow": true}}`

// playPlan takes a session through a plan in which one of two agents fails, and returns the session's path.
func playPlan(t *testing.T, s *site.Site, v *server) string {
	t.Helper()
	gate := make(chan struct{})
	s.Model.On("plan it", todos("pending", "pending"), scripted.Use("exit_plan_mode", `{"plan": "Read, then compare."}`),
		scripted.Reply{Calls: []scripted.Call{explore("readme"), explore("package")}}, todos("completed", "pending"), scripted.Say("One failed."))
	s.Model.On("inspect readme", scripted.Reply{Text: "fine", Hold: gate})
	s.Model.On("inspect package", scripted.Reply{Status: 400, Text: "no such manifest", Hold: gate})

	session := "/v1/sessions/" + v.session(`"approvalMode": "plan"`)
	events, view := v.stream(session+"/events"), v.stream(session+"/workflow/events")
	view.until(`{"whole": true, "plan": null}`)
	v.call("POST "+session+"/prompt", prompt("plan it")).want(200, "")
	view.until(`{"whole": true, "plan": {"approval": "PLAN_APPROVAL_PENDING", "state": "PLAN_STATE_WAITING", "steps": [
		{"id": "readme", "status": "STEP_STATUS_READY", "unblocks": ["compare"]}, {"number": 2},
		{"status": "STEP_STATUS_BLOCKED", "column": 1, "dependsOn": ["readme", "package"]}]}}`)

	request := events.until(`{"type": "permission_request"}`).text("data.requestId")
	v.call("POST "+session+"/permission/"+request, choose("proceed_once")).want(200, "")
	view.until(`{"plan": {"approval": "PLAN_APPROVAL_APPROVED", "activeAgents": 2, "steps": [{"status": "STEP_STATUS_RUNNING"}, {"status": "STEP_STATUS_RUNNING"}, {}]}}`)
	close(gate)
	view.until(`{"plan": {"state": "PLAN_STATE_ATTENTION", "progressPercent": 33, "activeAgents": null}}`)
	events.until(`{"type": "turn_complete"}`)
	return session
}

const playedPlan = `{"plan": {"state": "PLAN_STATE_ATTENTION", "defaultStepId": "package", "steps": [
	{"status": "STEP_STATUS_COMPLETED"}, {"needsAttention": true, "attentionError": "~no such manifest"}, {"status": "STEP_STATUS_BLOCKED"}]},
	"agents": [{"stepId": "*", "task": {"endTime": "*"}}, {"stepId": "*", "subagentType": "Explore"}]}`

func TestSessionWorkflowSurvivesARestart(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(planSettings)
	v := serve(t, s)
	session := playPlan(t, s, v)
	before := v.get(session+"/workflow").want(200, playedPlan)

	qwen := "/session/" + session[len("/v1/sessions/"):]
	v.get(qwen+"/agents").want(200, `{"tasks": [{"kind": "agent", "toolUseId": "*"}, {}]}`)
	subagent := v.get(qwen+"/subagents/"+before.text("agents.0.toolCallId")).want(200, `{"taskId": "*", "durationMs": "*", "totalTokens": "*"}`)
	v.call("POST /session/"+subagent.text("sessionId")+"/load", "").want(200, `{"compactedReplay": "*"}`)

	v.stop(syscall.SIGKILL)
	serve(t, s).get(session+"/workflow").want(200, before.body)
}

func TestOrdinaryTodosMakeNoWorkflow(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(planSettings)
	s.Model.On("list it", todos("in_progress", "pending"), scripted.Say("Listed."))
	v := serve(t, s)
	id := v.session()
	events := v.stream("/session/" + id + "/events?after=0")
	v.call("POST /session/"+id+"/prompt", prompt("list it")).want(202, "")
	events.until(`{"data": {"update": {"sessionUpdate": "plan", "_meta": {"qwenTodoPlan": {"id": "*"}, "qwenSessionWorkflow": null},
		"entries": [{"status": "in_progress", "priority": "*", "_meta": {"qwenTodo": {"id": "readme", "blockedBy": null}}}, {}, {}]}}}`)
	v.get("/v1/sessions/"+id+"/workflow").want(200, `{"plan": null, "agents": []}`)
}

func TestStaleApprovalIsRefused(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(planSettings)
	s.Model.On("plan it", todos("pending", "pending"), scripted.Use("exit_plan_mode", `{"plan": "Read."}`), scripted.Say("Stopped."))
	v := serve(t, s)
	session := "/session/" + v.session(`"approvalMode": "plan"`)
	v.call("POST "+session+"/prompt", prompt("plan it")).want(202, "")
	asked := v.stream(session + "/events?after=0").until(`{"data": {"toolCall": {"_meta": {"qwenTodoApproval": {"planId": "*", "sourceCallId": "*"}}}}}`)
	v.call("POST "+session+"/approval-mode", `{"mode": "default"}`).want(200, "")
	v.call("POST "+session+"/permission/"+asked.text("data.requestId"), choose("proceed_once")).want(409, `{"code": "stale_approval"}`)
}
