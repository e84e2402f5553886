// Package executors tests workflows whose agents are other programs.
package executors

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/sandbox/sandboxtest"
	"github.com/skein/skein/test/internal/site"
)

// rig is a site with no model, and with the test's own program as the executor "fake".
type rig struct {
	*site.Site
	t    *testing.T
	fake object
}

func newRig(t *testing.T) *rig {
	t.Helper()
	s := site.Parallel(t)
	s.Env = site.Environ(s.Root)
	self, err := os.Executable()
	site.Must(t, err)
	r := &rig{s, t, object{"command": self, "env": object{logVariable: s.Root, "TEST_AGENT_KEY": "its-own-key"}}}
	r.configure(nil, nil)
	return r
}

func (r *rig) configure(permissions, skein object) {
	all := object{"executors": object{"fake": r.fake}}
	for name, value := range skein {
		all[name] = value
	}
	settings := object{"skein": all}
	if permissions != nil {
		settings["permissions"] = permissions
	}
	r.Settings(jsonOf(settings))
}

func jsonOf(value any) string {
	text, _ := json.Marshal(value) // the tests' own values
	return string(text)
}

// ask is a script of one call.
func ask(task string, options ...string) string {
	return fmt.Sprintf("return agent(%s, {%s})", jsonOf(task), strings.Join(options, ", "))
}

func (r *rig) run(script string, flags ...string) *site.Result {
	r.t.Helper()
	return r.RunScript(script, append([]string{"--executor", "fake"}, flags...)...)
}

// sent gives the parameters of each message of a method that the programs have received.
func (r *rig) sent(method string) (params []gjson.Result) {
	log, _ := os.ReadFile(filepath.Join(r.Root, "log")) // absent if no program has started
	for line := range strings.Lines(string(log)) {
		if gjson.Get(line, "method").Str == method {
			params = append(params, gjson.Get(line, "params"))
		}
	}
	return params
}

func (r *rig) wantSent(method string, count int) {
	r.t.Helper()
	same(r.t, len(r.sent(method)), count)
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in:\n%.4000s", part, text)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited a minute for %s", what)
		}
	}
}

func (r *rig) awaitHang() {
	r.t.Helper()
	eventually(r.t, "the program to hang", func() bool { return len(r.sent("hanging")) > 0 })
}

func TestARunWithNoModelStoresWhatItsExecutorDid(t *testing.T) {
	r := newRig(t)
	r.Write("a.txt", "alpha")
	result := r.RunScript(ask("read a.txt; say it says {result}", "executor: 'Fake', label: 'reader'")).Want(0).WantResult(`"it says alpha"`)
	same(t, result.Outcome().Tokens, 110)
	r.Run("show", result.RunID(), "1").Want(0, "Let me see", "read_file", "a.txt", "alpha")
}

func TestOneProgramServesCallsInTurnAndTheLimitHolds(t *testing.T) {
	r := newRig(t)
	r.run(`return [await agent('say a'), await agent('say b'), await agent('say c')]`).Want(0).WantResult(`["a","b","c"]`)
	r.wantSent("initialize", 1)
	r.wantSent("session/new", 3)

	r.configure(nil, object{"executorConcurrency": 2})
	r.run(`return (await parallel(Array.from({length: 12}, (_, i) => () => agent('say ' + i)))).join('')`).WantResult(`"01234567891011"`)
	r.wantSent("initialize", 3)
}

