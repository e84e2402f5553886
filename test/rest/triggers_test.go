package rest_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const hookSecret = "a secret of the sender's"

// webhook adds a trigger that is named after its workflow, and gives its path.
func (v *server) webhook(workflow, limits string) string {
	v.t.Helper()
	request := fmt.Sprintf(`{"secret": %q, "spec": {"name": %q, "workflow": %[2]q, "webhook": {%s}}}`, hookSecret, workflow, limits)
	return v.call("POST /v1/triggers", request).want(200, "").text("trigger.webhookPath")
}

// deliver signs as GitHub does, and sends no token.
func (v *server) deliver(path, body string, headers ...string) *reply {
	v.t.Helper()
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(body))
	signed := []string{"Authorization:", fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil))}
	return v.call("POST "+path, body, append(signed, headers...)...)
}

// awaitTrigger polls until the trigger holds a pattern.
func (v *server) awaitTrigger(name, pattern string) (found *reply) {
	v.t.Helper()
	site.Eventually(v.t, name+" to have "+pattern, func() bool {
		found = v.get("/v1/triggers/" + name)
		return found.has(`{"trigger": ` + pattern + `}`)
	})
	return found
}

const completedFiring = `{"run": {"status": "RUN_STATUS_COMPLETED"}}`

func TestAWebhook(t *testing.T) {
	s := site.Parallel(t)
	s.Save("echo", `return args`)
	v := serve(t, s)
	path := v.as("ada", "admin").webhook("echo", `"rateLimit": 2`)

	const body = `{"z": 1, "policy": {"approvalMode": "yolo"}}`
	v.deliver(path, body, "X-Hub-Signature-256: sha256=00").want(403, "")
	v.call("POST "+path, body).want(403, `{"error": "~signature"}`)
	v.deliver("/hooks/trg_0", body).want(404, "")
	v.deliver(path, "not JSON").want(400, "")
	v.deliver(path, strings.Repeat(" ", 1<<20+1), "Expect: 100-continue").want(413, "")
	v.deliver(path, `{"zen": ""}`, "X-GitHub-Event: ping").want(202, `{"outcome": "ping"}`)
	v.deliver(path, body, "Host: skein.example.com").want(202, `{"outcome": "accepted"}`)
	v.deliver(path, body, "X-GitHub-Delivery: another").want(202, `{"outcome": "duplicate"}`)
	v.deliver(path, "payload="+url.QueryEscape(`"[1]"`)).want(202, `{"outcome": "accepted"}`)
	v.deliver(path, "3").want(429, "").wantHeader("Retry-After", "60")

	shown := v.awaitTrigger("echo", `{"firings": [`+completedFiring+`,`+completedFiring+`]}`)
	v.get("/v1/runs/"+shown.text("trigger.firings.0.runId")+"/result").want(200, `"[1]"`)
	first := "/v1/runs/" + shown.text("trigger.firings.1.runId")
	v.get(first+"/result").want(200, body)
	v.get(first).want(200, `{"run": {"approvalMode": "default", "owner": {"name": "ada"}, "origin": {"trigger": "echo"}}}`)
	if strings.Contains(shown.body+v.get("/v1/triggers").body, "sender") {
		t.Errorf("the secret is shown: %s", shown.body)
	}

	v.call("POST /v1/triggers", `{"replace": true, "spec": {"name": "Echo", "workflow": "echo", "webhook": {}}}`).want(200, "")
	v.deliver(path, "3").want(202, `{"outcome": "accepted"}`)
	v.call("POST /v1/triggers/echo/pause", `{}`).want(200, `{"trigger": {"paused": true}}`)
	v.deliver(path, "4").want(409, `{"error": "~paused"}`)
	v.call("DELETE /v1/triggers/echo", "").want(200, "")
	v.deliver(path, "5").want(404, "")
}

