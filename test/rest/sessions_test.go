package rest_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/test/internal/site"
)

func TestQwenSessionRoutes(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	page := "<script>alert(1)</script>"
	s.Model.On("make a page", scripted.Use("write_file", map[string]string{"file_path": s.Path("page.html"), "content": page}), scripted.Say("made"))
	s.Model.On("think for ever", scripted.Reply{Hang: true})
	v := serve(t, s)

	id := v.call("POST /session", `{"unknown": 1}`).
		want(200, `{"workspaceCwd": `+plaintext.Quote(s.Project)+`, "attached": false, "clientId": "*", "createdAt": "*"}`).text("sessionId")
	v.call("POST /session", "").want(200, `{"sessionId": "`+id+`", "attached": true}`)
	session := "/session/" + id
	events := v.stream(session + "/events")
	events.until(`{"v": 1, "type": "replay_complete", "data": {}}`)

	v.call("POST "+session+"/prompt", `{"prompt": []}`).want(400, `{"error": "*"}`)
	turn := v.call("POST "+session+"/prompt", prompt("make a page")).want(202, `{"lastEventId": "*", "eventEpoch": "*"}`).text("promptId")
	asked := events.until(`{"type": "permission_request", "promptId": "` + turn + `", "data": {"sessionId": "` + id + `", "toolCall": {"_meta": {"toolName": "write_file"}}}}`)
	if asked.name != "permission_request" || asked.id != asked.text("id") {
		t.Errorf("the frame is %q with the id %q: %s", asked.name, asked.id, asked.body)
	}
	request := asked.text("data.requestId")
	v.get(session+"/status").want(200, `{"hasActivePrompt": true, "isWaitingForPermission": true,
		"pendingInteractions": [{"requestId": "`+request+`", "kind": "*", "action": {}, "options": "*"}]}`)
	answer := "POST " + session + "/permission/" + request
	v.call(answer, choose("maybe")).want(400, `{"code": "invalid_option_id"}`)
	v.call(answer, choose("proceed_once")).want(200, `{}`)
	v.call(answer, choose("proceed_once")).want(404, "")
	events.until(`{"data": {"update": {"sessionUpdate": "tool_call_update", "status": "completed", "content": [{"type": "content"}], "toolContent": null}}}`)
	events.until(`{"type": "turn_complete", "data": {"promptId": "` + turn + `", "stopReason": "end_turn"}}`)

	// A reader that comes back gets what it missed, and one that is new does not.
	missed := v.stream(session+"/events", "Last-Event-ID: "+asked.id)
	missed.until(`{"type": "permission_resolved", "data": {"requestId": "` + request + `"}}`)
	missed.until(`{"data": {"update": {"sessionUpdate": "agent_message_chunk", "content": {"text": "*"}}}}`)
	missed.until(`{"type": "replay_complete"}`)
	if first, _ := v.stream(session + "/events").next(); first.name != "replay_complete" || first.id != "" {
		t.Errorf("a new reader got %s", first.body)
	}

	artifact := v.get(session+"/artifacts").want(200, `{"v": 1, "artifacts": [{"kind": "html", "workspacePath": "page.html", "sizeBytes": 25}]}`).text("artifacts.0.id")
	file := v.get("/v1/sessions/"+id+"/artifacts/"+artifact).want(200, "").
		wantHeader("Content-Security-Policy", "sandbox;").wantHeader("Content-Disposition", "attachment; filename=page.html")
	if file.body != page {
		t.Errorf("the artifact is %q", file.body)
	}
	v.get(session+"/transcript?limit=1").want(200, `{"events": [{"v": 1}], "hasMore": true, "nextCursor": "*"}`)
	v.get(sessionsOf(s.Project)+"?size=5").want(200, `{"sessions": [{"sessionId": "`+id+`", "displayName": "make a page", "updatedAt": "*"}]}`)
	v.call("POST "+session+"/approval-mode", `{"mode": "auto-edit", "planMode": true}`).
		want(200, `{"mode": "plan", "previous": "default", "persisted": false, "planExecutionMode": "auto-edit"}`)

	v.call("POST "+session+"/prompt", prompt("think for ever")).want(202, "")
	s.Model.Wait("think for ever", 1)
	v.call("POST "+session+"/cancel", "").want(204, "")
	events.until(`{"type": "turn_complete", "data": {"stopReason": "cancelled"}}`)
	v.call("DELETE "+session, "").want(204, "")
	if rest := events.rest(); len(rest) == 0 || rest[len(rest)-1].name != "session_closed" {
		t.Errorf("the stream ended with %q", bodies(rest))
	}
	v.get(session+"/status").want(404, `{"code": "session_not_found", "error": "~load it"}`)
	v.call("POST "+session+"/prompt", prompt("late")).want(404, `{"code": "session_not_found"}`)
	v.call("POST /v1/sessions/"+id+"/prompt", prompt("late")).want(409, `{"code": "session_closed"}`)
	v.call("POST "+session+"/load", `{"cwd": `+plaintext.Quote(s.Project)+`}`).
		want(200, `{"sessionId": "`+id+`", "state": {}, "compactedReplay": "*", "liveJournal": [], "lastEventId": "*", "eventEpoch": "*"}`)
}

