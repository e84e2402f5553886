package changes_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	"github.com/skein/skein/test/internal/site"
)

const (
	migrationParts = 30
	licenseLine    = "// SPDX-License-Identifier: BSD-3-Clause"
)

func goEnv(t *testing.T, name string) string {
	value, err := exec.Command("go", "env", name).Output()
	site.Must(t, err)
	return strings.TrimSpace(string(value))
}

// copyGoPackages makes a module of some of the standard library's packages, and gives its Go files.
func copyGoPackages(t *testing.T, s *site.Site) (files []string) {
	source := filepath.Join(goEnv(t, "GOROOT"), "src")
	for _, pkg := range []string{
		"compress/bzip2", "compress/gzip", "compress/lzw", "compress/zlib", "container/heap", "container/list", "container/ring",
		"encoding/csv", "regexp", "text/scanner", "text/tabwriter", "text/template/parse", "regexp/syntax",
		"encoding/ascii85", "encoding/base32", "mime/quotedprintable", "encoding/pem",
	} {
		paths, err := filepath.Glob(filepath.Join(source, pkg, "*.go"))
		site.Must(t, err)
		for _, path := range paths {
			if text := s.Read(path); !strings.HasSuffix(path, "_test.go") {
				files = append(files, pkg+"/"+filepath.Base(path))
				s.Write(files[len(files)-1], text)
			}
		}
	}
	s.Write("go.mod", "module example.com/library\n\ngo 1.26\n")
	s.Setenv("GOCACHE", goEnv(t, "GOCACHE"))
	s.Commit()
	return slices.Clip(files)
}

func TestAMigrationEndsAsOneCommit(t *testing.T) {
	sandboxtest.Require(t)
	s := site.Parallel(t)
	files := copyGoPackages(t, s)[:migrationParts]
	var parts []object
	for _, file := range files {
		parts = append(parts, object{"name": file, "files": []string{file}})
	}
	var hanging atomic.Bool
	hanging.Store(true)
	s.Model.On("Plan this", scripted.Structured(object{"recipe": "Add a licence line.", "parts": parts, "leftOut": ""}))
	s.Model.On("Review one part", scripted.Use("run_shell_command", object{"command": "git diff HEAD"}),
		scripted.Structured(object{"problems": []string{}}))
	s.Model.OnFunc("Carry out", func(r *scripted.Request) scripted.Reply {
		file := regexp.MustCompile(`(?m)^- (.+)$`).FindStringSubmatch(r.Prompt)[1]
		// After the interrupt, an agent may be told that its command's outcome is unknown. It then runs it again.
		if r.Turn == 0 || r.Turn < 3 && !strings.Contains(r.LastTool, "Exit code 0") {
			const addLine = "grep -q SPDX %[1]s || { echo '%[2]s' | cat - %[1]s > new.tmp && mv new.tmp %[1]s; }; gofmt -l %[1]s"
			command := fmt.Sprintf(addLine, file, licenseLine)
			return scripted.Use("run_shell_command", object{"command": command})
		}
		return scripted.Reply{Text: "done " + r.LastTool, Hang: file == files[migrationParts/2] && hanging.Load()}
	})

	// The script is in the repository, and is never committed.
	script, err := os.ReadFile(site.Repo("examples", "migrate.js"))
	site.Must(t, err)
	path := s.Write("migrate.js", string(script))
	running := s.Start("run", path, "--args", `{"maxParts": 30, "confirm": false}`)
	id := running.RunID()
	s.Model.Wait(strconv.Quote(files[migrationParts/2])+", covers", 2)
	running.SignalGroup(syscall.SIGINT)
	running.Wait().Want(130)

	hanging.Store(false)
	s.Write("migrate.js", strings.Replace(string(script), "List nothing if it is sound.", "List nothing if all is well.", 1))
	// In the default mode with no one to ask, any request for approval would be a refusal, and exit code 3.
	s.Run("resume", id).Want(0, "Changes wait in 30 worktrees")
	s.Run("apply", id, "--test", "go build ./...", "--commit").Want(0, "Applied 30 changes to 30 files")

	equal(t, "commits", s.Git("rev-list", "--count", "HEAD"), "2")
	equal(t, "the commit", s.Git("show", "--format=", "--shortstat"), "30 files changed, 30 insertions(+)")
	equal(t, "status", s.Git("status", "--short"), "?? migrate.js")
	wantNothingLeft(t, s)
}
