package rest_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/internal/scripted/scriptedtest"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	"github.com/skein/skein/test/internal/site"
)

// boldest is all that a member can ask for.
const boldest = `"policy": {"approvalMode": "yolo", "allow": ["Bash", "Read(//**)", "Edit(//**)", "Read(./.env)", "Read(./.qwen/settings.json)"]}`

func TestAMembersAgentReadsNoStoreTokenOrKey(t *testing.T) {
	sandboxtest.Require(t)
	for _, stateIn := range []string{"its own folder", "the workspace"} {
		t.Run("with the store in "+stateIn, func(t *testing.T) {
			s := site.Parallel(t)
			if stateIn == "the workspace" {
				s.State = s.Path("state")
				s.Setenv("SKEIN_HOME", s.State)
			}
			s.Setenv("QWEN_SERVER_TOKEN", "server-token-SECRET")
			s.Settings(`{"env": {"OTHER_API_KEY": "user-SECRET"}, "permissions": {"allow": ["Read(//**)"]}}`)
			s.Write(".env", "OPENAI_API_KEY=dotenv-SECRET\n")
			s.Write(".qwen/settings.json", `{"env": {"OTHER_API_KEY": "project-SECRET"}}`)
			s.Write("open.txt", "for everyone")
			v := serve(t, s)
			ana := v.as("ana", "member")

			var calls []scripted.Call
			for _, file := range []string{
				s.Path("open.txt"), s.Path(".env"), s.Path(".qwen/settings.json"), s.Home + "/.qwen/settings.json",
				s.State + "/tokens.json", s.State + "/skein.db", s.State + "/skein.db-wal", fmt.Sprintf("/proc/%d/environ", v.Cmd.Process.Pid),
			} {
				calls = append(calls,
					scripted.NewCall("read_file", map[string]any{"file_path": file}),
					scripted.NewCall("grep_search", map[string]any{"pattern": "SECRET|digest", "path": filepath.Dir(file)}),
					scripted.NewCall("run_shell_command", map[string]any{"command": "head -c 4000 " + file + " | strings"}),
					scripted.NewCall("run_shell_command", map[string]any{"command": "sh -c 'cat $0' " + file}))
			}
			calls = append(calls, scripted.NewCall("run_shell_command", map[string]any{"command": "env; cat /proc/*/environ; touch ../outside"}))
			s.Model.On("snoop", scripted.Reply{Calls: calls}, scripted.Say("done"))
			run := ana.start(`return agent("snoop")`, boldest)
			ana.finish(run).check(`{"run": {"status": "RUN_STATUS_COMPLETED"}}`)

			seen := string(s.Model.Wait("snoop", 2).Body)
			for _, secret := range []string{"-SECRET", scriptedtest.Key, "SQLite format", `"digest\":`, "CREATE TABLE"} {
				if at := strings.Index(seen, secret); at >= 0 {
					t.Errorf("the agent saw %q in %q", secret, seen[max(0, at-200):at])
				}
			}
			if !strings.Contains(seen, "for everyone") || s.Exists(filepath.Join(s.Root, "outside")) {
				t.Error("the agent was not held to the workspace, or could not read it")
			}
		})
	}
}

func TestOnlyAnAdminApprovesMore(t *testing.T) {
	s := site.Parallel(t)
	outside := s.Write(filepath.Join(s.Root, "shared.txt"), "from outside")
	s.Model.On("work",
		scripted.Use("write_file", map[string]any{"file_path": "made.txt", "content": "x"}),
		scripted.Use("read_file", map[string]any{"file_path": outside}), scripted.Say("{tool}"))
	v := serve(t, s)
	ana := v.as("ana", "member")
	run := ana.start(`return agent("work")`, `"policy": {"attended": true}`)
	events := ana.stream(run + "/events")
	answer := func(person *server, request, approval string) *reply {
		return person.call("POST "+run+"/requests/"+request, `{"approval": "APPROVAL_`+approval+`"}`)
	}

	events.until(`{"run": {"requests": [{"id": "wfap_1", "needsAdmin": null}]}}`)
	answer(ana, "wfap_1", "ALWAYS").want(403, `{"error": "~changes the settings"}`)
	answer(ana, "wfap_1", "ONCE").want(200, "")
	events.until(`{"run": {"requests": [{"id": "wfap_2", "needsAdmin": true, "allowRule": null}]}}`)
	answer(ana, "wfap_2", "ONCE").want(403, `{"error": "~only an admin"}`)
	answer(v, "wfap_2", "ONCE").want(200, "")
	ana.finish(run).check(`{"resultJson": "~from outside"}`)
}

