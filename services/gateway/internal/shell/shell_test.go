package shell_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/skein/skein/services/gateway/internal/shell"
)

func get(files shell.Files, path string, headers ...string) (w *httptest.ResponseRecorder, served bool) {
	w, r := httptest.NewRecorder(), httptest.NewRequest("GET", path, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return w, files.Serve(w, r)
}

func TestFiles(t *testing.T) {
	script := strings.Repeat("let a = 1;\n", 500)
	build := fstest.MapFS{"index.html": {Data: []byte("page")}, "assets/app-1.js": {Data: []byte(script)}, "app.webmanifest": {Data: []byte("{}")}}
	files := shell.New(build)

	w, _ := get(files, "/assets/app-1.js")
	if w.Body.String() != script || !strings.Contains(w.Header().Get("Cache-Control"), "immutable") {
		t.Errorf("the script came with %v", w.Header())
	}
	delete(build, "assets/app-1.js") // it is read once
	if again, _ := get(files, "/assets/app-1.js", "If-None-Match", w.Header().Get("ETag")); again.Code != 304 {
		t.Errorf("a cached copy got %d", again.Code)
	}
	if w, _ := get(files, "/app.webmanifest"); w.Header().Get("Content-Type") != "application/manifest+json" {
		t.Errorf("the manifest came with %v", w.Header())
	}

	if w, _ := get(files, "/runs/wf_1", "Accept", "text/html"); w.Body.String() != "page" || w.Header().Get("Cache-Control") != "no-cache" {
		t.Errorf("a page got %q, %v", w.Body, w.Header())
	}
	if w, _ := get(files, "/assets/old.js", "Accept", "text/html"); w.Code != 404 {
		t.Errorf("a script of an older build got %d", w.Code)
	}
	if _, served := get(files, "/unknown"); served {
		t.Error("a program that asked for an unknown path got a page")
	}
}

func TestMissingBuildSaysSo(t *testing.T) {
	if w, _ := get(shell.New(fstest.MapFS{}), "/"); !strings.Contains(w.Body.String(), "make build") {
		t.Errorf("got %q", w.Body)
	}
}
