package rest_test

import (
	"path"
	"slices"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestRunFromStartToDeletion(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("greet", scripted.Say("hello"))
	v := serve(t, s)
	all := v.stream("/v1/watch/runs")
	all.until(`{}`)

	run := v.start(`log("begun"); return {z: Object.keys(args), a: await agent("greet", {label: "greeter"})}`, `"args": {"b": 1, "a": {"y": 1, "x": 2}}`)
	id := path.Base(run)
	v.finish(run).want(200, `{"run": {"status": "RUN_STATUS_COMPLETED", "owner": {"name": "admin"}, "usage": {"outputTokens": "10"}, "failures": []}}`)
	if result := v.get(run+"/result").want(200, ""); result.body != `{"z":["b","a"],"a":"hello"}` {
		t.Errorf("result = %s", result.body)
	}
	all.until(`{"runs": [{"id": "` + id + `", "status": "RUN_STATUS_COMPLETED"}]}`)
	view := v.get(run+"/view").want(200, `{"calls": [{"label": "greeter"}], "logs": [{"text": "begun"}]}`)
	v.get(run+"/calls/"+view.text("calls.0.id")).want(200, `{"prompt": "greet", "resultJson": "\"hello\""}`)
	v.stream(run + "/calls").until(`{"call": {"prompt": "greet", "resultJson": "\"hello\"", "messages": "*"}}`)
	v.get("/v1/runs?pageSize=1").want(200, `{"runs": [{"id": "`+id+`"}]}`)

	v.call("POST "+run+"/pause", "").want(409, `{"code": "failed_precondition"}`)
	v.call("POST "+run+"/resume", `{"args": {"c": 1}}`).want(200, `{"run": {"attempt": 2}}`)
	v.finish(run).want(200, `{"run": {"agents": {"cached": 1}}}`)
	v.get(run+"/result").want(200, `{"z": ["c"]}`)
	v.finish("/v1/runs/" + v.call("POST "+run+"/rerun", "").want(200, `{"run": {"sourceRunId": "`+id+`"}}`).text("run.id"))

	v.call("DELETE "+run, "").want(200, "")
	all.until(`{"deletedIds": ["` + id + `"]}`)
	v.get(run).want(404, `{"code": "not_found"}`)
	v.get(run+"/events").want(404, `{"code": "not_found"}`)
}

func TestBadRequestsSayWhy(t *testing.T) {
	t.Parallel()
	v := serve(t, site.New(t))
	for body, want := range map[string]string{
		`{"script": {"source": "\nlet = = 1"}}`: `{"details": [{"@type": "~skein.script.v1.Problem", "line": 2}]}`,
		`{"scripts": {}}`:                       `{"error": "~scripts"}`,
		`{"script": `:                           `{"error": "~not valid JSON"}`,
		`[]`:                                    `{"error": "~JSON object"}`,
		`{"args": 1, "argsJson": "1"}`:          `{"error": "~either args or argsJson"}`,
		``:                                      `{"code": "invalid_argument"}`,
	} {
		v.call("POST /v1/runs", body).want(400, want)
	}
	v.call("POST /v1/runs", `{"script": {"name": "unknown"}}`).want(404, `{"error": "~unknown"}`)
	failed := v.start(`throw new Error("no")`)
	v.finish(failed)
	v.get(failed+"/result").want(409, `{"error": "~its status is failed"}`)
	v.get(failed+"/events", "Last-Event-ID: soon").want(400, `{"error": "~Last-Event-ID"}`)
}

func TestApprovalOverREST(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("write", scripted.Use("write_file", map[string]string{"file_path": s.Path("out.txt"), "content": "written"}), scripted.Say("done"))
	v := serve(t, s)
	run := v.start(`return agent("write")`, `"policy": {"attended": true}`)
	answer := "POST " + run + "/requests/" + v.stream(run+"/events").until(`{"run": {"requests": [{}]}}`).text("run.requests.0.id")
	v.call(answer, `{"approval": "APPROVAL_ONCE"}`).want(200, "")
	v.finish(run).want(200, `{"run": {"status": "RUN_STATUS_COMPLETED", "failureCount": 0}}`)
	if s.Read("out.txt") != "written" {
		t.Error("the approved write did not happen")
	}
}

func TestCatalogAndSettings(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings("// mine\n{}")
	v := serve(t, s)
	v.call("PUT /v1/workflows/double", `{"tier": "TIER_PROJECT", "source": "return args * 2"}`).want(200, "")
	v.call("PUT /v1/workflows/double", `{"tier": "TIER_PROJECT", "source": "return 0"}`).want(409, `{"code": "already_exists"}`)
	v.get("/v1/workflows").want(200, `{"workflows": [{"name": "double"}]}`)
	v.get("/v1/workflows/double").want(200, `{"source": "return args * 2"}`)
	s.Write("tools/own.js", "return args * 2")
	for _, script := range []string{`{"name": "double"}`, `{"path": "tools/own.js"}`} {
		run := "/v1/runs/" + v.call("POST /v1/runs", `{"args": 21, "script": `+script+`}`).want(200, "").text("run.id")
		v.finish(run)
		v.get(run+"/result").want(200, `42`)
	}

	v.call("POST /v1/settings", `{"scope": "SCOPE_USER", "key": "tools.workflowsEnabled", "value": true}`).want(200, `{"setting": {"valueJson": "true"}}`)
	v.call("POST /workspace/settings", `{"scope": "user", "key": "experimental.sessionWorkflow", "value": true}`).
		want(200, `{"scope": "user", "key": "experimental.sessionWorkflow", "value": true, "requiresRestart": false}`)
	v.call("POST /workspace/settings", `{"scope": "user", "key": "experimental.sessionWorkflow"}`).want(400, `{"error": "~value"}`)
	v.call("POST /workspace/settings", `{"scope": "system", "key": "experimental.sessionWorkflow", "value": 1}`).want(400, `{"error": "~scope"}`)
	v.get("/v1/sessions/"+v.session()).want(200, `{"state": {"sessionWorkflow": true, "workflowsEnabled": true}}`)
}

func bodies(frames []frame) (all []string) {
	for _, f := range frames {
		all = append(all, f.id+" "+f.body)
	}
	return all
}

func TestRunStreamResumes(t *testing.T) {
	t.Parallel()
	v := serve(t, site.New(t))
	run := v.start(`for (let i = 0; i < 5; i++) log(await agent("step " + i))`)
	v.finish(run)
	whole := v.stream(run + "/events").rest()
	if last := whole[len(whole)-1]; len(whole) < 10 || last.name != "end" {
		t.Fatalf("events: %q", bodies(whole))
	}
	// The run's ending is sent to every reader, even one that has seen it.
	for i, f := range whole[:len(whole)-2] {
		// The header wins, because a client that reconnects repeats its first address.
		if rest := v.stream(run+"/events?after=1", "Last-Event-ID: "+f.id).rest(); !slices.Equal(bodies(rest), bodies(whole[i+1:])) {
			t.Fatalf("after %s: %q, want %q", f.id, bodies(rest), bodies(whole[i+1:]))
		}
	}
}

func TestSlowReaderHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	gate := make(chan struct{})
	s.Model.On("gate", scripted.Reply{Text: "open", Hold: gate})
	v := serve(t, s)
	// Far more than the sockets and the gRPC windows between the runner and the reader can hold.
	const lines = 10_000
	run := v.start(`await agent("gate"); for (let i = 0; i < args; i++) log(i + " " + "x".repeat(3000))`, `"args": 10000`)
	stalled := v.stream(run + "/events")
	all := v.stream("/v1/watch/runs")
	all.until(`{"runs": [{}]}`)
	close(gate)
	all.until(`{"runs": [{"status": "RUN_STATUS_COMPLETED"}]}`)

	// On a busy machine the server may have given up on the reader, who then comes back.
	logged := 0
	for last := "0"; ; stalled = v.stream(run+"/events", "Last-Event-ID: "+last) {
		for _, f := range stalled.rest() {
			if f.name == "end" && logged == lines {
				return
			} else if f.name == "end" {
				t.Fatalf("the reader got %d lines of %d", logged, lines)
			}
			if last = f.id; f.has(`{"log": {"text": "~ xxx"}}`) {
				logged++
			}
		}
	}
}