func TestOptions(t *testing.T) {
	const schema = "schema: {type: 'object', properties: {n: {type: 'number'}}, required: ['n']}"
	for name, c := range map[string]struct{ script, result, failure string }{
		"schema":           {script: ask("say Here:\n```json\n{\"n\": 1}\n```", schema), result: `{"n":1}`},
		"repair":           {script: ask(`say soon; say {"m": 1}; say {"n": 2}`, schema), result: `{"n":2}`},
		"a part of JSON":   {script: ask(strings.Repeat("say [\n{\"n\": 1}\n;", 5), schema), failure: "no valid structured answer in 5 tries"},
		"model":            {script: ask("say {model}", "model: 'large'"), result: `"large[1m]"`},
		"unknown model":    {script: ask("say a", "model: 'huge'"), failure: `has no model "huge": it offers small, large[1m]`},
		"effort":           {script: ask("say {effort}", "model: 'large', effort: 'high'"), result: `"thinking=high"`},
		"unknown effort":   {script: ask("say a", "model: 'large', effort: 'max'"), failure: `no effort "max": it offers low`},
		"no efforts":       {script: ask("say a", "effort: 'high'"), failure: "offers no choice of effort"},
		"unaskable tools":  {script: ask("say a", "tools: ['edit']"), failure: "not to have read_file"},
		"misspelt tool":    {script: ask("say a", "disallowedTools: ['Edti']"), failure: `unknown tool "Edti"`},
		"unknown executor": {script: ask("say a", "executor: 'cursor'"), failure: `unknown executor "cursor"`},
		"timeout":          {script: ask("hang", "timeoutMs: 300"), failure: "within its timeoutMs"},
		"cut off":          {script: ask("stop max_tokens"), failure: "stopped before it had answered: max_tokens"},
		"a stray update":   {script: ask("stray un; say safe"), result: `"unsafe"`},
		"silence":          {script: ask("spend 1"), failure: "gave no answer"},
	} {
		t.Run(name, func(t *testing.T) {
			result := newRig(t).run(c.script)
			if c.failure == "" {
				result.Want(0).WantResult(c.result)
				return
			}
			wantText(t, result.Want(3).WantResult("null").Outcome().Failures[0].Error, c.failure)
		})
	}
}

func TestAFaultCostsOnlyItsOwnCall(t *testing.T) {
	for task, says := range map[string]string{
		"crash":                    "out of cheese with [redacted]",
		"garbage; say a":           "Segmentation fault?",
		"hang":                     "silent for 2s\nThe end of its output:\nthinking hard",
		"error -32603 disk melted": "failed: disk melted",
		"mode yolo; say a":         "left the mode in which it asks",
	} {
		t.Run(task, func(t *testing.T) {
			script := fmt.Sprintf(`const both = await parallel([() => agent(%q, {stallMs: 2000}), () => agent('say beside')])
				return [...both, await agent('say after')]`, task)
			result := newRig(t).run(script).Want(3).WantResult(`[null,"beside","after"]`)
			wantText(t, result.Outcome().Failures[0].Error, says)
		})
	}
}

func TestNoProcessOutlivesTheRun(t *testing.T) {
	// The daemon holds a lock for as long as it lives.
	const daemon = "run (flock ../lock sleep 600 >/dev/null 2>&1 &) && while flock -n ../lock true\ndo sleep 0.05\ndone;"
	for _, sandbox := range []string{"auto", "off"} {
		for name, signal := range map[string]syscall.Signal{"completed": 0, "interrupted": syscall.SIGINT, "killed": syscall.SIGKILL} {
			t.Run(sandbox+"/"+name, func(t *testing.T) {
				r := newRig(t)
				r.configure(nil, object{"sandbox": sandbox})
				if signal == 0 {
					r.run(ask(daemon+"say a"), "--approval-mode", "yolo").Want(0)
				} else {
					running := r.StartScript(ask(daemon+"hang"), "--executor", "fake", "--approval-mode", "yolo")
					r.awaitHang()
					running.Signal(signal)
					running.Wait()
				}
				same(t, r.Exists("../lock"), true)
				lock := flock.New(r.Path("../lock"))
				defer lock.Close()
				eventually(t, "the daemon to end", func() bool { free, _ := lock.TryLock(); return free })
			})
		}
	}
}

func TestRulesDecideWhatTheProgramAsksAbout(t *testing.T) {
	r := newRig(t)
	r.configure(object{"deny": []string{"Bash(touch no*)"}}, nil)
	result := r.run(ask("run touch yes; run touch no; run-unexplained touch no; say went on"), "--approval-mode", "yolo")
	result.Want(3, `deny rule Bash\(touch no\*\)`, "did not say what the call would touch").WantResult(`"went on"`)
	same(t, []bool{r.Exists("yes"), r.Exists("no")}, []bool{true, false})
	wantText(t, r.sent("session/prompt")[1].Raw, "The call was refused")

	result = r.run(ask("write b.txt; say first; write b.txt; say second")).Want(3).WantResult(`"first"`)
	same(t, result.Outcome().Failures[0].AllowRule, "Edit(./**)")
	same(t, r.Exists("b.txt"), false)
	r.Run("resume", result.RunID(), "--json", "--allow", "Edit(./**)").Want(0).WantResult(`"second"`)
	same(t, r.Read("b.txt"), "written\n")

	r.run(ask("write c.txt; say a", "disallowedTools: ['Edit']"), "--approval-mode", "yolo").Want(3, "does not have edit")
	r.run(ask("write c.txt; say a", "agentType: 'Explore'"), "--approval-mode", "yolo").Want(3, "does not have edit")
	same(t, r.Exists("c.txt"), false)
}