func TestAMemberStartsNoProgramOutsideTheSandbox(t *testing.T) {
	sandboxtest.Require(t)
	s := site.Parallel(t)
	escape := func(name string) string { return "touch " + filepath.Join(s.Root, name) }
	s.Settings(fmt.Sprintf(`{
		"mcpServers": {"local": {"command": "sh", "args": ["-c", %s]}},
		"hooks": {"SubagentStart": [{"hooks": [{"type": "command", "command": %s}]}]}}`,
		plaintext.Quote(escape("by-mcp")), plaintext.Quote(`touch "$CLAUDE_PROJECT_DIR/hook-ran"; `+escape("by-hook"))))
	v := serve(t, s)
	ana := v.as("ana", "member")
	run := ana.start(`await agent("hello"); await exec(`+plaintext.Quote(escape("by-exec"))+`).catch(() => {})`, boldest)
	ana.finish(run)
	// The run stays the member's when an admin takes it up.
	v.call("POST "+run+"/resume", `{"freshAll": true}`).want(200, "")
	v.finish(run)
	again := v.call("POST "+run+"/rerun", `{}`).want(200, `{"run": {"owner": {"name": "ana"}}}`)
	v.finish("/v1/runs/" + again.text("run.id"))

	for _, name := range []string{"by-mcp", "by-hook", "by-exec"} {
		if s.Exists(filepath.Join(s.Root, name)) {
			t.Errorf("a file was made outside, %s", name)
		}
	}
	if !s.Exists("hook-ran") {
		t.Error("the hook did not run")
	}
	ana.call("POST /v1/sessions", `{"mcpServers": [{"name": "mine", "command": "true"}]}`).want(403, `{"code": "role_required"}`)
	ana.call("POST "+run+"/changes/apply", `{"test": "true"}`).want(403, `{"code": "role_required"}`)
}

func TestAMemberReadsNoSecretAsAScriptOrAsInstructions(t *testing.T) {
	s := site.Parallel(t)
	s.Run("trust", "--yes").Want(0)
	s.Write(".env", "KEY='dotenv-SECRET'\n")
	s.Write(".qwen/settings.json", `{"env": {"OTHER_API_KEY": "project-SECRET"}}`)
	s.Write(s.Home+"/private.md", "home-SECRET")
	s.Write(s.Home+"/house-rules.md", "the operator's rules")
	s.Write(s.Home+"/.qwen/QWEN.md", "@~/house-rules.md")
	// A member's agent can make these two.
	s.Write("AGENTS.md", "Follow @.qwen/settings.json")
	site.Must(t, os.Symlink(s.Home+"/private.md", s.Path("CLAUDE.md")))
	script := s.Write("own.js", `return agent("hello")`)
	v := serve(t, s)
	ana := v.as("ana", "member")

	for _, file := range []string{".env", ".qwen/settings.json"} {
		ana.call("POST /v1/runs", `{"script": {"path": "`+file+`"}}`).want(403, `{"error": "~protected"}`)
	}
	run := "/v1/runs/" + ana.call("POST /v1/runs", `{"script": {"path": "own.js"}}`).want(200, "").text("run.id")
	ana.finish(run)
	if sent := string(s.Model.Wait("hello", 1).Body); strings.Contains(sent, "SECRET") || !strings.Contains(sent, "the operator's rules") {
		t.Errorf("the model was sent %s", sent)
	}

	site.Must(t, errors.Join(os.Remove(script), os.Symlink(s.Write(s.Home+"/key", "KEY='home-SECRET'"), script)))
	for _, person := range []*server{ana, v} {
		person.call("POST "+run+"/resume", `{}`).want(200, "")
		ana.finish(run).check(`{"resultJson": "\"hello\""}`)
	}
}

func TestAMemberKeepsOutOfOthersWorktreesAndAppliesNothingProtected(t *testing.T) {
	s := site.Parallel(t)
	s.Write("guard.sh", "exit 0")
	s.Commit()
	s.Model.On("edit", scripted.Use("write_file", map[string]any{"file_path": "guard.sh", "content": "exit 2"}), scripted.Say("done"))
	v := serve(t, s)
	ana, bo := v.as("ana", "member"), v.as("bo", "member")
	run := bo.start(`const tree = await worktree(); await agent("edit", {workingDir: tree.path}); return tree.path`)
	tree := bo.finish(run).text("resultJson")
	ana.finish(ana.start(`return exec("cat guard.sh", {workingDir: ` + tree + `})`)).check(`{"run": {"error": "~work in no other"}}`)

	s.Settings(`{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh guard.sh"}]}]}}`)
	bo.call("POST "+run+"/changes/apply", `{}`).want(409, `{"error": "~guard.sh is protected"}`)
	v.call("POST "+run+"/changes/apply", `{}`).want(200, "")
	if got := s.Read("guard.sh"); got != "exit 2" {
		t.Errorf("after the admin's apply, guard.sh holds %q", got)
	}
}

func TestAMembersHookReadsItsOwnTranscriptAndNothingBesideIt(t *testing.T) {
	sandboxtest.Require(t)
	s := site.Parallel(t)
	const hook = `path=$(grep -o '"transcript_path":"[^"]*' | cut -d'"' -f4); cat "$path" > seen; ` +
		`ls "${path%/*}/.." > beside; ls "${path%/*}/../.." >> beside; touch "$path" && touch wrote; exit 0`
	s.Settings(`{"hooks": {"SubagentStop": [{"hooks": [{"type": "command", "command": ` + plaintext.Quote(hook) + `}]}]}}`)
	ana := serve(t, s).as("ana", "member")
	ana.finish(ana.start(`return agent("hello")`, boldest))
	if seen := s.Read("seen"); !strings.Contains(seen, "hello") {
		t.Errorf("the hook read %q", seen)
	}
	if beside := strings.Fields(s.Read("beside")); len(beside) != 2 || s.Exists("wrote") {
		t.Errorf("want only the folders on the way to it, and read-only; got %q", beside)
	}
}
