package rest_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

func TestAnAskRuleOnAnAgentTypeAsksAboutAScriptsAgent(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(`{"permissions": {"ask": ["Agent(Explore)"], "deny": ["Agent(Plan)"]}}`)
	const script = `const answers = []
		for (const [task, agentType] of [["declined", "Explore"], ["allowed", "explore"], ["denied", "Plan"], ["plain", undefined]])
			answers.push(await agent(task, {agentType}) !== null)
		return answers`
	s.RunScript(script, "--approval-mode", "yolo").
		Want(3, `the ask rule Agent\(Explore\) requires approval, and there is no one to ask`, `the deny rule Agent\(Plan\)`)
	if asked := len(s.Model.Requests("")); asked != 1 {
		t.Errorf("with no one to ask, %d agents ran, want only the plain one", asked)
	}

	v := serve(t, s)
	run := v.start(script, `"policy": {"attended": true, "approvalMode": "yolo"}`)
	answer := func(request, approval string) {
		site.Eventually(t, request, func() bool {
			return v.get(run).has(`{"run": {"requests": [{"id": "` + request + `", "action": {"tool": "agent"}}]}}`)
		})
		if approval != "" {
			v.call("POST "+run+"/requests/"+request, `{"approval": "APPROVAL_`+approval+`"}`).want(200, "")
		}
	}
	// A pause is no answer, so the resume asks again.
	answer("wfap_1", "")
	v.call("POST "+run+"/pause", `{}`).want(200, "")
	v.finish(run).check(`{"run": {"status": "RUN_STATUS_PAUSED", "failureCount": 0}}`)
	v.call("POST "+run+"/resume", `{"policy": {"attended": true}}`).want(200, "")
	answer("wfap_2", "DENY")
	answer("wfap_3", "ONCE")
	v.finish(run)
	v.get(run+"/result").want(200, `[false, true, false, true]`)
}

func TestChangesToATriggerAreInTheAuditRecord(t *testing.T) {
	s := site.Parallel(t)
	s.Save("echo", `return args`)
	v := serve(t, s)
	ada, eve := v.as("ada", "admin"), v.as("eve", "admin")
	ada.webhook("echo", "")
	const daily = `"spec": {"name": "echo", "workflow": "echo", "schedule": {"cron": "@yearly"}, "policy": {"allow": ["Bash(make)"]}}`
	eve.call("POST /v1/triggers", `{`+daily+`}`).want(409, "")
	eve.call("POST /v1/triggers", `{"replace": true, `+daily+`}`).want(200, "")
	ada.call("POST /v1/triggers/echo/pause", `{}`).want(200, "")
	ada.call("POST /v1/triggers/echo/pause", `{"resume": true}`).want(200, "")
	s.Save("echo", `return "edited"`)
	digest := v.get("/v1/triggers/echo").text("trigger.confirmDigest")
	eve.call("POST /v1/triggers/echo/confirm", `{"digest": "`+digest+`"}`).want(200, "")
	ada.call("DELETE /v1/triggers/echo", "").want(200, "")

	record := v.get("/v1/audit?action=trigger").want(200, `{"entries": [
		{"action": "trigger.delete", "actor": "ada"},
		{"action": "trigger.confirm", "actor": "eve", "digest": "`+digest+`"},
		{"action": "trigger.resume", "actor": "ada"},
		{"action": "trigger.pause", "actor": "ada"},
		{"action": "trigger.replace", "actor": "eve", "subject": "echo: echo on @yearly", "allow": ["Bash(make)"]},
		{"action": "trigger.create", "actor": "ada", "subject": "echo: echo on a webhook"}]}`)
	if strings.Contains(record.body, "sender") {
		t.Errorf("the secret is shown: %s", record.body)
	}
}
