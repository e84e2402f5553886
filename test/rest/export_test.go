package rest_test

import (
	"crypto/rand"
	"path"
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

func TestARunMovesBetweenServers(t *testing.T) {
	from := serve(t, site.Parallel(t))
	// Random text does not compress, so the file is larger than one message, and than a small request.
	var noise strings.Builder
	for noise.Len() < 1<<20 {
		noise.WriteString(rand.Text())
	}
	run := from.as("ana", "member").start(`return args.length`, `"argsJson": "\"`+noise.String()+`\""`)
	result := from.finish(run).text("resultJson")
	file := from.as("vic", "viewer").get(run+"/export").want(200, "").wantHeader("Content-Disposition", path.Base(run)+".skein").body
	from.get("/v1/runs/wf_0/export").want(404, `{}`)

	s := site.New(t)
	to := serve(t, s)
	to.as("bo", "member").call("POST /v1/runs/import", file).want(403, `{}`)
	to.call("POST /v1/runs/import?workspace=/", file).want(403, `{}`)
	to.call("POST /v1/runs/import", file[:len(file)/2]).want(400, `{}`)
	to.get(run).want(404, `{}`)
	imported := to.as("ada", "admin").call("POST /v1/runs/import", file).want(200, `{"run": {"owner": {"name": "ada"}, "approvalMode": ""}}`)
	if got := imported.text("run.workspace"); got != s.Project || to.get(run).text("resultJson") != result {
		t.Errorf("the run is in %s, or lacks its result", got)
	}
	to.call("POST "+run+"/resume", `{"movedTo": "/"}`).want(403, `{}`)

	remote := []string{"--server", to.URL, "--token", to.Token}
	s.Run(append(remote, "export", path.Base(run), "--output", "again.skein")...).Want(0)
	s.Run(append(remote, "rm", path.Base(run))...).Want(0)
	s.Run(append(remote, "import", s.Write("cut.skein", file[:len(file)/2]))...).Want(1, "cut short")
	s.Run("--server", to.URL, "--token", to.as("cy", "member").Token, "import", "again.skein").Want(1, "needs the role admin")
	s.Run(append(remote, "import", "again.skein")...).Want(0, "Imported")
	s.Run(append(remote, "audit")...).Want(0, `ada .*run\.import`)
	s.Run(append(remote, "resume", path.Base(run), "--workspace", s.Project, "--json")...).Want(0).WantResult(result)
}
