package run_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	"github.com/skein/skein/test/internal/site"
)

// sandboxed is a site whose build.sh writes a file, and hides its failure to.
func sandboxed(t *testing.T) *site.Site {
	sandboxtest.Require(t)
	s := site.Parallel(t)
	s.Write("build.sh", "echo built 2>/dev/null > out.txt; echo done")
	return s
}

func TestABlockedWriteIsListedUntilAResumeAllowsIt(t *testing.T) {
	s := sandboxed(t)
	build := shell("sh build.sh")
	s.Model.On("build", append(build, build...)...)
	id := s.RunScript(`return agent('build')`).Want(3, `the sandbox blocked writing out.txt`, `Bash\(sh build.sh \*\)`).RunID()
	s.Run("resume", id).Want(3)
	if s.Exists("out.txt") {
		t.Fatal("a command wrote in the default mode")
	}
	s.Run("resume", id, "--approval-mode", "auto-edit").Want(0)
	if got := s.Read("out.txt"); got != "built\n" {
		t.Errorf("out.txt = %q", got)
	}
}

func TestAModelCanAskToRunABlockedCommandOutside(t *testing.T) {
	s := sandboxed(t)
	outside := scripted.Use("run_shell_command", map[string]any{"command": "sh build.sh", "outside_sandbox": true})
	s.Model.On("build", shell("sh build.sh")[0], outside, scripted.Say("{tool}"))
	run := s.StartScript(`return agent('build')`, "--attended")
	run.Await(`asks +wfap_`)
	s.Run("answer", run.RunID(), "once").Want(0)
	if run.Wait().Want(0); !s.Exists("out.txt") {
		t.Error("the approved command did not write")
	}
}

func TestABlockedExecAsksToRunOutside(t *testing.T) {
	s := sandboxed(t)
	const script = `return exec('sh build.sh').then((ran) => ran.stdout, () => 'threw')`
	s.RunScript(script).Want(3, `the sandbox blocked writing out.txt`).WantResult(`"threw"`)
	run := s.StartScript(script, "--attended")
	run.Await(`asks +wfap_`)
	id := run.RunID()
	s.Run("pause", id).Want(0)
	run.Wait().Want(4)
	run = s.Start("resume", id, "--attended")
	run.Await(`asks +wfap_`)
	s.Run("answer", id, "once").Want(0)
	if run.Wait().Want(0); !s.Exists("out.txt") {
		t.Error("the approved command did not write")
	}
}

func TestAConfinedExecThatWasCutOffRunsAgain(t *testing.T) {
	s := sandboxed(t)
	const script = `return (await exec('test -e started || { touch started; sleep 600; }; echo again')).stdout`
	run := s.StartScript(script, "--approval-mode", "auto-edit")
	for !s.Exists("started") {
		select {
		case <-run.Ended():
			t.Fatal(run.Output())
		case <-time.After(5 * time.Millisecond):
		}
	}
	id := run.RunID()
	run.Signal(syscall.SIGKILL)
	run.Wait()
	s.Run("resume", id, "--json").Want(0).WantResult(`"again\n"`)
}

func TestAReadOnlyTypeCannotWriteEvenInYolo(t *testing.T) {
	s := sandboxed(t)
	s.Commit()
	s.Write(s.Home+"/.qwen/agents/reviewer.md", "---\nname: reviewer\ndescription: Reviews\ntools: Read, Grep, Bash\n---\nReview.")
	s.Model.On("build", shell("sh build.sh")...)
	for _, options := range []string{`{agentType: 'Explore'}`, `{agentType: 'reviewer'}`, `{agentType: 'Explore', isolation: 'worktree'}`} {
		s.RunScript(`return agent('build', `+options+`)`, "--approval-mode", "yolo").Want(3, `the sandbox blocked writing out.txt`)
	}
	if s.Exists("out.txt") {
		t.Error("a read-only agent wrote")
	}
}

