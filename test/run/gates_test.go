package run_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

// prices make a default reply, 100 tokens in and 10 out, cost 0.12.
const prices = `{"skein":{"prices":{"scripted":{"input":1000,"cachedInput":100,"output":2000}}}}`

func TestExec(t *testing.T) {
	s := site.Parallel(t)
	const script = `const ran = await exec('echo x >> count; echo out; echo err >&2; exit 3');
		return [ran.exitCode, ran.stdout, ran.stderr, (await exec(['echo', '$HOME; *'])).stdout]`
	const want = `[3, "out\n", "err\n", "$HOME; *\n"]`
	ran := s.RunScript(script, "--approval-mode", "yolo").Want(0).WantResult(want)
	s.Run("resume", ran.RunID(), "--json").Want(0).WantResult(want)
	if got := s.Read("count"); got != "x\n" || ran.Outcome().Tokens != 0 {
		t.Errorf("count = %q, tokens = %d; want one execution and no tokens", got, ran.Outcome().Tokens)
	}
}

func TestExecAnswersToTheRules(t *testing.T) {
	s := site.Parallel(t)
	const script = `await exec('touch made').catch(() => {}); return 1`
	s.RunScript(script).Want(3, `--allow 'Bash\(touch`)
	s.Settings(`{"permissions":{"deny":["Bash(touch *)"]}}`)
	s.RunScript(script, "--approval-mode", "yolo").Want(3)
	if s.Exists("made") {
		t.Fatal("a refused command ran")
	}
	s.Settings(`{}`)
	s.RunScript(script, "--allow", "Bash(touch *)").Want(0)
	if !s.Exists("made") {
		t.Error("an allowed command did not run")
	}
}

const gated = `await agent('plan'); const choice = await checkpoint('Ship it?', { choices: ['Ship', 'Hold'] }); return agent('then ' + choice)`

func TestACheckpointWithNoOneToAskPauses(t *testing.T) {
	s := site.Parallel(t)
	id := s.RunScript(gated, "--approval-mode", "yolo").Want(4, `Ship it\? \[Ship \| Hold\]`, `skein answer wf_`).RunID()
	s.Run("resume", id).Want(4, `Ship it\?`)
	wantPrompts(t, s, "plan")

	s.Run("answer", id).Want(0, `Ship it\?`)
	s.Run("answer", id, "perhaps").Want(2, `Ship \| Hold`)
	s.Run("answer", id, "hold").Want(0, "skein resume "+id)
	s.Run("answer", id, "ship").Want(1, "not waiting")
	for range 2 {
		s.Run("resume", id, "--json").Want(0).WantResult(`"then Hold"`)
	}
}

func TestAnAttendedRunIsAnsweredFromAnotherProcess(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("then Ship", shell("touch shipped")...)
	running := s.StartScript(gated, "--attended")
	id := running.RunID()
	running.Await(`asks .*Ship it\?`)
	s.Run("answer", id, "1").Want(0)
	request := running.Await(`asks +(wfap_\d+): .*touch shipped`)[1]
	s.Run("answer", id, "sure").Want(2, "once, run, always or deny")
	s.Run("answer", id, "--request", request, "once").Want(0)
	running.Wait().Want(0)
	if !s.Exists("shipped") {
		t.Error("the approved command did not run")
	}
}

func TestADryRunTouchesNothing(t *testing.T) {
	s := site.Parallel(t)
	s.Save("main", `phase('List');
		const { kind } = await agent('list', { schema: { type: 'object', properties: { kind: { enum: ['bug'] } }, required: ['kind'] } });
		phase('Fix');
		await parallel([1, 2, 3].map((n) => () => agent(kind + n)));
		await exec('touch made'); await checkpoint('Done?');
		if (args) return args.missing.field`)
	s.Run("run", "main", "--dry-run", "--approval-mode", "yolo").Want(0,
		`List: 1 agent would run`, `Fix: 3 agents, 1 command, 1 checkpoint would run\n +agent-2 bug1`, `In all: 4 agents`)
	s.Run("run", "main", "--dry-run", "--args", "{}").Want(1, `main\.js:6:`)
	wantPrompts(t, s)
	if s.Exists("made") || len(listed(s)) != 0 {
		t.Error("a dry run left something behind")
	}
}

func TestADryResumeSaysWhatWouldRun(t *testing.T) {
	s := site.Parallel(t)
	s.Model.Once("two", scripted.Fail(400))
	id := s.RunScript(twoSteps).Want(3).RunID()
	s.Model.Forget()
	s.Run("resume", id, "--dry-run").Want(0, `1 agent would run; 1 result would be reused`, `second \(failed last time\)`, `will run again too`)
	wantPrompts(t, s)
	s.Run("show", id).Want(0, `attempt 1`)
}

func TestCapsPauseARunUntilTheyAreRaised(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(prices)
	id := s.RunScript(`for (const p of 'abcde') await agent(p); return 'all'`, "--max-total-tokens", "200", "--max-cost", "0.4").
		Want(4, `(?i)token`, `cost 0\.2400`).RunID()
	wantPrompts(t, s, "a", "b")
	s.Run("resume", id).Want(4)
	wantPrompts(t, s, "a", "b")

	s.Run("resume", id, "--max-total-tokens", "0").Want(4, `cost 0\.4800`)
	wantPrompts(t, s, "a", "b", "c", "d")
	s.Run("resume", id, "--max-cost", "9", "--json").Want(0, `"tokens": 550`).WantResult(`"all"`)
}
