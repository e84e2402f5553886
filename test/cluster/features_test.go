//go:build full

package cluster_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/test/internal/site"
)

// echoAgent speaks just enough of the Agent Client Protocol to be an executor.
const echoAgent = `
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }))
require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method } = JSON.parse(line)
  if (method === 'session/prompt') {
    const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'from the executor' } }
    send({ method: 'session/update', params: { sessionId: 's', update } })
  }
  const results = { initialize: { protocolVersion: 1 }, 'session/new': { sessionId: 's' }, 'session/prompt': { stopReason: 'end_turn' } }
  if (id !== undefined) send({ id, result: results[method] ?? {} })
})`

// testPlacedAgents tries features on a run whose owner is full, so that every agent works on another runner.
func (s *stack) testPlacedAgents(t *testing.T) {
	owner := s.runners()[0]
	s.fill(t, owner)
	s.Write("guarded", "secret")
	s.Commit()
	s.Settings(fmt.Sprintf(`{
		"skein": {"executors": {"echo": {"command": "node", "args": [%q]}}},
		"hooks": {
			"PreToolUse": [{"matcher": "Read", "hooks": [{"type": "command", "command": "if grep -q guarded; then echo not that >&2; exit 2; fi"}]}],
			"PostToolUse": [{"matcher": "Write", "hooks": [{"type": "command", "command": "echo formatted >&2; exit 2"}]}]
		}
	}`, s.Write(s.Home+"/echo.cjs", echoAgent)))
	defer s.Settings(settings)
	defer func() { site.Must(t, os.RemoveAll(s.Path(".git"))) }() // the later trials' commands need no scan of the files

	run := func(t *testing.T, script, mode string) (id string, result string, ended *runnerv1.Run) {
		t.Helper()
		id = s.startOn(t, owner, inline(script, &runnerv1.Policy{ApprovalMode: mode}))
		got := s.end(t, s.gateway, id, completed)
		site.Must(t, json.Unmarshal([]byte(got.GetResultJson()), &result))
		return id, result, got.GetRun()
	}
	want := func(t *testing.T, text string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(text, part) {
				t.Errorf("want %q in %q", part, text)
			}
		}
	}
	writes := func(prompt, file string) {
		s.Model.On(prompt, scripted.Use("write_file", map[string]string{"file_path": file, "content": "by " + prompt}), scripted.Say("{tool}"))
	}

	t.Run("isolated agents, diff and apply", func(t *testing.T) {
		writes("isolated one", "one.txt")
		writes("isolated two", "two.txt")
		const script = `return (await parallel(['one', 'two'].map((n) => () => agent('isolated ' + n, { isolation: 'worktree' })))).join()`
		id, _, _ := run(t, script, "auto-edit")
		if s.Exists("one.txt") || s.Exists("two.txt") {
			t.Fatal("an isolated agent wrote in the checkout")
		}
		server := "--server=" + s.one("gateway").address()
		want(t, s.Run("diff", id, server).Want(0).Stdout, "+by isolated one", "+by isolated two")
		s.Run("apply", id, server).Want(0)
		want(t, s.Read("one.txt")+s.Read("two.txt"), "by isolated one", "by isolated two")
	})
	t.Run("a script's worktree", func(t *testing.T) {
		writes("in the tree", "tree.txt")
		_, result, _ := run(t, `
			const tree = await worktree()
			await agent('in the tree', { workingDir: tree.path })
			return (await tree.apply()).files.map((file) => file.path).join()`, "auto-edit")
		want(t, result+s.Read("tree.txt"), "tree.txtby in the tree")
	})
	t.Run("hooks", func(t *testing.T) {
		writes("hooked write", "hooked.txt")
		s.Model.On("hooked read", scripted.Use("read_file", `{"file_path": "guarded"}`), scripted.Say("{tool}"))
		_, result, ended := run(t, `return await agent('hooked write') + await agent('hooked read')`, "auto-edit")
		want(t, result, "formatted", "not that")
		if strings.Contains(result, "secret") || ended.GetFailureCount() != 1 {
			t.Errorf("want the read refused, and listed; got %q in %v", result, ended)
		}
	})
	t.Run("the sandbox", func(t *testing.T) {
		sandboxtest.Require(t)
		s.Write("build.sh", "echo ran; echo built > built; echo out > "+s.Root+"/escaped")
		s.Model.On("confined", scripted.Use("run_shell_command", `{"command": "sh build.sh"}`), scripted.Say("{tool}"))
		_, result, ended := run(t, `return agent('confined')`, "default")
		if want(t, result, "ran"); s.Exists("built") || ended.GetFailureCount() == 0 {
			t.Errorf("want the project read-only, and the blocked write listed; got %q in %v", result, ended)
		}
		id, _, _ := run(t, `return agent('confined', { isolation: 'worktree' })`, "auto-edit")
		want(t, s.Run("diff", id, "--server", s.one("gateway").address()).Want(0).Stdout, "+built")
		if s.Exists("built") || s.Exists(s.Root+"/escaped") {
			t.Error("a confined command wrote outside its worktree")
		}
	})
	t.Run("an executor beside a placed agent", func(t *testing.T) {
		s.Model.On("beside", scripted.Say("from the model"))
		_, result, _ := run(t, `return (await Promise.all([agent('task', { executor: 'echo' }), agent('beside')])).join()`, "default")
		want(t, result, "from the executor,from the model")
	})
	t.Run("stored replies and the budget", func(t *testing.T) { s.testStoredReplies(t, owner) })
}
