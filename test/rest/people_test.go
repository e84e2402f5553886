package rest_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/test/internal/site"
)

func TestATokenIsStoredHashedAndEndsWithItsStreams(t *testing.T) {
	s := site.Parallel(t)
	v := serve(t, s)
	ana := v.withToken(strings.TrimSpace(s.Run("tokens", "create", "Ana", "--role", "member").Want(0).Stdout))
	ana.get("/v1/server").want(200, `{"caller": {"name": "ana", "role": "ROLE_MEMBER"}}`)
	if strings.Contains(s.Read(filepath.Join(s.State, "tokens.json"))+s.Run("tokens", "list", "--json").Stdout, ana.Token) {
		t.Error("the secret was kept")
	}
	events := ana.stream("/v1/watch/runs")
	events.until(`{}`)
	watch, err := runnerv1.NewRunnerServiceClient(v.dial(ana.Token)).WatchRuns(t.Context(), &runnerv1.WatchRunsRequest{})
	site.Must(t, err)
	_, err = watch.Recv()
	site.Must(t, err)

	s.Run("tokens", "revoke", "ana").Want(0, "Revoked tok_")
	v.start(`return "after the revocation"`)
	if last := events.rest(); len(last) != 1 || !last[0].has(`{"code": "token_revoked"}`) {
		t.Errorf("the stream went on with %v", last)
	}
	_, err = watch.Recv()
	wantCode(t, err, codes.Unauthenticated)
	ana.get("/v1/runs").want(401, "")
	s.Run("tokens", "revoke", "ana").Want(1, "no token")
}

func TestAnExpiredTokenEndsAnIdleStream(t *testing.T) {
	s := site.Parallel(t)
	v := serve(t, s)
	vic := v.as("vic", "viewer")
	events := vic.stream("/v1/watch/runs")
	events.until(`{}`)
	watch, err := runnerv1.NewRunnerServiceClient(v.dial(vic.Token)).WatchRuns(t.Context(), &runnerv1.WatchRunsRequest{})
	site.Must(t, err)
	_, err = watch.Recv()
	site.Must(t, err)
	file := filepath.Join(s.State, "tokens.json")
	s.Write(file, strings.Replace(s.Read(file), `"created":`, `"expires": "`+time.Now().UTC().Format(time.RFC3339)+`", "created":`, 1))
	events.until(`{"code": "token_revoked"}`)
	_, err = watch.Recv()
	wantCode(t, err, codes.Unauthenticated)
	s.Run("tokens").Want(0, `vic +viewer .* expired`)
}

func TestANameCannotPassForAnother(t *testing.T) {
	s := site.Parallel(t)
	for _, name := range []string{"admin", "Skein", "cli:ci", "tok_1", "a b", ""} {
		s.Run("tokens", "create", name, "--role", "admin").Want(1)
	}
	s.Run("tokens", "create", "ana").Want(2, "--role")

	v := serve(t, s)
	ana := v.as("ana", "member")
	run := ana.start(`return checkpoint("Ship it?")`, `"origin": {"actor": "cto"}`)
	ana.finish(run).check(`{"run": {"owner": {"name": "ana"}}}`)
	ana.call("POST "+run+"/cancel", `{}`, "Skein-Person: admin", "Skein-Role: admin").want(200, "")
	s.Setenv("USER", "cto")
	s.Run("rm", filepath.Base(run), "--server", v.URL, "--token", ana.Token).Want(0)
	v.get("/v1/audit").check(`{"entries": [
		{"action": "run.delete", "actor": "ana", "client": "cli:cto"},
		{"action": "run.cancel", "actor": "ana"},
		{"action": "run.start", "actor": "ana", "client": "cto"}]}`)
}

func TestOnlyTheNamedProxySaysWhoCalls(t *testing.T) {
	s := site.Parallel(t)
	const noToken, header = "Authorization:", "X-Forwarded-User: "
	serve(t, s).get("/v1/server", noToken, header+"ada").want(401, "")
	serve(t, s, "--auth-proxy", "127.0.0.2").get("/v1/server", noToken, header+"ada").want(401, "")
	s.Run("serve", "--auth-proxy", "0.0.0.0/0").Want(2, "own address")

	v := serve(t, s, "--auth-proxy", "127.0.0.1")
	v.as("ada@example.com", "admin")
	v.get("/v1/server", noToken, header+"Ada@example.com").want(200, `{"caller": {"name": "ada@example.com", "role": "ROLE_ADMIN"}}`)
	v.get("/v1/server", header+"vic").want(200, `{"caller": {"name": "vic", "role": "ROLE_VIEWER"}}`)
	for _, name := range []string{"admin", "cli:ci", "vic, ada@example.com"} {
		v.get("/v1/server", noToken, header+name).want(401, "")
	}
}

func TestSessionsAreListedAndSharedByPerson(t *testing.T) {
	s := site.Parallel(t)
	v := serve(t, s)
	ana, bo := v.as("ana", "member"), v.as("bo", "member")
	bosNews := bo.stream("/v1/watch/sessions")
	shared := func(person *server) string {
		id := person.call("POST /session", `{}`).want(200, `{}`).text("sessionId")
		person.call("POST /session/"+id+"/prompt", prompt("hello")).want(202, "")
		return id
	}
	anas, bos := shared(ana), shared(bo)
	if anas == bos || shared(ana) != anas {
		t.Errorf("the shared sessions are %s and %s", anas, bos)
	}
	bosNews.until(`{"sessions": "*"}`).check(`{"sessions": [{"sessionId": "` + bos + `"}]}`)
	ana.get("/v1/sessions?everyone=true").want(403, "")
	ana.get("/v1/sessions").check(`{"sessions": [{"sessionId": "` + anas + `"}]}`)
	v.get("/v1/sessions").check(`{"sessions": []}`)
	v.get("/v1/sessions?everyone=true").check(`{"sessions": [{"owner": {}}, {"owner": {}}]}`)
}

func TestAMembersModelCannotTakeOverAnothersRun(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(`{"tools": {"workflowsEnabled": true}}`)
	v := serve(t, s)
	admins := v.start(`return 1`)
	v.finish(admins)

	s.Model.On("take over", scripted.Use("workflow", map[string]any{"script": "return 2", "resumeFromRunId": filepath.Base(admins)}), scripted.Say("{tool}"))
	ana := v.as("ana", "member")
	id := ana.session(`"approvalMode": "yolo"`, `"allow": ["workflow"]`)
	ana.call("POST /session/"+id+"/prompt", prompt("take over")).want(202, "")
	s.Model.Wait("take over", 2)
	v.get(admins).check(`{"run": {"attempt": 1}, "resultJson": "1"}`)
}
