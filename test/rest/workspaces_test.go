package rest_test

import (
	"os"
	"path"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/test/internal/site"
)

// Two servers share a store, and the narrow one must not reach what the wide one keeps in another workspace.
func TestWorkspacesConfine(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	other := filepath.Dir(s.Write(filepath.Join(s.Root, "other 100%", "file"), ""))
	below := filepath.Dir(s.Write("below/file", ""))
	link := filepath.Join(s.Root, "link")
	site.Must(t, os.Symlink(other, link))
	wide, narrow := serve(t, s, "--workspace", ".", "--workspace", link), serve(t, s)
	wide.get("/v1/server").want(200, `{"workspaces": [`+plaintext.Quote(s.Project)+`, `+plaintext.Quote(other)+`]}`)

	run, id := wide.start("return 1", `"workspace": `+plaintext.Quote(link)), wide.session(`"cwd": `+plaintext.Quote(other+"/"))
	wide.finish(run).want(200, `{"run": {"workspace": `+plaintext.Quote(other)+`}}`)
	wide.get(sessionsOf(other)).want(200, `{"sessions": [{"sessionId": "`+id+`"}]}`)
	wide.get("/v1/runs").want(200, `{"runs": []}`)

	narrow.get("/v1/sessions").want(200, `{"sessions": []}`)
	for _, folder := range []string{other, link, below, s.Project + "/..", "relative"} {
		refused := `{"code": "workspace_not_served"}`
		narrow.call("POST /session", `{"cwd": `+plaintext.Quote(folder)+`}`).want(403, refused)
		narrow.call("POST /v1/runs", `{"script": {"source": "1"}, "workspace": `+plaintext.Quote(folder)+`}`).want(403, refused)
		narrow.call("POST /v1/scripts/dry-run", `{"start": {"script": {"source": "1"}, "workspace": `+plaintext.Quote(folder)+`}}`).want(403, refused)
		narrow.call("POST /v1/trust", `{"trusted": true, "workspace": `+plaintext.Quote(folder)+`}`).want(403, refused)
		narrow.get(sessionsOf(folder)).want(403, refused)
	}
	for _, route := range []string{"GET " + run, "GET " + run + "/result", "GET " + run + "/events", "POST " + run + "/rerun", "DELETE " + run} {
		narrow.call(route, "").want(404, `{"code": "not_found"}`)
	}
	narrow.call("POST /v1/scripts/dry-run", `{"resume": {"id": "`+path.Base(run)+`"}}`).want(404, "")
	for _, route := range []string{"GET /session/" + id + "/status", "POST /session/" + id + "/load", "GET /session/" + id + "/events",
		"DELETE /v1/sessions/" + id, "GET /v1/sessions/" + id + "/workflow", "GET /v1/runs?sessionId=" + id} {
		narrow.call(route, "").want(404, `{"code": "session_not_found"}`)
	}
	narrow.call("POST /v1/runs", `{"script": {"source": "1"}, "origin": {"sessionId": "`+id+`"}}`).want(404, `{"code": "session_not_found"}`)

	// Nor through a session of its own.
	tasks := "POST /session/" + narrow.session() + "/tasks/" + path.Base(run)
	narrow.call(tasks+"/workflow-action", `{"action": "delete-history"}`).want(200, `{"changed": false}`)
	narrow.call(tasks+"/cancel", `{"kind": "workflow"}`).want(200, `{"cancelled": false, "reason": "not_found"}`)

	conn := narrow.dial(narrow.Token)
	_, err := runnerv1.NewRunnerServiceClient(conn).DeleteRun(t.Context(), &runnerv1.DeleteRunRequest{Id: path.Base(run)})
	wantCode(t, err, codes.NotFound)
	_, err = sessionv1.NewSessionServiceClient(conn).CreateSession(t.Context(), &sessionv1.CreateSessionRequest{Cwd: other})
	wantCode(t, err, codes.PermissionDenied)
	watch, err := runnerv1.NewRunnerServiceClient(conn).WatchRuns(t.Context(), &runnerv1.WatchRunsRequest{Workspace: other})
	site.Must(t, err)
	_, err = watch.Recv()
	wantCode(t, err, codes.PermissionDenied)

	wide.get(run+"/result").want(200, `1`)
}
