package rest_test

import (
	"path/filepath"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

// With these prices, each of the scripted model's turns costs 1.
const priced = `"prices": {"scripted": {"input": 10000, "output": 0}}`

func systemSettings(s *site.Site, json string) { s.Write(filepath.Join(s.Root, "system.json"), json) }

func TestNothingPassesTheCeilingOnTheMode(t *testing.T) {
	s := site.Parallel(t)
	systemSettings(s, `{"skein": {"limits": {"approvalMode": "auto-edit"}}}`)
	s.Settings(`{"tools": {"approvalMode": "yolo"}, "skein": {"limits": {"approvalMode": "yolo"}}}`)
	const beyond = `beyond the ceiling of auto-edit.*system\.json`
	s.RunScript(`return 1`, "--approval-mode", "yolo").Want(1, beyond)
	s.RunScript(`return 1`, "--allow", "Bash(*)").Want(1, beyond)
	s.Run("chat", "--approval-mode", "yolo", "-p", "hello").Want(1, beyond)
	id := s.RunScript(`return 1`, "--allow", "Bash(make *)").Want(0, beyond).RunID()
	s.Run("show", id, "--json").Want(0, `"approvalMode": "auto-edit"`)
	s.Run("resume", id, "--approval-mode", "yolo").Want(1, beyond)

	v := serve(t, s)
	session := "/v1/sessions/" + v.session()
	v.call("POST "+session+"/approval-mode", `{"mode": "yolo"}`).want(400, `{"error": "~system.json"}`)
	v.call("POST "+session+"/load", `{"allow": ["Bash"]}`).want(400, `{"error": "~system.json"}`)

	// An untrusted project lowers it further, for a session that is open too.
	s.Write(".qwen/settings.json", `{"skein": {"limits": {"approvalMode": "plan"}}}`)
	s.RunScript(`return 1`, "--approval-mode", "default").Want(1, `ceiling of plan.*\.qwen/settings\.json`)
	v.call("POST "+session+"/prompt", prompt("hello")).want(200, "")
	s.Model.Wait("hello", 1)
	v.get(session).check(`{"state": {"approvalMode": "plan"}}`)
}

func TestARunPausesAtItsCeiling(t *testing.T) {
	s := site.Parallel(t)
	systemSettings(s, `{"skein": {`+priced+`, "limits": {"maxCost": 2, "maxTotalTokens": 1000}}}`)
	const script = `for (let i = 0; i < 4; i++) await agent("step " + i)`
	s.RunScript(script, "--max-cost", "3").Want(1, `maxCost sets in .*system\.json`)
	s.RunScript(script, "--max-total-tokens", "1001").Want(1, `maxTotalTokens sets in .*system\.json`)
	id := s.RunScript(script).Want(4, `ceiling under skein.limits in .*system\.json`).RunID()
	s.Run("resume", id, "--max-cost", "0").Want(4)
	wantRequests(t, s, "step", 2)

	systemSettings(s, `{"skein": {`+priced+`, "limits": {"maxCost": 5}}}`)
	s.Run("resume", id).Want(0)
	systemSettings(s, `{"skein": {"limits": {"maxCost": "two"}}}`)
	s.RunScript(`return 1`).Want(1, `system\.json: skein.limits.maxCost`)
}

func TestAPersonsDayCoversRunsAndSessions(t *testing.T) { spendADay(t, site.Parallel(t)) }

func spendADay(t *testing.T, s *site.Site) {
	systemSettings(s, `{"skein": {`+priced+`, "limits": {"maxDailyCost": 3}}}`)
	v := serve(t, s)
	ana, bo := v.as("ana", "member"), v.as("bo", "member")
	session := "/v1/sessions/" + ana.session()
	events := ana.stream(session + "/events")
	ana.call("POST "+session+"/prompt", prompt("hello")).want(200, "")
	events.until(`{"type": "turn_complete"}`)

	run := ana.start(`for (let i = 0; i < 4; i++) await agent("step " + i)`)
	ana.finish(run).check(`{"run": {"status": "RUN_STATUS_PAUSED", "error": "~maxDailyCost in"}}`)
	wantRequests(t, s, "step", 2)
	ana.call("DELETE "+run, "").want(200, "")
	ana.call("POST /v1/runs", `{"script": {"source": "return 1"}}`).want(409, `{"error": "~system.json"}`)
	ana.call("POST "+session+"/prompt", prompt("once more")).want(200, "")
	events.until(`{"type": "turn_error", "data": {"message": "~maxDailyCost"}}`)
	bo.finish(bo.start(`return agent("other")`)).check(`{"run": {"status": "RUN_STATUS_COMPLETED"}}`)

	v.get("/v1/spend?by=DIMENSION_PERSON&by=DIMENSION_WORKFLOW&by=DIMENSION_MODEL").check(`{"total": {"cost": 4, "inputTokens": "400"}, "rows": [
		{"person": "ana", "workflow": "inline", "model": "scripted", "cost": 2},
		{"person": "ana", "workflow": "(session)", "model": "scripted", "cost": 1},
		{"person": "bo", "workflow": "inline", "cost": 1}]}`)
	v.get("/v1/spend?by=DIMENSION_DAY&person=bo").check(`{"rows": [{"cost": 1}]}`)
	const anas = `{"sessions": [{}]}`
	ana.get("/v1/sessions").check(anas)
	v.get("/v1/sessions?everyone=true").check(anas)
	for _, other := range []*server{bo, v} {
		other.get("/v1/sessions").check(`{"sessions": []}`)
	}
	s.Run("spend", "--by", "person").Want(0, `ana +300 +30 +3\.00`, `Total +400 +40 +4\.00`)
	ana.finish(bo.start(`return agent("unpriced", {model: "another"})`)).check(`{"run": {"error": "~needs a price"}}`)
	s.Run("spend", "--since", "yesterday").Want(1, "2027-01-31")
}

func TestAServerTakesOnlySoManyRuns(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("wait", scripted.Reply{Hang: true})
	v := serve(t, s, "--max-live-runs", "2")
	v.call("POST /v1/runs", `{"script": {"source": "not JavaScript"}}`).want(400, "")
	first := v.start(`await agent("wait")`)
	v.start(`await agent("wait")`)
	v.call("POST /v1/runs", `{"script": {"source": "return 1"}}`).want(429, `{"error": "~--max-live-runs"}`)
	v.call("POST "+first+"/cancel", `{}`).want(200, "")
	v.call("DELETE "+first, "").want(200, "")
	v.start(`return 1`)
}
