package docs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	"github.com/skein/skein/test/internal/site"
)

// follow types a guide's commands into a shell in the project, with skein on its PATH.
func follow(t *testing.T, s *site.Site, commands string) *site.Result {
	t.Helper()
	binary, err := site.Binary()
	site.Must(t, err)
	programs := t.TempDir()
	site.Must(t, os.Symlink(binary, filepath.Join(programs, "skein")))
	shell := exec.CommandContext(t.Context(), "sh", "-ec", commands)
	shell.Dir, shell.Env = s.Project, append(s.Env, "PATH="+programs+":"+os.Getenv("PATH"))
	return s.Launch(shell).Wait()
}

func TestTheTutorial(t *testing.T) {
	sandboxtest.Require(t)
	s := site.Parallel(t)
	s.Env = site.Environ(s.Root) // no model
	steps := []struct {
		code   int
		output []string
	}{
		{0, nil},
		{0, []string{`3 agents`, `"file": "notes.md"`}},
		{0, []string{`Review this file`, `read_file`}},
		{1, []string{`review\.js:10`, `flatmap`}},
		{0, []string{`3 reused`, `"file": "notes.md"`}},
		{0, []string{`usage\.md changed`}},
		{0, []string{`"path": "notes.md"`}},
		{0, []string{`\+This line goes on`, `"findings": \[\]`}},
	}
	commands := blocks(t, site.Repo("docs", "tutorial.md"), "sh")
	if len(commands) != len(steps) {
		t.Fatalf("the tutorial has %d steps, and the test %d", len(commands), len(steps))
	}
	lastRun := ""
	for i, step := range steps {
		result := follow(t, s, strings.ReplaceAll(commands[i], "wf_3f9a1c27b04e", lastRun)).Want(step.code, step.output...)
		if started := regexp.MustCompile(`Run (wf_\w+)`).FindStringSubmatch(result.Stderr); started != nil {
			lastRun = started[1]
		}
		if i == 0 {
			s.Project = s.Path("tour")
		}
	}
	if status, commits := s.Git("status", "--short"), s.Git("rev-list", "--count", "HEAD"); status != "" || commits != "3" {
		t.Errorf("the project ends with %s commits and the status %q", commits, status)
	}
}