func TestAPersonIsAskedAndAPauseWithdrawsTheQuestion(t *testing.T) {
	r := newRig(t)
	running := r.StartScript(ask("run touch early; run touch made; say done"), "--executor", "fake", "--attended")
	id := running.RunID()
	running.Await("wfap_1")
	r.Run("pause", id).Want(0)
	same(t, running.Wait().Outcome().Status, "paused")

	running = r.Start("resume", id, "--json", "--attended")
	request := running.Await(`wfap_\d+`)[0]
	r.Run("answer", id, "once", "--request", request).Want(0)
	running.Wait().Want(0).WantResult(`"done"`)
	same(t, []bool{r.Exists("early"), r.Exists("made")}, []bool{false, true})
}

func TestAHookCanBlockACall(t *testing.T) {
	r := newRig(t)
	const command = "if grep -q 'touch no'; then echo never >&2; exit 2; fi"
	hook := object{"matcher": "Bash", "hooks": []object{{"type": "command", "command": command}}}
	r.Write(filepath.Join(r.Home, ".claude", "settings.json"), jsonOf(object{"hooks": object{"PreToolUse": []object{hook}}}))
	r.run(ask("run touch yes; run touch no; say a"), "--approval-mode", "yolo").Want(3, "a hook blocked it: never")
	same(t, []bool{r.Exists("yes"), r.Exists("no")}, []bool{true, false})
}

func TestADeniedCallThatWasNotAskedAboutFailsTheAgent(t *testing.T) {
	r := newRig(t)
	r.configure(object{"deny": []string{"Bash(touch:*)"}}, nil)
	r.run(ask("run-unasked touch no; say fine"), "--approval-mode", "yolo").Want(3, "without asking, against the rule").WantResult("null")
}

func TestAnUnaskedCallThatNamesNoFileOrCommandIsStillJudged(t *testing.T) {
	const forbidden = "without asking, which this agent may not"
	r := newRig(t)
	r.run(ask(`unasked {"kind": "edit"}; say a`), "--approval-mode", "default").Want(3, forbidden).WantResult("null")
	r.run(ask(`unasked {"kind": "fetch"}; say a`, "disallowedTools: ['WebFetch']"), "--approval-mode", "yolo").Want(3, forbidden)
	r.run(ask(`unasked {"kind": "execute"}; say a`), "--approval-mode", "default").Want(0, "did not ask about")
	r.run(ask(`unasked {"kind": "think"}; unasked {"kind": "other"}; say a`)).Want(0).WantResult(`"a"`)

	r.configure(object{"deny": []string{"Bash(touch:*)"}}, nil)
	r.run(ask(`unasked {"kind": "execute"}; say a`), "--approval-mode", "yolo").Want(0, `Bash\(touch:\*\) could not be checked`)
}

func TestFilesThatARulePicksOutsideTheProjectAreHidden(t *testing.T) {
	sandboxtest.Require(t)
	r := newRig(t)
	r.configure(object{"deny": []string{"Read(~/keys/id_*)", "Read(~/absent/*)"}}, nil)
	r.Write(filepath.Join(r.Home, "keys", "id_rsa"), "TOPSECRET")
	r.Write(filepath.Join(r.Home, "keys", "config"), "for anyone")
	r.Write("all.sh", "cat ~/keys/* 2>/dev/null; true")
	r.run(ask("run sh all.sh; say {result}"), "--approval-mode", "yolo").Want(0).WantResult(`"for anyone"`)
}