func TestQwenWorkflowRoutes(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(`{"tools": {"workflowsEnabled": true, "workflowNameOnly": true}}`)
	s.Save("keys", `export const meta = {name: "keys", description: "Lists keys"}; await agent("look"); return Object.keys(args)`)
	v := serve(t, s)
	session := "/session/" + v.session()

	v.get(session+"/supported-commands").want(200, `{"v": 1, "workflowsEnabled": true, "savedWorkflows": [{"name": "keys", "source": "project"}],
		"availableCommands": "*", "availableSkills": "*", "workflowToolFeatures": {"nameOnly": true, "runScript": true}}`)
	v.get(session+"/saved-workflows/keys").want(200, `{"name": "keys", "workflow": {"source": "project", "script": "~Object.keys", "meta": {"description": "Lists keys"}}}`)

	act := func(task, body string) *reply { return v.call("POST "+session+"/tasks/"+task+"/workflow-action", body) }
	id := act("keys", `{"action": "run-saved", "args": {"z": 1, "a": 2}, "sourceRef": {"id": "x", "revision": "1"}}`).want(200, `{"changed": true}`).text("taskId")
	v.finish("/v1/runs/" + id)
	v.get("/v1/runs/"+id+"/result").want(200, `["z", "a"]`)
	v.get(session+"/tasks").want(200, `{"v": 1, "tasks": []}`)
	tasks := v.get(session+"/tasks?includeWorkflows=true").want(200, `{"tasks": [{"kind": "workflow", "id": "`+id+`", "status": "completed",
		"sourceRef": {"id": "x"}, "agentsCompleted": 1, "tokensSpent": 10, "dispatches": [{"status": "completed", "dependsOn": []}]}]}`)
	if unknown := v.get(session + "/saved-workflows/none"); !strings.Contains(unknown.body, `"workflow":null`) || !strings.Contains(tasks.body, `"tokenBudgetTotal":null`) {
		t.Errorf("a member that is always there is missing from %s or %s", unknown.body, tasks.body)
	}
	if strings.Contains(tasks.body, "e+12") {
		t.Errorf("times are not plain numbers: %s", tasks.body)
	}

	act(id, `{"action": "pause"}`).want(200, `{"changed": false, "reason": "*"}`)
	act(id, `{"action": "explode"}`).want(400, "")
	act("mine", `{"action": "run-script", "script": "let = = 1"}`).want(400, `{"code": "workflow_invalid_params"}`)
	act("keys", `{"action": "run-saved", "sourceRef": "x"}`).want(400, `{"code": "workflow_invalid_params"}`)
	act("mine", `{"action": "run-script", "script": "return 1"}`).want(200, `{"changed": true, "taskId": "~wf_"}`)
	v.call("POST "+session+"/tasks/"+id+"/cancel", `{"kind": "workflow"}`).want(200, `{"cancelled": false, "reason": "not_running"}`)
}

func TestQwenHostsGetCommandsAsPromptsAndAreAsked(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(`{"tools": {"workflowsEnabled": true}}`)
	s.Save("audit", "return 1")
	s.Model.On("touch it", scripted.Use("run_shell_command", `{"command": "touch made"}`), scripted.Say("done"))
	v := serve(t, s)
	v.call("POST /session/"+v.session()+"/prompt", prompt("/audit src")).want(202, "")
	s.Model.Wait(`Invoke: Workflow({ name: "audit", args: "src" })`, 1)

	headless := "/session/" + v.session(`"mode": "non_interactive"`)
	v.call("POST "+headless+"/load", "").want(200, "")
	v.call("POST "+headless+"/prompt", prompt("touch it")).want(202, "")
	v.stream(headless + "/events?after=0").until(`{"type": "permission_request"}`)
}
