//go:build full

// Package release_test installs Skein in the two ways that users do.
package release_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

func TestAnArchiveWorksOutsideTheCheckout(t *testing.T) {
	dist, name := t.TempDir(), "skein_v0-test_"+runtime.GOOS+"_"+runtime.GOARCH
	run(t, site.Repo(), "make", "dist", "DIST="+dist, "VERSION=v0-test", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	run(t, dist, "shasum", "-a", "256", "--check", "SHA256SUMS")
	run(t, dist, "tar", "-xzf", name+".tar.gz")
	if version := run(t, dist, filepath.Join(dist, name, "skein"), "--version"); !strings.Contains(version, "v0-test") {
		t.Errorf("version = %q", version)
	}
	use(t, filepath.Join(dist, name, "skein"), filepath.Join(dist, name, "examples"))
}

func TestACloneInstallsWithMake(t *testing.T) {
	dir := t.TempDir()
	run(t, dir, "git", "clone", "--quiet", "file://"+site.Repo(), "clone")
	run(t, filepath.Join(dir, "clone"), "make", "install", "PREFIX="+filepath.Join(dir, "prefix"))
	if changes := run(t, filepath.Join(dir, "clone"), "git", "status", "--porcelain"); changes != "" {
		t.Errorf("building changed the clone:\n%s", changes)
	}
	run(t, dir, "rm", "-rf", "clone")
	use(t, filepath.Join(dir, "prefix", "bin", "skein"), site.Repo("examples"))
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// use runs a workflow with a binary, and loads its web shell.
func use(t *testing.T, binary, examples string) {
	s := site.New(t)
	start := func(args ...string) *site.Process {
		command := s.Command(args...)
		command.Path = binary
		return s.Launch(command)
	}
	start("check", filepath.Join(examples, "audit.js")).Wait().Want(0)
	start("run", s.Save("hello", `return [await agent('hello')]`), "--json").Wait().Want(0).WantResult(`["hello"]`)

	var server struct{ URL string }
	if err := json.Unmarshal([]byte(start("serve", "--port", "0", "--json").Await(`(?m)^\{"url".*\}$`)[0]), &server); err != nil {
		t.Fatal(err)
	}
	script := regexp.MustCompile(`src="(/assets/[^"]+\.js)"`).FindStringSubmatch(get(t, server.URL+"/"))
	if script == nil || len(get(t, server.URL+script[1])) < 10_000 {
		t.Errorf("the web shell is not inside: its page names the script %q", script)
	}
}

func get(t *testing.T, url string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	request.Header.Set("Accept", "text/html")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s, %v", url, response.Status, err)
	}
	return string(body)
}