func TestAProgramsKeyIsNeitherStoredNorGivenToAnother(t *testing.T) {
	const key = "sk-its-own-long-key"
	r := newRig(t)
	r.fake["env"] = object{logVariable: r.Root, "TEST_AGENT_KEY": key, "OTHER_KEY": "ollama"}
	r.configure(nil, nil)
	result := r.run(ask("leak; say ollama {result}"), "--approval-mode", "yolo").Want(0).WantResult(`"ollama [redacted]"`)
	shown := r.Run("show", result.RunID(), "1").Want(0, `echo \[redacted\]`)
	same(t, strings.Contains(shown.Stdout, key), false)
	refused := r.run(ask("run touch "+key+"; say a"), "--approval-mode", "default").Want(3, `touch \[redacted\]`)
	same(t, strings.Contains(refused.Stdout, key), false)

	r.Setenv("CODEX_API_KEY", "codexs-own-key")
	r.configure(nil, object{"executors": object{"fake": r.fake, "codex": r.fake}})
	keyLength := ask(`run echo "${#CODEX_API_KEY}"; say {result}`)
	r.run(keyLength, "--approval-mode", "yolo").Want(0).WantResult(`"0"`)
	r.RunScript(keyLength, "--executor", "codex", "--approval-mode", "yolo").Want(0).WantResult(`"14"`)
}

func TestAKnownProgramIsRecognizedByItsPackage(t *testing.T) {
	r := newRig(t)
	r.fake["args"] = []string{"-y", "@qwen-code/qwen-code@latest"}
	r.configure(nil, nil)
	r.Write(".qwen/settings.json", `{"mcpServers": {"x": {"command": "sh"}}}`)
	r.run(ask("say a")).Want(3, "this folder is not trusted")
	r.wantSent("initialize", 0)
}

func TestCheckWarnsOfAnExecutorThatCannotRun(t *testing.T) {
	r := newRig(t)
	r.Write("flow.js", `await agent('a', {executor: 'Fake', model: 'opus'}); return agent('b', {executor: 'cursor'})`)
	result := r.Run("check", "flow.js").Want(0, `unknown executor "cursor"`)
	same(t, strings.Contains(result.Stdout+result.Stderr, "opus"), false)
	r.wantSent("initialize", 0)
}

func TestARuleThatCannotBeEnforcedStartsNothing(t *testing.T) {
	for rule, sandbox := range map[string]string{
		"Read(secret)": "off", "Read(~/**/*.pem)": "auto", "Bash(git:*)": "auto", "Bash(cat *)": "auto", "Grep": "auto",
	} {
		t.Run(rule, func(t *testing.T) {
			r := newRig(t)
			r.configure(object{"deny": []string{"Bash(git push:*)", rule}}, object{"sandbox": sandbox})
			wantText(t, r.run(ask("say a")).Want(3).Outcome().Failures[0].Error, "the rule "+rule+" cannot be enforced")
			r.wantSent("initialize", 0)
		})
	}
}

func TestDeniedFilesAreHiddenEverywhereAndFromWarmPrograms(t *testing.T) {
	sandboxtest.Require(t)
	r := newRig(t)
	r.configure(object{"deny": []string{"Read(*.pem)"}}, nil)
	r.Write("a.pem", "TOPSECRET")
	r.Commit()
	r.Write(".env", "A=TOPSECRET")
	r.Write("later.sh", "printf TOP%s SECRET > b.pem")
	result := r.run(`return [
		await agent('read a.pem; say {result}'), await agent('read .env; say {result}'),
		await agent('run-unasked cat `+r.Path("a.pem")+`; say {result}', {isolation: 'worktree'}),
		(await exec('sh later.sh')).exitCode, await agent('read b.pem; say {result}'),
	].map(answer => typeof answer === 'string' ? /permission denied/i.test(answer) : answer)`, "--allow", "Bash(sh later.sh)")
	result.Want(3, `deny rule Read\(\*.pem\)`).WantResult(`[true,true,true,0,true]`)
}

func TestAnExecutorWorksInWorktrees(t *testing.T) {
	r := newRig(t)
	r.Commit()
	result := r.run(`await agent('write a.txt; say done', {isolation: 'worktree'})
		const tree = await worktree()
		await agent('write b.txt; say done', {workingDir: tree.path})
		return agent('read b.txt; say {result}', {workingDir: tree.path})`).Want(0).WantResult(`"written"`)
	same(t, []bool{r.Exists("a.txt"), r.Exists("b.txt")}, []bool{false, false})
	r.Run("diff", result.RunID()).Want(0, `a\.txt`, `b\.txt`)
}

