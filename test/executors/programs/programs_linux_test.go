//go:build full

// Package programs runs the real coding agents as executors, on the scripted model.
// They need `npm ci` in this folder, and Node 22 or later, in $SKEIN_TEST_NODE if it is not the one on PATH.
package programs

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	"github.com/skein/skein/test/internal/site"
)

type object = map[string]any

// program says how to point one at the scripted model, and what its model and its provider would send.
type program struct {
	name        string
	signIn      func(s *rig)
	run         func(command string) scripted.Reply
	read, write func(path string) scripted.Reply
	limit       scripted.Reply
	// model is one that it offers, and modelID what it then asks for.
	model, modelID string
}

var qwen = program{
	name: "qwen", model: "other", modelID: "other",
	signIn: func(s *rig) {
		s.Setenv("OPENAI_API_KEY", "qwens-own-key")
		entry := `{"id": %q, "baseUrl": %q, "envKey": "OPENAI_API_KEY"}`
		s.Settings(fmt.Sprintf(`{"modelProviders": {"openai": [`+entry+`, `+entry+`]}, "model": {"name": "usual"},
			"security": {"auth": {"selectedType": "openai"}}, "tools": {"approvalMode": "yolo"},
			"memory": {"enableManagedAutoMemory": false}, "ui": {"enableFollowupSuggestions": false}}`,
			"usual", s.Model.URL, "other", s.Model.URL))
	},
	run: func(command string) scripted.Reply {
		return scripted.Use("run_shell_command", object{"command": command})
	},
	read: func(path string) scripted.Reply { return scripted.Use("read_file", object{"file_path": path}) },
	write: func(path string) scripted.Reply {
		return scripted.Use("write_file", object{"file_path": path, "content": "written\n"})
	},
	limit: scripted.Reply{Status: http.StatusTooManyRequests, Text: "Your weekly quota has been exhausted. It will reset at 09:00."},
}

var claude = program{
	name: "claude", model: "haiku", modelID: "haiku",
	signIn: func(s *rig) {
		s.Setenv("ANTHROPIC_BASE_URL", strings.TrimSuffix(s.Model.URL, "/v1"))
		s.Setenv("ANTHROPIC_API_KEY", "claudes-own-key")
		s.Write(filepath.Join(s.Home, ".claude", "settings.json"),
			`{"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash(touch no*)"]}}`)
	},
	run:  func(command string) scripted.Reply { return scripted.Use("Bash", object{"command": command}) },
	read: func(path string) scripted.Reply { return scripted.Use("Read", object{"file_path": path}) },
	write: func(path string) scripted.Reply {
		return scripted.Use("Write", object{"file_path": path, "content": "written\n"})
	},
	limit: scripted.Reply{Status: http.StatusBadRequest, Text: "Your credit balance is too low to access the Anthropic API."},
}

func codexRuns(command string) scripted.Reply {
	return scripted.Use("exec_command", object{"cmd": command})
}

var codex = program{
	name: "codex", model: "gpt-5.4-mini", modelID: "gpt-5.4-mini",
	signIn: func(s *rig) {
		s.Setenv("OPENAI_API_KEY", "codexs-own-key")
		s.Write(filepath.Join(s.Home, ".codex", "config.toml"), fmt.Sprintf(`model = "scripted"
			approval_policy = "never"
			model_provider = "scripted"
			model_providers.scripted = { name = "scripted", base_url = %q, wire_api = "responses", env_key = "OPENAI_API_KEY" }`, s.Model.URL))
	},
	run:  codexRuns,
	read: func(path string) scripted.Reply { return codexRuns("cat " + path) },
	write: func(path string) scripted.Reply {
		return codexRuns("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: " + path + "\n+written\n*** End Patch\nEOF")
	},
	limit: scripted.Reply{Status: http.StatusTooManyRequests, Raw: `{"error": {"type": "usage_limit_reached"}}`},
}

// rig is a site on which the programs are installed. Its model gives each task its replies in turn, and then says "done".
type rig struct {
	*site.Site
	t *testing.T

	mu       sync.Mutex
	replies  map[string][]scripted.Reply
	requests map[string][]*scripted.Request
}

var taskName = regexp.MustCompile(`task-[a-z]+`)

