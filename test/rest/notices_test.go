package rest_test

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestNoticesOfARunThatAsks(t *testing.T) {
	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	s, inbox, projects := site.Parallel(t), site.NewInbox(t), site.NewInbox(t)
	s.Setenv("HOOK", inbox.URL+"/T000/private")
	s.Settings(fmt.Sprintf(`{"skein": {"notices": {"team": {"url": "$HOOK", "secret": %q}}}}`, secret))
	s.Write(".qwen/settings.json", `{"skein": {"notices": {"theirs": {"url": "`+projects.URL+`/private"}}}}`)
	s.Run("trust", "--yes").Want(0)
	v := serve(t, s, "--public-url", "https://skein.example.com")

	const script = `export const meta = { name: "<!channel>", description: "d" }
		return [await checkpoint("classified?"), (await exec("env")).stdout.includes("T000")]`
	run := v.start(script, `"policy": {"approvalMode": "yolo"}`)
	asked := inbox.Await("run.waiting", path.Base(run))
	v.finish(run)
	v.call("POST "+run+"/requests/wfap_1", `{"answer": "classified"}`).want(200, `{"run": {"attempt": 2}}`)
	ended := inbox.Await("run.completed", path.Base(run))
	v.get(run+"/result").want(200, `["classified", false]`)

	verifier, err := standardwebhooks.NewWebhook(secret)
	site.Must(t, err)
	for _, n := range []site.Notice{asked, ended} {
		site.Must(t, verifier.Verify(n.Body, n.Header))
		hasLink := strings.Contains(n.Text, "https://skein.example.com/runs/"+path.Base(run))
		if !hasLink || !strings.HasPrefix(n.Text, "&lt;!channel&gt;") || strings.Contains(string(n.Body), "classified") {
			t.Errorf("notice = %s; want a link, no mention, and none of the run's words", n.Body)
		}
	}
	if got := len(inbox.All()); got != 2 || len(projects.All()) != 0 {
		t.Errorf("%d notices, and %d for the project's own destination; want 2 and 0", got, len(projects.All()))
	}
	if shown := v.get("/v1/settings").body; strings.Contains(shown, "/private") || strings.Contains(shown, secret) {
		t.Errorf("the settings show a destination's secret: %s", shown)
	}
}

func TestNoticesOutlastTheServer(t *testing.T) {
	s, inbox := site.Parallel(t), site.NewInbox(t)
	s.Settings(`{"skein": {"notices": {"team": {"url": "` + inbox.URL + `"}}}}`)
	inbox.Down.Store(true)
	v := serve(t, s)
	refused := path.Base(v.start(`throw new Error("no")`))
	v.Await("will be tried again")
	v.stop(syscall.SIGKILL)

	unseen := s.RunScript(`return 1`).Want(0).RunID()
	inbox.Down.Store(false)
	serve(t, s)
	inbox.Await("run.completed", unseen)
	first, delivered := inbox.All()[0].Header.Get("Webhook-Id"), inbox.Await("run.failed", refused).Header.Get("Webhook-Id")
	if first == "" || delivered != first {
		t.Errorf("the tries have the ids %q and %q; want one", first, delivered)
	}
}

func TestACommandHearsOfFailuresOnly(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("fail", scripted.Fail(400))
	// Its first try fails.
	s.Settings(`{"skein": {"notices": {"log": {"on": "Failed", "command": "! mkdir tried && cat > new && mv new heard"}}}}`)
	v := serve(t, s)
	v.finish(v.start(`return 1`))
	partial := v.start(`return agent("fail")`)

	file := filepath.Join(s.Home, "heard")
	site.Eventually(t, "the command's file", func() bool { return s.Exists(file) })
	var heard site.Notice
	site.Must(t, json.Unmarshal([]byte(s.Read(file)), &heard))
	if diff := cmp.Diff([]any{"run.completed", path.Base(partial), 1}, []any{heard.Type, heard.Data.RunID, heard.Data.Failures}); diff != "" {
		t.Error(diff)
	}
}

func TestAnImportSendsNoNotice(t *testing.T) {
	s, inbox := site.Parallel(t), site.NewInbox(t)
	s.Settings(`{"skein": {"notices": {"team": {"url": "` + inbox.URL + `"}}}}`)
	imported, file := s.RunScript(`return 1`).Want(0).RunID(), filepath.Join(s.Root, "run.skein")
	s.Run("export", imported, "--output", file).Want(0)
	s.Run("rm", imported).Want(0)
	v := serve(t, s)
	s.Run("import", file, "--server", v.URL+"?token="+v.Token).Want(0)

	inbox.Await("run.completed", path.Base(v.start(`return 2`)))
	if got := inbox.All(); len(got) != 1 {
		t.Fatalf("%d notices, the first of which says %q; want only that of the new run", len(got), got[0].Text)
	}
	v.call("POST /v1/runs/"+imported+"/resume", `{}`).want(200, "")
	inbox.Await("run.completed", imported)
}

func TestANoticeDoesNotMislead(t *testing.T) {
	s, inbox := site.Parallel(t), site.NewInbox(t)
	s.Settings(`{"skein": {"notices": {"team": {"url": "` + inbox.URL + `"}}}}`)
	run := serve(t, s).start(`export const meta = { name: "![](https://x.example/a)", description: "d" }
		return { classified: [{ severity: "critical", title: "T" }] }`)
	lines := strings.Split(inbox.Await("run.completed", path.Base(run)).Text, "\n")
	for _, markup := range []string{"](", "://", "x.example"} {
		if strings.Contains(lines[0], markup) {
			t.Errorf("a chat would make a link or an image of the %q in %q", markup, lines[0])
		}
	}
	if !strings.Contains(lines[1], "not counted") || strings.Contains(lines[1], "classified") {
		t.Errorf("the notice says %q; want a word of the findings that it did not count, and none of the result's", lines)
	}
}

func TestAnAnswerWhileTheRunIsStillPausing(t *testing.T) {
	s, hold := site.Parallel(t), make(chan struct{})
	slow := scripted.Use("list_directory", `{"path": "."}`)
	slow.Hold = hold
	s.Model.On("slow", slow, scripted.Say("done"))
	quickHold := make(chan struct{})
	quick := scripted.Say("ready")
	quick.Hold = quickHold
	s.Model.On("quick", quick)
	v := serve(t, s)
	run := v.start(`return Promise.all([agent("slow"), agent("quick").then(() => checkpoint("Go on?"))])`)
	s.Model.Wait("slow", 1)
	close(quickHold)
	site.Eventually(t, "the question", func() bool {
		return v.get(run).has(`{"run": {"status": "RUN_STATUS_PAUSING", "requests": [{}]}}`)
	})

	v.call("POST "+run+"/requests/wfap_1", `{"answer": "yes"}`).want(200, `{"run": {"status": "RUN_STATUS_PAUSING"}}`)
	close(hold)
	site.Eventually(t, "the run to go on", func() bool { return v.get(run).has(`{"run": {"status": "RUN_STATUS_COMPLETED"}}`) })
	v.get(run+"/result").want(200, `["done", "yes"]`)
}

func TestFaultyDestinationsAreNamed(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(`{"skein": {"notices": {"a": {"url": "$UNSET"}, "b": {"command": "true", "on": ["done"]}, "c": {"URL": "x"}}}}`)
	s.RunScript(`return 1`).Want(0, `notices\.a.*not set`, `notices\.b.*no event "done"`, `notices\.c.*no field "URL"`)
}