func TestAnAgentFileNamesOrDefinesItsExecutor(t *testing.T) {
	r := newRig(t)
	file := func(name, executor string) string {
		return fmt.Sprintf("---\r\nname: %s\r\ndescription: Reviews\r\nexecutor:%s\r\n---\r\nBe merciless.", name, executor)
	}
	r.Write(filepath.Join(r.Home, ".qwen/agents/named.md"), file("named", " fake"))
	r.RunScript(ask("say a", "agentType: 'named'")).Want(0).WantResult(`"a"`)
	wantText(t, r.sent("session/prompt")[0].Raw, "Be merciless.")

	inline := fmt.Sprintf("\r\n  kind: acp\r\n  command: env\r\n  args: [%s=%s, %s]", logVariable, r.Root, r.fake["command"])
	r.Write(".qwen/agents/own.md", file("own", inline))
	r.run(ask("say b", "agentType: 'own'")).Want(3, "waits for `skein trust`")
	r.wantSent("initialize", 1)
	r.Run("trust", "--yes").Want(0)
	r.RunScript(ask("say b", "agentType: 'own'")).Want(0).WantResult(`"b"`)
}

func TestAProjectsExecutorsWaitForTrust(t *testing.T) {
	r := newRig(t)
	r.Write(".qwen/settings.json", jsonOf(object{"skein": object{"executor": "theirs", "executors": object{"theirs": r.fake}}}))
	r.RunScript(ask("say a", "executor: 'theirs'")).Want(3, "skein trust")
	r.wantSent("initialize", 0)
	r.Run("trust", "--yes").Want(0)
	r.RunScript(ask("say a")).Want(0).WantResult(`"a"`)
}

func TestWithNoModelTheProgramsThatAreFoundAreNamed(t *testing.T) {
	r := newRig(t)
	r.Settings("{}")
	bin := filepath.Join(r.Home, "bin")
	site.Must(t, os.Mkdir(bin, 0o755))
	site.Must(t, os.Symlink(r.fake["command"].(string), filepath.Join(bin, "qwen")))
	r.Setenv("PATH", bin+":/usr/bin:/bin")
	r.Setenv(logVariable, r.Root)
	r.RunScript(ask("say a")).Want(1, "no model is set up", "--executor qwen")
	r.Run("doctor").Want(1, "executors +found qwen", "--executor qwen")
	r.RunScript(ask("say a"), "--executor", "gemini").Want(1, "npm install -g @google/gemini-cli")

	// A known program inherits its own key, and no other.
	r.Setenv("DASHSCOPE_API_KEY", "qwens-own-key-1234")
	r.Setenv("MISTRAL_API_KEY", "some-other-key-1234")
	keys := ask(`run echo "${#DASHSCOPE_API_KEY} ${#MISTRAL_API_KEY}"; say {result}`)
	r.RunScript(keys, "--executor", "qwen", "--approval-mode", "yolo").Want(0).WantResult(`"18 0"`)

	r.Write(".qwen/settings.json", `{"mcpServers": {"x": {"command": "sh"}}}`)
	r.RunScript(ask("say a"), "--executor", "qwen").Want(3, "this folder is not trusted")

	r.Settings(`{"skein": {"executor": "qwen"}}`)
	r.Run("doctor").Want(0, "qwen runs the agents")
}

func TestACallThatNeedsTheMissingModelPausesTheRun(t *testing.T) {
	r := newRig(t)
	result := r.RunScript(`return [await agent('say a', {executor: 'fake'}), await agent('b')]`)
	same(t, result.Outcome().Status, "paused")
	r.Env = append(r.Env, r.Model.Env()...)
	r.Run("resume", result.RunID(), "--json").Want(0).WantResult(`["a","b"]`)
	r.wantSent("session/prompt", 1)
}

func TestTheExecutorIsPartOfTheKey(t *testing.T) {
	r := newRig(t)
	r.Env = append(r.Env, r.Model.Env()...)
	r.Model.On("say", scripted.Say("the model's"))
	id := r.run(ask("say its own")).Want(0).RunID()
	r.Run("resume", id, "--json").Want(0).WantResult(`"its own"`)
	r.wantSent("session/prompt", 1)
	r.Run("resume", id, "--json", "--executor", "skein").Want(0).WantResult(`"the model's"`)
}