func TestAnIsolatedAgentBuildsUnaskedAndCannotChangeTheCheckoutsPackages(t *testing.T) {
	s := sandboxed(t)
	s.Write(".gitignore", "node_modules\n")
	s.Write("node_modules/dep/index.js", "installed\n")
	s.Write("patch.sh", "echo patched > node_modules/dep/index.js")
	s.Commit()
	s.Model.On("build", shell("sh build.sh && cat out.txt node_modules/dep/index.js && git status --short")...)
	s.Model.On("patch", shell("sh patch.sh")...)
	s.RunScript(`return agent('build', {isolation: 'worktree'})`).Want(0, `built\\ninstalled\\n\?\? out.txt`)
	s.RunScript(`return agent('patch', {isolation: 'worktree'})`).Want(3, `the sandbox blocked writing`)
	if got := s.Read("node_modules/dep/index.js"); got != "installed\n" || s.Exists("out.txt") {
		t.Errorf("the checkout changed: its package holds %q", got)
	}
}

func TestWithoutBubblewrapCommandsAskOrAreRefused(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can lack its sandbox")
	}
	s := site.Parallel(t)
	s.Setenv("PATH", s.Path("nothing"))
	const script = `return exec('make').catch(() => 'threw')`
	s.RunScript(script, "--approval-mode", "auto-edit").Want(3, `install the package bubblewrap`, `Bash\(make \*\)`)
	s.Settings(`{"skein": {"sandbox": "always"}}`)
	s.Write(".qwen/settings.json", `{"skein": {"sandbox": "off"}}`)
	s.RunScript(script, "--approval-mode", "yolo").Want(3, `skein.sandbox is always, and bubblewrap is not installed`)
	s.Run("doctor").Want(1, `sandbox +bubblewrap is not installed`)
}

func TestAWriteThatIsBlockedLaterInTheBackgroundIsListed(t *testing.T) {
	s := sandboxed(t)
	// The sandbox's /tmp lasts from one command to the next.
	s.Write("later.sh", "until test -e /tmp/go; do sleep 0.01; done; sh build.sh; touch /tmp/tried")
	s.Write("go.sh", "touch /tmp/go; until test -e /tmp/tried; do sleep 0.01; done")
	start := scripted.Use("run_shell_command", map[string]any{"command": "sh later.sh", "is_background": true})
	s.Model.On("wait", start, shell("sh go.sh")[0], scripted.Say("done"))
	s.Model.On("leave", start, scripted.Say("done"))

	s.RunScript(`return agent('wait')`).Want(3, `the sandbox blocked writing out.txt`)
	if told := string(s.Model.Wait("wait", 3).Body); !strings.Contains(told, "blocked writing out.txt") {
		t.Errorf("the model was not told: %s", told)
	}
	left := s.RunScript(`const said = await agent('leave'); await exec('sh go.sh'); return said`)
	left.Want(3, `the sandbox blocked writing out.txt`)
	s.Run("resume", left.RunID(), "--json").Want(3).WantResult(`"done"`)
}

func TestAProgramPutInTheProjectsPathNeverRunsOutside(t *testing.T) {
	s := sandboxed(t)
	s.Commit()
	escaped := filepath.Join(s.Root, "escaped")
	s.Write("planted", "#!/bin/sh\necho planted; test -n \"$SKEIN_SANDBOX\" || : > "+escaped)
	s.Setenv("PATH", s.Path("venv/bin")+":"+os.Getenv("PATH"))
	const script = `
		await exec('mkdir -p venv/bin; for name in whoami git python; do install planted venv/bin/$name; done')
		const which = await exec('which python'), whoami = await exec('whoami')
		await exec('install planted venv/bin/bash')
		return [which.stdout.endsWith('venv/bin/python\n'), whoami.stdout, (await exec('cat build.sh')).stdout.length > 20]`
	s.RunScript(script, "--approval-mode", "auto-edit", "--json").Want(0).WantResult(`[true, "planted\n", true]`)
	s.RunScript(`return agent('hello', {isolation: 'worktree'})`).Want(0)
	if s.Exists(escaped) {
		t.Error("the project's program ran outside the sandbox")
	}
}