func TestAWebhooksAddressHasNoToken(t *testing.T) {
	s := site.Parallel(t)
	s.Save("echo", `return args`)
	v := serve(t, s)
	path := v.webhook("echo", "")
	shown := s.Run("triggers", "show", "echo", "--server", v.URL+"/?token="+v.Token).Want(0).Stdout
	if !strings.Contains(shown, v.URL+path) || strings.Contains(shown, v.Token) {
		t.Errorf("want the address %s, and no token, in:\n%s", v.URL+path, shown)
	}
}

func TestBadTriggersAreRefusedAtOnce(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(`{"skein": {"limits": {"approvalMode": "auto-edit", "maxTotalTokens": 1000}}}`)
	s.Save("fine", `return 1`)
	s.Save("broken", `return (`)
	v := serve(t, s)
	const daily = `"name": "a", "workflow": "fine", "schedule": {"cron": "@daily"}`
	for spec, want := range map[string]string{
		`"name": "a/b", "workflow": "fine", "webhook": {}`:                  "name",
		`"name": "a", "workflow": "fine"`:                                   "either a schedule or a webhook",
		`"name": "a", "workflow": "fine", "webhook": {}`:                    "needs a secret",
		`"name": "a", "workflow": "absent", "schedule": {"cron": "@daily"}`: "absent",
		`"name": "a", "workflow": "broken", "schedule": {"cron": "@daily"}`: "broken.js:1",
		daily + `, "gitRef": "--upload-pack=x"`:                             "git ref",
		daily + `, "policy": {"approvalMode": "yolo"}`:                      "settings.json",
		daily + `, "policy": {"caps": {"maxTotalTokens": 1001}}`:            "ceiling",
	} {
		v.call("POST /v1/triggers", `{"spec": {`+spec+`}}`).check(`{"error": "~` + want + `"}`)
	}
	v.call("POST /v1/triggers", `{"spec": {`+daily+`}}`).want(200, `{"trigger": {"nextTime": "~T00:00:00Z"}}`)
	v.call("POST /v1/triggers", `{"spec": {`+daily+`}}`).want(409, `{"code": "already_exists"}`)
	v.call("POST /v1/runs", `{"script": {"name": "fine"}, "origin": {"trigger": "a"}}`).want(403, "")
	v.as("bo", "member").call("POST /v1/runs", `{"script": {"name": "fine"}, "gitRef": "main"}`).want(403, `{"code": "role_required"}`)
}

func TestATriggerWaitsForAnAdmin(t *testing.T) {
	s, inbox := site.Parallel(t), site.NewInbox(t)
	s.Settings(`{"skein": {"notices": {"team": {"url": "` + inbox.URL + `"}}}}`)
	s.Save("job", `return "first"`)
	v := serve(t, s)
	path := v.as("ada", "admin").webhook("job", "")

	s.Save("job", `return "second " + await checkpoint("Go on?")`)
	v.deliver(path, "1").want(202, "")
	inbox.Await("trigger.waiting", "")
	shown := v.awaitTrigger("job", `{"firings": [{"state": "FIRING_STATE_WAITING", "reason": "~script has changed"}]}`)
	shown.check(`{"scriptDiff": "~+return \"second"}`)
	v.call("POST /v1/triggers/job/run", `{}`).want(409, `{"error": "~script has changed"}`)
	v.call("POST /v1/triggers/job/confirm", `{"digest": "`+shown.text("trigger.digest")+`"}`).want(409, "")
	v.call("POST /v1/triggers/job/confirm", `{"digest": "`+shown.text("trigger.confirmDigest")+`"}`).want(200, "")

	// An edit that nobody confirmed does not come in through a resume either.
	run := "/v1/runs/" + inbox.Await("run.waiting", "").Data.RunID
	v.finish(run)
	s.Save("job", `return "third"`)
	v.call("POST "+run+"/requests/wfap_1", `{"answer": "yes", "stayPaused": true}`).want(200, `{"run": {"status": "RUN_STATUS_PAUSED"}}`)
	v.call("POST "+run+"/resume", `{}`).want(200, "")
	v.finish(run)
	v.get(run+"/result").want(200, `"second yes"`)

	v.call("DELETE /v1/tokens/ada", "").want(200, "")
	digest := v.awaitTrigger("job", `{"blocked": "~ada is no longer an admin"}`).text("trigger.confirmDigest")
	v.as("eve", "admin").call("POST /v1/triggers/job/confirm", `{"digest": "`+digest+`"}`).want(200, "")
	v.call("POST /v1/triggers/job/run", `{}`).want(200, `{"firing": {"run": {"owner": {"name": "eve"}}}}`)
}

