package sandbox_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// secret is in every file that must not be read.
const secret = "SECRET"

// site is a home folder, Skein's state and a project, side by side.
type site struct {
	testing.TB
	top      string
	snapshot *configv1.Snapshot
	profile  sandbox.Profile
	launcher *sandbox.Launcher
}

func newSite(t testing.TB, setup string) *site {
	sandboxtest.Require(t)
	s := &site{TB: t, top: fspath.Real(t.TempDir())}
	s.snapshot = &configv1.Snapshot{
		Workspace: s.top + "/project", HomeDir: s.top + "/home", Permissions: &configv1.Permissions{},
		CommandEnv: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.top + "/home"},
		Sandbox:    &configv1.Sandbox{Mode: rules.SandboxAuto, StateDir: s.top + "/state"},
	}
	s.profile = sandbox.Profile{Root: s.snapshot.Workspace, Writable: true}
	s.must(os.Mkdir(s.snapshot.Workspace, 0o777))
	s.outside("mkdir ../home ../state; echo open > a.txt\n" + setup)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// outside runs a script in the project, unconfined.
func (s *site) outside(script string) string {
	s.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = s.snapshot.Workspace
	cmd.Env = append(s.snapshot.CommandEnv, "GIT_AUTHOR_NAME=t", "GIT_COMMITTER_NAME=t", "EMAIL=t@example.com", "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

type result struct {
	output, blocked string
	exitCode        int
}

// start makes the launcher at its first call, so a test can change the snapshot until then.
func (s *site) start(script string, output *bytes.Buffer) *sandbox.Process {
	s.Helper()
	if s.launcher == nil {
		s.launcher, s.profile.Policy = sandbox.New(s.snapshot), rules.New(s.snapshot)
		s.Cleanup(s.launcher.Close)
	}
	profile := s.profile
	process, err := s.launcher.Start(s.Context(), sandbox.Command{
		Argv: []string{"bash", "--norc", "-c", script}, Dir: profile.Root, Env: s.snapshot.CommandEnv,
		Stdout: output, Stderr: output, Profile: &profile,
	})
	s.must(err)
	return process
}

func (s *site) run(script string) result {
	s.Helper()
	var output bytes.Buffer
	return s.result(script, s.start(script, &output), &output)
}

// result waits for the command, and checks that no secret came out.
func (s *site) result(script string, process *sandbox.Process, output *bytes.Buffer) result {
	s.Helper()
	r := result{exitCode: process.Wait(), output: strings.TrimSpace(output.String()), blocked: process.Blocked(output.String())}
	if strings.Contains(r.output, secret) {
		s.Errorf("%s\nread a secret: %s", script, r.output)
	}
	return r
}

func (s *site) want(script, output string) {
	s.Helper()
	if got := s.run(script); got != (result{output: output}) {
		s.Errorf("%s\ngave %+v, want %q", script, got, output)
	}
}

func (s *site) wantBlocked(script, blocked string) {
	s.Helper()
	if got := s.run(script); got.blocked != blocked {
		s.Errorf("%s\ngave %+v, want it blocked from %s", script, got, blocked)
	}
}

func (s *site) wantFile(name, content string) {
	s.Helper()
	if got, err := os.ReadFile(filepath.Join(s.snapshot.Workspace, name)); err != nil || string(got) != content {
		s.Errorf("%s holds %q (%v), want %q", name, got, err, content)
	}
}

func (s *site) wantAbsent(names ...string) {
	s.Helper()
	for _, name := range names {
		if fspath.Exists(fspath.Abs(s.snapshot.Workspace, name)) {
			s.Errorf("%s exists", name)
		}
	}
}

// make test prints this test's reason for skipping.
func TestThisMachineHasASandbox(t *testing.T) {
	newSite(t, "").want("cat a.txt", "open")
}