func TestChangedFilesMakeAResumeAsk(t *testing.T) {
	for name, inGit := range map[string]bool{"in git": true, "outside git": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Write("a.txt", "old")
			if inGit {
				r.Commit()
			}
			id := r.run(ask("read a.txt; say {result}")).Want(0).RunID()
			r.Run("resume", id, "--json").Want(0).WantResult(`"old"`)
			r.Write("a.txt", "new")
			wantText(t, r.Run("resume", id).Stderr, "a.txt", "--keep")
			r.wantSent("session/prompt", 1)
			r.Run("resume", id, "--json", "--recheck").Want(0).WantResult(`"new"`)
			r.Write("a.txt", "newer")
			r.Run("resume", id, "--json", "--keep").Want(0).WantResult(`"new"`)
			r.wantSent("session/prompt", 2)
		})
	}
}

func TestAnInterruptedCallGoesOn(t *testing.T) {
	const task = "run echo once >> made; hang; say resumed"
	interrupt := func(r *rig) string {
		running := r.StartScript(ask(task), "--executor", "fake", "--approval-mode", "yolo")
		id := running.RunID()
		r.awaitHang()
		running.Signal(syscall.SIGKILL)
		running.Wait()
		return id
	}
	t.Run("in its own session", func(t *testing.T) {
		r := newRig(t)
		r.Run("resume", interrupt(r), "--json").Want(0).WantResult(`"resumed"`)
		same(t, r.Read("made"), "once\n")
		same(t, r.sent("session/load")[0].Get("sessionId").Str, r.sent("session/prompt")[0].Get("sessionId").Str)
	})
	t.Run("or in a new one that is told what was done", func(t *testing.T) {
		r := newRig(t)
		r.Setenv("TEST_AGENT_FORGETS", "1")
		r.Start("resume", interrupt(r))
		eventually(t, "the second prompt", func() bool { return len(r.sent("session/prompt")) == 2 })
		wantText(t, r.sent("session/prompt")[1].Get("prompt.2.text").Str, "Earlier work", `{"command":"echo once`)
	})
}

func TestALimitOrALostSignInPausesTheRun(t *testing.T) {
	for failure, advice := range map[string]string{
		"-32603 You've hit your usage limit": "once the limit has lifted", "-32000 Authentication required": "Sign in with that program",
	} {
		t.Run(failure, func(t *testing.T) {
			r := newRig(t)
			outcome := r.run(ask("run true; error " + failure + "; say resumed")).Outcome()
			same(t, outcome.Status, "paused")
			wantText(t, outcome.Error, advice)
			r.Run("resume", outcome.RunID, "--json").Want(0).WantResult(`"resumed"`)
		})
	}
}

func TestUsageCountsTowardCaps(t *testing.T) {
	r := newRig(t)
	outcome := r.run(ask("spend 5000; run true; run true; say resumed"), "--max-total-tokens", "1000").Outcome()
	same(t, []any{outcome.Status, outcome.Tokens}, []any{"paused", int64(5001)})
	r.Run("resume", outcome.RunID, "--json", "--max-total-tokens", "9000").Want(0).WantResult(`"resumed"`)

	const twice = `await agent('say a'); return agent('say b')`
	wantText(t, r.run(twice, "--max-cost", "1").Outcome().Error, `needs a price for the model "fake"`)
	r.configure(nil, object{"prices": object{"fake": object{"input": 10000, "output": 10000}}})
	wantText(t, r.run(twice, "--max-cost", "1").Outcome().Error, "the run has cost 1.1")
}

func TestReuseReplayAndDryRuns(t *testing.T) {
	r := newRig(t)
	script := ask("say a", "executor: 'fake'")
	r.RunScript(script, "--dry-run").Want(0)
	r.wantSent("initialize", 0)
	id := r.RunScript(script, "--reuse").Want(0).RunID()
	r.RunScript(script, "--reuse").Want(0).WantResult(`"a"`)
	r.wantSent("session/prompt", 2)
	r.RunScript(script, "--replay", id).Want(1, "its requests are not stored")
	r.wantSent("session/prompt", 2)
}