func TestANestedWorkflowNeedsARule(t *testing.T) {
	s := site.Parallel(t)
	s.Save("outer", `return workflow("inner")`)
	s.Save("inner", `return "ran"`)
	s.Run("triggers", "add", "outer", "--cron", "@yearly").Want(0)
	s.Run("triggers", "run", "outer").Want(1, "refused")
	s.Run("triggers", "add", "outer", "--cron", "@yearly", "--replace", "--allow", "Workflow(name:inner)").Want(0)
	s.Run("triggers", "run", "outer", "--json").Want(0).WantResult(`"ran"`)
}

func TestAScheduleSkipsWhileItsRunIsLive(t *testing.T) {
	s := site.Parallel(t)
	s.Save("slow", `return checkpoint("Done?")`)
	s.Run("triggers", "add", "slow", "--cron", "* * * * * *", "--attended").Want(0)
	v := serve(t, s)
	site.Eventually(t, "a skipped firing", func() bool { return strings.Contains(v.get("/v1/triggers/slow").body, "is still live") })
	live := v.get("/v1/runs").want(200, `{"runs": [{"status": "RUN_STATUS_RUNNING"}]}`).text("runs.0.id")
	v.call("POST /v1/runs/"+live+"/cancel", `{}`).want(200, "")
	site.Eventually(t, "the next run", func() bool { return v.get("/v1/runs").has(`{"runs": [{}, {}]}`) })
}

func TestARunInACleanCheckout(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("look", scripted.Use("read_file", `{"file_path": "a.txt"}`), scripted.Say("{tool}"))
	s.Model.On("pry", scripted.Use("read_file", `{"file_path": "private.txt"}`), scripted.Say("{tool}"))
	s.Model.On("write", scripted.Use("write_file", `{"file_path": "made.txt", "content": "x"}`), scripted.Say("done"))
	s.Write("private.txt", "not for agents")
	s.Write(".qwen/settings.json", `{"permissions": {"deny": ["Read(./private.txt)"]}}`)
	s.Save("job", `return agent(args)`)
	s.Commit()
	s.Git("checkout", "--quiet", "-b", "theirs")
	s.Write("a.txt", "from the ref")
	s.Write(".qwen/settings.json", `{"tools": {"approvalMode": "yolo"}}`)
	s.Save("job", `return "their script"`)
	s.Commit()
	origin := filepath.Join(s.Root, "origin.git")
	s.Git("init", "--quiet", "--bare", origin)
	s.Git("remote", "add", "origin", origin)
	s.Git("push", "--quiet", "origin", "main", "theirs:refs/pull/1/head")
	commit := s.Git("rev-parse", "HEAD")
	s.Git("checkout", "--quiet", "main")
	s.Run("trust", "--yes").Want(0)
	v := serve(t, s)

	start := func(prompt, mode string) string {
		const request = `{"script": {"name": "job"}, "gitRef": "refs/pull/1/head", "args": %q, "policy": {"approvalMode": %q}}`
		return "/v1/runs/" + v.call("POST /v1/runs", fmt.Sprintf(request, prompt, mode)).want(200, "").text("run.id")
	}
	looked := start("look", "")
	v.finish(looked).want(200, `{"run": {"approvalMode": "default", "workspace": "`+s.Project+`", "checkout": {"commit": "`+commit+`"}}}`)
	v.get(looked+"/result").want(200, `"~from the ref"`)
	v.finish(start("pry", "")).want(200, `{"run": {"failures": [{"kind": "FAILURE_KIND_REFUSED"}]}}`)

	// The ref moves on, and a rerun does not follow it.
	s.Git("push", "--quiet", "--force", "origin", "main:refs/pull/1/head", "theirs:refs/kept/1")
	again := "/v1/runs/" + v.call("POST "+looked+"/rerun", `{}`).want(200, "").text("run.id")
	v.finish(again).want(200, `{"run": {"failureCount": 0, "checkout": {"commit": "`+commit+`"}}}`)

	wrote := start("write", "auto-edit")
	kept := v.finish(wrote).want(200, `{"run": {"failureCount": 0}}`).text("run.checkout.path")
	v.call("POST /v1/runs", `{"script": {"name": "job"}, "gitRef": "absent"}`).want(409, `{"error": "~cannot check out absent"}`)
	v.call("POST "+wrote+"/changes/apply", `{}`).want(409, `{"error": "~not in the project"}`)
	v.call("DELETE "+wrote, "").want(200, `{"keptWorktrees": [{"path": "`+kept+`"}]}`)
	v.stop(syscall.SIGTERM)
	left, err := os.ReadDir(filepath.Dir(kept))
	if err != nil || len(left) != 1 || !s.Exists(filepath.Join(kept, "made.txt")) || s.Exists("made.txt") {
		t.Errorf("checkouts = %v, %v; want only the one with the agent's file", left, err)
	}
}

