package acp_test

import (
	"encoding/json"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const action = "qwen/control/session/task/workflow-action"

func TestUnderTheLockTheModelRunsNamesAndTheHostRunsScripts(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(`{"tools": {"workflowsEnabled": true, "workflowNameOnly": true}}`)
	s.Save("audit", `return agent("mark it", {label: "marker"}) // <!-- all of it shows`)
	s.Model.On("mark it", scripted.Use("run_shell_command", object{"command": "touch marked"}), scripted.Say("marked"))
	s.Model.On(`Invoke: Workflow({ name: "audit" })`, scripted.Use("workflow", object{"name": "audit"}), scripted.Say("Audited."))
	s.Model.On("improvise", scripted.Use("workflow", object{"script": "return 1"}), scripted.Say("Locked."))
	s.Model.On("task-notification", scripted.Say("Noted."))

	e := open(t, s).then(`update .*"name":"audit".*"available_commands_update"`)
	e.request("qwen/status/session/supported_commands", object{}).then(`result .*"savedWorkflows":\[{"name":"audit","source":"project"}\].*"nameOnly":true`)
	e.request("_qwen/status/session/saved_workflow", object{"name": "audit"}).then(`result .*"script":"return agent`)
	e.prompt("improvise").then(`update .*tools.workflowNameOnly.*"failed"`, ended)

	e.prompt("/audit").then("asked .*\"text\":\"```\\\\n.*Saved workflow: audit.*all of it shows").choose("proceed_once")
	e.then(`asked {"_meta":{"workflowApproval":true}.*"proceed_run".*"workflowApproval":true.*\[marker\] touch marked`).choose("proceed_once")
	e.then(`update .*marked\\n\\n--- workflow run ---.*"completed"`, ended)
	if !s.Exists("marked") {
		t.Error("the approved command did not run")
	}

	e.request(action, object{"taskId": "mine", "action": "run-script", "script": "return Object.keys(args).join()",
		"args": json.RawMessage(`{"z": 1, "a": 2}`), "sourceRef": object{"id": "canvas", "revision": "7"}})
	id := e.find(`result {"changed":true.*"taskId":"(wf_\w+)"`)
	e.process.Await(`update .*"Noted."`)
	s.Run("show", id, "--json").WantResult(`"z,a"`)
	e.request("qwen/status/session/tasks", object{"includeWorkflows": true}).then(`result .*"id":"` + id + `".*"sourceRef":{"id":"canvas","revision":"7"}.*"status":"completed"`)
	e.request(action, object{"taskId": "bad", "action": "run-script", "script": "return ("}).then(`error {"code":-32602,"data":{"errorKind":"workflow_invalid_params"}`)
	e.request(action, object{"taskId": id, "action": "explode"}).then(`error {"code":-32602`)
	e.request(action, object{"taskId": id, "action": "pause"}).then(`result {"changed":false.*"reason":"`).leave()
}

func TestAHostCancelsItsRun(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Save("slow", `return agent("hang")`)
	s.Model.On("hang", scripted.Reply{Hang: true})
	e := open(t, s).request(action, object{"taskId": "slow", "action": "run-saved"})
	id := e.find(`result .*"taskId":"(wf_\w+)"`)
	e.request("qwen/control/session/task/cancel", object{"taskId": id, "taskKind": "workflow"}).then(`result {"cancelled":true`).leave()
}

func TestAWrittenAnswerTakesAFormOrElsePausesTheRun(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Save("ask", `return agent("hello " + await checkpoint("Which name?"))`)
	run := object{"taskId": "ask", "action": "run-saved"}

	e := connect(t, s, object{"elicitation": object{"form": object{}}}).newSession().request(action, run).then(`asked .*"message":"Which name\?"`)
	e.order(object{"reply": object{"action": "accept", "content": object{"answer": "Ada"}}})
	s.Model.Wait("hello Ada", 1)
	e.leave()

	e = open(t, s).request(action, run).then(`asked .*"options":\[{"kind":"reject_once","name":"Pause the run","optionId":"cancel"}\].*skein resume wf_`)
	e.choose("cancel").then(`update .*"failed"`).leave()
}
