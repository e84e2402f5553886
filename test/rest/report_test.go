package rest_test

import (
	"path"
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

func TestFindingsAndReports(t *testing.T) {
	s := site.Parallel(t)
	api := serve(t, s)
	// The detail makes the page longer than one message.
	const script = `return { bugs: [{ path: 'a.go:3', level: 'error', message: 'T', body: 'x'.repeat(100000) }] }`
	run := api.start(script, `"policy": {"findingsPath": "bugs"}`)
	api.finish(run)

	viewer := api.as("vic", "viewer")
	viewer.get(run+"/findings").want(200, `{"findings": [{"file": "a.go", "line": 3, "severity": "SEVERITY_HIGH", "title": "T"}]}`)
	viewer.get(run+"/findings?path=other").want(200, `{"otherPaths": ["bugs"]}`)
	viewer.get(run+"/report").want(200, "").wantHeader("Content-Type", "text/markdown")
	viewer.get(run+"/report?format=sarif").want(200, `{"version": "2.1.0"}`)
	page := viewer.get(run+"/report?format=html").want(200, "").
		wantHeader("Content-Disposition", path.Base(run)+".html").wantHeader("Content-Security-Policy", "sandbox").body
	remote := s.Run("--server", api.URL, "--token", api.Token, "report", path.Base(run), "--format", "html", "--fail-on", "high").Want(5)
	if !strings.HasSuffix(page, "</html>\n") || remote.Stdout != page {
		t.Errorf("the page has %d bytes over HTTP and %d over gRPC", len(page), len(remote.Stdout))
	}
	viewer.get(run+"/report?format=pdf").want(400, `{}`)
	viewer.get(run+"/report?findings=other").want(400, `{}`)
	viewer.get("/v1/runs/wf_0/report").want(404, `{}`)
}