func TestAFailedFetchIsTriedAgain(t *testing.T) {
	s := site.Parallel(t)
	s.Save("job", `return args`)
	s.Commit()
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer remote.Close()
	s.Git("remote", "add", "origin", strings.Replace(remote.URL, "://", "://classified@", 1)+"/app.git")
	v := serve(t, s)
	request := fmt.Sprintf(`{"secret": %q, "spec": {"name": "job", "workflow": "job", "gitRef": "main", "webhook": {}}}`, hookSecret)
	v.deliver(v.call("POST /v1/triggers", request).want(200, "").text("trigger.webhookPath"), "7").want(202, "")

	shown := v.awaitTrigger("job", `{"firings": [{"reason": "~cannot check out main"}]}`)
	if strings.Contains(shown.body, "classified") {
		t.Errorf("the token in the remote's URL is shown: %s", shown.body)
	}
	shown.want(200, `{"trigger": {"firings": [{"state": "FIRING_STATE_STARTING"}]}}`)
	s.Git("remote", "set-url", "origin", s.Project)
	run := v.awaitTrigger("job", `{"firings": [`+completedFiring+`]}`).text("trigger.firings.0.runId")
	v.get("/v1/runs/"+run+"/result").want(200, `7`)
}

func TestAnIdempotencyKey(t *testing.T) {
	s := site.Parallel(t)
	v := serve(t, s)
	const key = `"idempotencyKey": "deploy-7"`
	first := v.start(`return 1`, key)
	v.finish(first)
	v.call("POST "+first+"/resume", `{}`).want(200, "")
	v.finish(first)
	v.stop(syscall.SIGKILL)
	v = serve(t, s)
	if again := v.start(`return 1`, key); again != first {
		t.Errorf("the key started %s and %s", first, again)
	}
	v.call("POST /v1/runs", `{`+key+`, "script": {"source": "return 2"}}`).want(409, `{"error": "~another request"}`)
	if others := v.as("bo", "member").start(`return 1`, key); others == first {
		t.Error("another person's key gave the same run")
	}
	// A start that is refused does not use its key up.
	v.call("POST /v1/runs", `{"idempotencyKey": "k", "script": {"source": "return ("}}`).want(400, "")
	v.start(`return 3`, `"idempotencyKey": "k"`)
}
