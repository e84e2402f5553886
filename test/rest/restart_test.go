package rest_test

import (
	"path"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const twoSteps = `return [await agent("first"), await agent("second")]`

func wantRequests(t *testing.T, s *site.Site, prompt string, want int) {
	t.Helper()
	if got := len(s.Model.Requests(prompt)); got != want {
		t.Errorf("the model was asked %q %d times, want %d", prompt, got, want)
	}
}

func TestRunsGoOnAfterARestart(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := site.New(t)
			s.Model.Once("second", scripted.Reply{Hang: true})
			v := serve(t, s)
			run := v.start(twoSteps)
			events := v.stream(run + "/events")
			seen := events.until(`{"call": {"prompt": "second"}}`)
			s.Model.Wait("second", 1)
			if stopped := v.stop(signal); signal == syscall.SIGTERM {
				stopped.Want(0)
				events.until(`{"code": "unavailable"}`)
			}

			v = serve(t, s)
			v.stream(run+"/events", "Last-Event-ID: "+seen.id).until(`{"run": {"status": "RUN_STATUS_COMPLETED", "startMode": "START_MODE_RECOVERY"}}`)
			v.get(run+"/result").want(200, `["~first", "~second"]`)
			wantRequests(t, s, "first", 1)
		})
	}
}

func TestServerTakesUpOnlyItsOwnRuns(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("second", scripted.Reply{Hang: true})
	local := s.StartScript(twoSteps)
	byHand := "/v1/runs/" + local.RunID()
	s.Model.Wait("second", 1)
	local.Signal(syscall.SIGKILL)
	local.Wait()

	elsewhere := serve(t, s, "--workspace", s.Home)
	foreign := elsewhere.start(twoSteps)
	s.Model.Wait("second", 2)
	elsewhere.stop(syscall.SIGKILL)

	serve(t, s).get(byHand).want(200, `{"run": {"status": "RUN_STATUS_INTERRUPTED", "attempt": 1}}`)
	if status := s.Run("show", path.Base(foreign), "--json").Outcome().Status; status != "interrupted" {
		t.Errorf("the run of another workspace is %s", status)
	}
}

func TestCommandLineUsesAServer(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	gate := make(chan struct{})
	s.Model.On("second", scripted.Reply{Text: "late", Hold: gate})
	v := serve(t, s)
	s.Setenv("SKEIN_HOME", s.Root+"/unused")
	s.Setenv("OPENAI_API_KEY", "")

	s.RunScript(`return agent("first")`, "--server", v.URL).Want(1, "token")
	s.RunScript(`return args`, "--server", v.Open, "--args", `{"b":1,"a":2}`).Want(0).WantResult(`{"b":1,"a":2}`)
	s.Setenv("QWEN_SERVER_TOKEN", v.Token)
	s.Run("run", s.Write(s.Home+"/outside.js", "return 7"), "--server", v.URL, "--json").Want(0).WantResult(`7`)

	run := "/v1/runs/" + s.RunScript(twoSteps, "--server", v.URL, "--detach").Want(0).RunID()
	s.Model.Wait("second", 1)
	close(gate)
	v.finish(run)
	v.get(run+"/result").want(200, `["~first", "late"]`)
	if s.Exists(s.Root + "/unused") {
		t.Error("the client made a store of its own")
	}
}

func TestDemo(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Write("README.md", "# Project\n")
	s.Write("package.json", `{"name": "project"}`)
	s.Commit()
	// Neither of the user's own models may be asked.
	for name, value := range map[string]string{"BASE_URL": s.Model.URL, "API_KEY": "key", "MODEL": "paid"} {
		s.Setenv("ANTHROPIC_"+name, value)
	}
	v := serve(t, s, "--demo")
	v.get("/v1/workflows").want(200, `{"workflows": [{"name": "audit"}, {"name": "migrate"}, {"name": "review"}]}`)
	run := "/v1/runs/" + v.call("POST /v1/runs", `{"script": {"name": "audit"}}`).want(200, "").text("run.id")

	session := "/v1/sessions/" + v.session()
	v.call("POST "+session+"/prompt", prompt(v.get("/v1/server").want(200, `{"demo": true}`).text("demoPrompts.0"))).want(200, "")
	v.stream(session + "/workflow/events").until(`{"plan": {"approval": "PLAN_APPROVAL_PENDING", "steps": [{}, {}, {}, {}]}}`)
	v.finish(run).want(200, `{"run": {"status": "RUN_STATUS_COMPLETED", "failureCount": 0}}`)

	wantRequests(t, s, "", 0)
	if s.Exists(s.Home+"/.qwen/settings.json") || s.Exists(s.Home+"/.qwen/workflows") {
		t.Error("the demo wrote to the user's own folder")
	}
}

func TestCommandLineOutlastsARestart(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := site.New(t)
			s.Setenv("QWEN_SERVER_TOKEN", "shared")
			s.Model.Once("second", scripted.Reply{Hang: true})
			v := serve(t, s)
			client := s.StartScript(twoSteps, "--server", v.URL)
			client.RunID()
			s.Model.Wait("second", 1)
			v.stop(signal)
			serve(t, s, "--port", v.port())
			client.Wait().Want(0).WantResult(`["first","second"]`)
			wantRequests(t, s, "first", 1)
		})
	}
}

func TestEveryAcceptedPromptEndsAndKeepsItsText(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := site.New(t)
			s.Model.On("first", scripted.Reply{Hang: true})
			v := serve(t, s)
			session := "/session/" + v.session()
			first := v.call("POST "+session+"/prompt", prompt("first")).want(202, "").text("promptId")
			queued := v.call("POST "+session+"/prompt", prompt("then publish")).want(202, "").text("promptId")
			v.stop(signal)

			events := serve(t, s).stream(session + "/events?after=0")
			events.until(`{"type": "prompt_queued", "data": {"promptId": "` + queued + `", "message": "then publish"}}`)
			events.until(`{"type": "turn_error", "data": {"promptId": "` + first + `", "code": "interrupted"}}`)
			events.until(`{"type": "turn_error", "data": {"promptId": "` + queued + `", "code": "interrupted", "message": "~Send it again"}}`)
			events.until(`{"type": "session_idle"}`)
			wantRequests(t, s, "then publish", 0)
		})
	}
}
