// Package site is the fixture for black-box tests: the real binary, in a fresh home and project, on a scripted model.
//
//	s := site.New(t)
//	s.Model.On("greet", scripted.Say("hello"))
//	s.RunScript(`return agent("greet")`).Want(0).WantResult(`"hello"`)
package site

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted/scriptedtest"
)

// Site is one user's machine. Its methods fail the test, so they belong on the test's goroutine.
type Site struct {
	// Root holds the three folders below.
	Root string
	// Home is $HOME, State is $SKEIN_HOME, and commands run in Project.
	Home, State, Project string
	Model                *scriptedtest.Model
	// Env is the whole environment of commands. Of two values for a name, the later holds.
	Env []string

	t testing.TB
}

// New makes a site that is removed with the test.
func New(t testing.TB) *Site {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	s := &Site{
		Root: root, Home: filepath.Join(root, "home"), State: filepath.Join(root, "state"), Project: filepath.Join(root, "project"),
		Model: scriptedtest.New(t), t: t,
	}
	s.Env = append(Environ(root), s.Model.Env()...)
	Must(s.t, os.Mkdir(s.Home, 0o755))
	Must(s.t, os.Mkdir(s.Project, 0o755))
	return s
}

// Parallel is New for a test that runs beside others.
func Parallel(t *testing.T) *Site {
	t.Helper()
	t.Parallel()
	return New(t)
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Environ is an environment in which Skein and git read nothing from outside root, and know no model.
func Environ(root string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "USER=tester",
		"HOME=" + filepath.Join(root, "home"), "SKEIN_HOME=" + filepath.Join(root, "state"),
		"QWEN_CODE_SYSTEM_SETTINGS_PATH=" + filepath.Join(root, "system.json"),
		"QWEN_CODE_SYSTEM_DEFAULTS_PATH=" + filepath.Join(root, "system-defaults.json"),
		"SKEIN_CLAUDE_MANAGED_DIR=" + filepath.Join(root, "managed"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

// Setenv sets a variable for the commands started from now on.
func (s *Site) Setenv(name, value string) { s.Env = append(s.Env, name+"="+value) }

// Path resolves a name against the project.
func (s *Site) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Project, name)
}

// Write creates a file and its folders, and returns its path.
func (s *Site) Write(name, text string) string {
	s.t.Helper()
	path := s.Path(name)
	Must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(s.t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// Read returns the text of a file that must exist.
func (s *Site) Read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.Path(name))
	Must(s.t, err)
	return string(text)
}

// Exists reports whether a file does.
func (s *Site) Exists(name string) bool {
	_, err := os.Lstat(s.Path(name))
	return err == nil
}

// Save stores a workflow of the project, and returns its path.
func (s *Site) Save(name, script string) string {
	s.t.Helper()
	return s.Write(filepath.Join(".qwen", "workflows", name+".js"), script)
}

// Settings replaces the user's settings file.
func (s *Site) Settings(json string) {
	s.t.Helper()
	s.Write(filepath.Join(s.Home, ".qwen", "settings.json"), json)
}

// Git runs git in the project, and returns its output.
func (s *Site) Git(args ...string) string {
	s.t.Helper()
	git := exec.CommandContext(s.t.Context(), "git", args...)
	git.Dir, git.Env = s.Project, s.Env
	output, err := git.CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit makes the project a git repository, if it is not one, and commits all that is in it.
func (s *Site) Commit() {
	s.t.Helper()
	s.Git("init", "--quiet", "--initial-branch=main")
	s.Git("add", "--all")
	s.Git("commit", "--quiet", "--allow-empty", "--message=Add files")
}

// Run runs skein to its end.
func (s *Site) Run(args ...string) *Result {
	s.t.Helper()
	return s.Start(args...).Wait()
}

// RunScript saves a script as the workflow "main", and runs it with --json.
func (s *Site) RunScript(script string, flags ...string) *Result {
	s.t.Helper()
	return s.StartScript(script, flags...).Wait()
}

// StartScript is RunScript without the wait.
func (s *Site) StartScript(script string, flags ...string) *Process {
	s.t.Helper()
	s.Save("main", script)
	return s.Start(append([]string{"run", "main", "--json"}, flags...)...)
}

// Start starts skein. What still runs when the test ends is killed.
func (s *Site) Start(args ...string) *Process {
	s.t.Helper()
	return s.Launch(s.Command(args...))
}

// Command prepares skein for a test that sets its stdin, stdout or folder, and then calls Launch.
func (s *Site) Command(args ...string) *exec.Cmd {
	s.t.Helper()
	binary, err := Binary()
	Must(s.t, err)
	command := exec.Command(binary, args...)
	command.Dir, command.Env = s.Project, s.Env
	return command
}
