package run_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestADryRunRunsReadOnlyCommandsAndEstimates(t *testing.T) {
	s := site.Parallel(t)
	s.Write("src/a", "")
	s.Write("src/b", "")
	s.Settings(`{"skein": {"prices": {"scripted": {"input": 1000, "output": 1000}}}}`)
	s.Model.On("audit", scripted.Reply{Text: "fine", Usage: &scripted.Usage{Input: 900, Output: 100}})
	s.Save("main", `const files = (await exec('ls src')).stdout.trim().split('\n')
		await parallel(files.map((file) => () => agent('audit ' + file, { label: file })))
		return [files, (await exec('ls missing')).exitCode > 0]`)
	s.Run("run", "main", "--dry-run").Want(0, `2 agents, 2 commands would run`, "no earlier run", `made-up answers:\n\[\s+\[\s+"a"`)

	s.Run("run", "main").Want(0)
	s.Run("run", "main", "--reuse").Want(0)
	s.Model.Forget()
	s.Write("src/c", "")
	var dry struct {
		Estimate struct {
			Tokens   int
			Cost     float64
			FromRuns []string
		}
	}
	s.Run("run", "main", "--dry-run", "--json").Want(0).WantResult(`[["a", "b", "c"], true]`).Decode(&dry)
	if e := dry.Estimate; e.Tokens != 3000 || e.Cost != 3 || len(e.FromRuns) != 2 {
		t.Errorf("estimate = %+v, want three agents at what the two cost before reuse", e)
	}
	wantPrompts(t, s)
}

func TestADryRunFailsOnlyOnWhatTheScriptItselfGotWrong(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(`{"permissions": {"deny": ["Bash(git push*)"]}}`)
	const pick = `const { kind } = await agent('pick',
		{ schema: { type: 'object', properties: { kind: { type: 'string' } }, required: ['kind'] } });`
	for _, built := range []string{
		`await workflow('fix-' + kind)`, `await agent('go', { agentType: kind })`, `await agent('go', { tools: [kind] })`,
		`if ((await exec(['cat', kind])).exitCode) throw new Error('unreadable')`,
	} {
		s.RunScript(pick+built, "--dry-run").Want(0, "may come of a made-up answer")
	}
	for written, code := range map[string]int{
		`await workflow('no-such')`: 1, `await agent('go', { agentType: 'Explor' })`: 3, `await exec('git push')`: 1,
		`if ((await exec(['cat', 'no-such'])).exitCode) throw new Error('unreadable')`: 1,
	} {
		s.RunScript(pick+written, "--dry-run").Want(code)
	}
}