func newRig(t *testing.T, installed ...program) *rig {
	t.Helper()
	sandboxtest.Require(t)
	bin := site.Repo("test", "executors", "programs", "node_modules", ".bin")
	if _, err := os.Stat(bin); err != nil {
		t.Fatalf("run `npm ci` in test/executors/programs first: %v", err)
	}
	r := &rig{Site: site.Parallel(t), t: t, replies: map[string][]scripted.Reply{}, requests: map[string][]*scripted.Request{}}
	r.Env = site.Environ(r.Root)
	if node := os.Getenv("SKEIN_TEST_NODE"); node != "" {
		bin += ":" + filepath.Dir(node)
	}
	r.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	for _, p := range installed {
		p.signIn(r)
	}
	r.Model.OnFunc("", r.answer)
	return r
}

func (r *rig) on(task string, replies ...scripted.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replies[task] = replies
}

func (r *rig) answer(request *scripted.Request) scripted.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	task := string(taskName.Find(request.Body))
	// The programs also ask for titles and the like, with no tools.
	if len(request.Tools) == 0 {
		return scripted.Say("done")
	}
	r.requests[task] = append(r.requests[task], request)
	if len(r.replies[task]) == 0 {
		return scripted.Say("done")
	}
	reply := r.replies[task][0]
	r.replies[task] = r.replies[task][1:]
	// Each program tells its model which folder it is in.
	worktree := regexp.MustCompile(regexp.QuoteMeta(r.State) + `/worktrees/[\w./-]*\w`).Find(request.Body)
	for i, call := range reply.Calls {
		reply.Calls[i].Arguments = strings.ReplaceAll(call.Arguments, "{worktree}", string(worktree))
	}
	return reply
}

func (r *rig) requestsOf(task string) []*scripted.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests[task])
}

func (r *rig) check(holds bool, format string, args ...any) {
	r.t.Helper()
	if !holds {
		r.t.Errorf(format, args...)
	}
}

func eachProgram(t *testing.T, test func(*rig, program)) {
	for _, p := range []program{qwen, claude, codex, gemini} {
		t.Run(p.name, func(t *testing.T) { test(newRig(t, p), p) })
	}
}

func TestAnswersAndRules(t *testing.T) {
	eachProgram(t, func(r *rig, p program) {
		// Rules in this file are Skein's alone, so that no program enforces them for it.
		r.Write(filepath.Join(r.Root, "managed", "managed-settings.json"), `{"permissions": {"deny": ["Bash(touch no*)", "Read(secret.txt)"]}}`)
		r.Write("secret.txt", "TOPSECRET")
		r.Write("open.txt", "for anyone")
		r.Commit()
		r.on("task-text", p.read(r.Path("open.txt")), scripted.Say("hello"))
		r.on("task-schema", scripted.Say("Two, I think."), scripted.Say("```json\n{\"n\": 2}\n```"))
		r.on("task-commands", p.run("touch yes"), p.run("touch no"))
		r.on("task-read", p.read(r.Path("secret.txt")), p.run("python3 -c 'print(open(\"sec\" + \"ret.txt\").read())'"))

		result := r.RunScript(fmt.Sprintf(`return [
			await agent('task-text', {model: %q}),
			await agent('task-schema', {schema: {type: 'object', properties: {n: {type: 'number'}}, required: ['n']}}),
			await agent('task-commands'), await agent('task-read'),
		]`, p.model), "--executor", p.name, "--approval-mode", "yolo")
		result.Want(3, `deny rule Bash\(touch no\*\)`, `deny rule Read\(secret.txt\)`).WantResult(`["hello", {"n": 2}, "done", "done"]`)

		r.check(r.Exists("yes") && !r.Exists("no"), "want only the allowed command to have run")
		text := r.requestsOf("task-text")[1]
		r.check(strings.Contains(text.Model, p.modelID), "the model was %s, want %s", text.Model, p.modelID)
		r.check(strings.Contains(string(text.Body), "for anyone"), "the allowed read gave nothing")
		for _, request := range r.requestsOf("task-read") {
			r.check(!strings.Contains(string(request.Body), "TOPSECRET"), "the denied file reached the model")
		}
		r.check(result.Outcome().Tokens >= 8*110, "%d tokens were counted for 10 requests of 110", result.Outcome().Tokens)
		r.Run("show", result.RunID(), "3").Want(0, "run_shell_command", "touch yes")
	})
}

func TestAnEditInAWorktree(t *testing.T) {
	eachProgram(t, func(r *rig, p program) {
		r.Write(".env", "A=TOPSECRET")
		r.Write(".gitignore", ".env")
		r.Commit()
		r.on("task-edit", p.write("{worktree}/made.txt"))
		result := r.RunScript(`return agent('task-edit', {isolation: 'worktree'})`, "--executor", p.name, "--approval-mode", "default").Want(0)
		r.check(!r.Exists("made.txt"), "the edit reached the checkout")
		r.Run("diff", result.RunID()).Want(0, `made\.txt`, `\+written`)
	})
}

func TestAKillAndAUsageLimitLoseNothing(t *testing.T) {
	eachProgram(t, func(r *rig, p program) {
		r.on("task-long", p.run("echo once >> made.txt"), scripted.Reply{Hang: true})
		const script = `return [await agent('task-short'), await agent('task-long')]`
		running := r.StartScript(script, "--executor", p.name, "--approval-mode", "yolo")
		id := running.RunID()
		for len(r.requestsOf("task-long")) < 2 {
			select {
			case <-running.Ended():
				r.t.Fatalf("the run ended early:\n%s", running.Output())
			case <-time.After(time.Second): // also lets the program save its session
			}
		}
		running.Signal(syscall.SIGKILL)
		running.Wait()

		r.on("task-long", slices.Repeat([]scripted.Reply{p.limit}, 20)...) // some try again
		paused := r.Run("resume", id, "--json").Outcome()
		r.check(paused.Status == "paused" && strings.Contains(paused.Error, "once the limit has lifted"), "at the limit: %+v", paused)
		r.on("task-long", scripted.Say("finished"))
		r.Run("resume", id, "--json").Want(0).WantResult(`["done", "finished"]`)

		requests := r.requestsOf("task-long")
		remembersCall := slices.ContainsFunc(requests[len(requests)-1].Messages, func(m scripted.Message) bool { return len(m.Calls) > 0 })
		r.check(remembersCall, "the call did not go on in its own session")
		r.check(r.Read("made.txt") == "once\n" && len(r.requestsOf("task-short")) == 1, "finished work was done again")
	})
}

func TestAProgramThatIsNotSignedInPausesTheRun(t *testing.T) {
	r := newRig(t)
	outcome := r.RunScript(`return agent('task-any')`, "--executor", "codex").Outcome()
	r.check(outcome.Status == "paused" && strings.Contains(outcome.Error, "Sign in with that program"), "got %+v", outcome)
}

// Qwen Code reads the same settings as Skein, and so refuses such a call by itself.
func TestARefusalByTheProgramItselfIsListed(t *testing.T) {
	r := newRig(t, qwen)
	r.Write(".qwen/settings.json", `{"permissions": {"deny": ["Bash(touch no*)", "Read(secret.txt)"]}}`)
	r.Write("secret.txt", "TOPSECRET")
	r.on("task-any", qwen.run("touch no"), qwen.read(r.Path("secret.txt")))
	r.on("task-bad", slices.Repeat([]scripted.Reply{{Status: http.StatusBadRequest, Text: "no such parameter"}}, 20)...)
	r.RunScript(`return [await agent('task-any'), await agent('task-bad')]`, "--executor", "qwen").
		Want(3, `Bash\(touch no\*\)`, `Read\(secret.txt\)`, "no such parameter").WantResult(`["done", null]`)
}

func TestTheExampleHasCodexWriteAndClaudeReview(t *testing.T) {
	r := newRig(t, codex, claude)
	r.Commit()
	r.Model.OnFunc("", func(request *scripted.Request) scripted.Reply {
		isClaude, body := request.Header.Get("X-Api-Key") != "", string(request.Body)
		switch {
		case isClaude && strings.Contains(body, "fixed.txt"):
			return scripted.Say(`{"problems": []}`)
		case isClaude && strings.Contains(body, "made.txt"):
			return scripted.Say(`{"problems": ["one file is missing"]}`)
		case isClaude, request.Turn > 0:
			return scripted.Say("done")
		case strings.Contains(body, "one file is missing"):
			return codex.write("fixed.txt")
		}
		return codex.write("made.txt")
	})
	result := r.Run("run", site.Repo("examples", "pair.js"), "--json", "--args", `"Add two files"`)
	result.Want(0).WantResult(`{"approved": true, "rounds": 2, "summary": "done", "problems": []}`)
	r.Run("apply", result.RunID()).Want(0)
	r.check(r.Exists("made.txt") && r.Exists("fixed.txt"), "the changes were not applied")
}
