package run_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const verdict = `{ schema: { type: 'object', properties: { safe: { type: 'boolean' } }, required: ['safe'] } }`

func TestScriptAPI(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare func(*site.Site)
		script  string
		code    int
		result  string
		// prompts, if not nil, are all that may reach the model.
		prompts []string
	}{
		"text comes back as it was said": {script: `return agent('grüße, 世界 🧶')`, result: `"grüße, 世界 🧶"`},
		"a schema gives an object": {
			prepare: func(s *site.Site) { s.Model.On("judge", scripted.Structured(`{"safe":true}`)) },
			script:  `return agent('judge', ` + verdict + `)`, result: `{"safe":true}`,
		},
		"a wrong object is corrected": {
			prepare: func(s *site.Site) {
				s.Model.On("judge", scripted.Structured(`{"save":1}`), scripted.Structured(`{"safe":false}`))
			},
			script: `return agent('judge', ` + verdict + `)`, result: `{"safe":false}`,
		},
		"prose for a schema ends as null": {script: `return [await agent('judge', ` + verdict + `)]`, code: 3, result: `[null]`},
		"a rejected request is null, and the rest go on": {
			prepare: func(s *site.Site) { s.Model.On("doomed", scripted.Fail(400)) },
			script:  `return [await agent('doomed'), ...await parallel([() => agent('doomed'), () => agent('fine')])]`,
			code:    3, result: `[null, null, "fine"]`,
		},
		"parallel gives results by position": {
			script: `return parallel([async () => { await agent('first'); return agent('late') }, () => agent('early'), () => {}, () => 0])`,
			result: `["late", "early", null, 0]`,
		},
		"a thunk that throws is null and a failure": {
			script: `return parallel([() => { throw new Error('boom') }, () => 'ok'])`, code: 3, result: `[null, "ok"]`,
		},
		"fan-outs reject what is not a list of work": {
			script: throws + `const bad = [() => parallel(), () => parallel(['a']), () => pipeline('ab', (x) => x), () => pipeline([1], 'stage')];
				return [(await Promise.all(bad.map(throws))).every(Boolean), await parallel([]), await pipeline([], String), await pipeline([7])]`,
			result: `[true, [], [], [7]]`,
		},
		"only null ends an item of a pipeline": {
			script: `return pipeline([false, null, ''], (item) => item, (previous, item, index) => ({ previous, index }))`,
			result: `[{"previous":false,"index":0}, null, {"previous":"","index":2}]`,
		},
		"an item does not wait for the others between stages": {
			prepare: func(s *site.Site) {
				release := held(s, "cut slow", scripted.Say("slow"))
				s.Model.OnFunc("sew cut quick", func(*scripted.Request) scripted.Reply { release(); return scripted.Say("sewn") })
			},
			script: `return pipeline(['slow', 'quick'], (item) => agent('cut ' + item), (cut) => agent('sew ' + cut))`,
			result: `["sew slow", "sewn"]`,
		},
		"a malformed call rejects": {
			script: throws + `const calls = [[], [''], [{}], ['p', { effort: 'heroic' }], ['p', { isolation: 'jail' }], ['p', { tools: [] }], ['p', { stallMs: '1s' }]];
				return [(await Promise.all(calls.map((c) => throws(() => agent(...c))))).every(Boolean),
					/disallowedTools/.test(await throws(() => agent('p', { disalowedTools: ['Bash'] })))]`,
			result: `[true, true]`, prompts: []string{},
		},
		"an unknown agent type or tool is null": {
			script: `return [await agent('p', { agentType: 'ghost' }), await agent('p', { disallowedTools: ['Teleport'] })]`,
			code:   3, result: `[null, null]`, prompts: []string{},
		},
		"with no cap the budget is endless": {
			script: `await agent('a'); return [args === undefined, budget.total, budget.remaining() === Infinity, budget.spent()]`,
			result: `[true, null, true, 10]`,
		},
		"a spent budget throws": {
			prepare: func(s *site.Site) { s.Setenv("QWEN_CODE_MAX_TOKENS_PER_WORKFLOW", "15") },
			script:  throws + `return [await agent('a'), await agent('b'), !!await throws(() => agent('c')), budget.total, budget.remaining()]`,
			result:  `["a", "b", true, 15, 0]`, prompts: []string{"a", "b"},
		},
		"the agent cap fails the run after those admitted finish": {
			prepare: func(s *site.Site) { s.Setenv("QWEN_CODE_MAX_WORKFLOW_AGENTS", "2") },
			script:  `return parallel(['a', 'b', 'c'].map((p) => () => agent(p)))`, code: 1, result: `null`, prompts: []string{"a", "b"},
		},
		"workflows nest one level deep": {
			prepare: func(s *site.Site) {
				s.Save("inner", throws+`return [await agent(args.word), !!await throws(() => workflow('inner', args))]`)
			},
			script: throws + `return [await workflow('inner', { word: 'deep' }), !!await throws(() => workflow('absent')), !!await throws(() => workflow('./inner.js'))]`,
			result: `[["deep", true], true, true]`,
		},
		"the host is out of reach": {
			script: `return [typeof process, typeof require, typeof fetch, log.constructor('return typeof process')()].join()`,
			result: `"undefined,undefined,undefined,undefined"`,
		},
		"only code is checked for the clock": {
			script: "/* Math.random() */ return [await agent('why Date.now()?'), new Date(0).toISOString()]",
			result: `["why Date.now()?", "1970-01-01T00:00:00.000Z"]`,
		},
		"a stall is retried": {
			prepare: func(s *site.Site) { s.Model.Once("sticky", scripted.Reply{Hang: true}) },
			script:  `return agent('sticky', { stallMs: 2000 })`, result: `"sticky"`,
		},
		"timers fire in order": {
			script: `const fired = []; clearTimeout(setTimeout(() => fired.push('cleared'), 1));
				await new Promise((done) => { setTimeout(() => fired.push('soon'), 1); setTimeout(done, 200) }); return fired`,
			result: `["soon"]`,
		},
		"recent JavaScript works": {
			script: `async function* answers() { for (const p of ['x', 'y']) yield agent(p) }
				const all = []; for await (const a of answers()) all.push(a);
				const nothing = undefined;
				return [all, [nothing?.call(...all), 1].length, Object.groupBy(['ab', 'c'], (s) => s.length), (12345).toLocaleString('en-US')]`,
			result: `[["x","y"], 2, {"1":["c"],"2":["ab"]}, "12,345"]`,
		},
		"meta may follow comments and join strings": {
			script: "// Why.\n/* How. */\nexport const meta = { name: 'main', description: 'a } ' + `b`, owner: 'ops' }\nreturn 1", result: `1`,
		},
		"a file from Windows runs the same": {
			script: "\uFEFF" + strings.ReplaceAll("export const meta = { name: 'main', description: 'd' };\nreturn `1\n2`\n", "\n", "\r\n"),
			result: `"1\n2"`,
		},
		"undefined options are absent": {script: `return agent('p', { schema: undefined, model: undefined })`, result: `"p"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := site.Parallel(t)
			if c.prepare != nil {
				c.prepare(s)
			}
			s.RunScript(c.script).Want(c.code).WantResult(c.result)
			if c.prompts != nil {
				wantPrompts(t, s, c.prompts...)
			}
		})
	}
}

func TestAProjectMadeForClaudeCodeRuns(t *testing.T) {
	s := site.Parallel(t)
	s.Write("CLAUDE.md", "Indent with tabs.")
	s.Write(".claude/agents/critic.md", "---\nname: critic\ndescription: Finds faults\ntools: Read, Glob\nmodel: opus\n---\nYou look for faults in prose.\n")
	s.Write(".claude/workflows/edit-pass.js", `export const meta = { name: 'proofread', description: 'd' };
		return [await agent('typed', { agentType: 'critic' }), await agent('narrowed', { tools: ['Bash'], model: 'haiku' })]`)

	s.Run("run", "proofread", "--json").Want(0, `warning .*haiku`).WantResult(`["typed", "narrowed"]`)
	typed, narrowed := s.Model.Wait("typed", 1), s.Model.Wait("narrowed", 1)
	if !strings.Contains(typed.System, "faults in prose") || !strings.Contains(typed.System, "Indent with tabs.") {
		t.Errorf("the instructions lack the agent type or CLAUDE.md:\n%s", typed.System)
	}
	if !typed.Offers("read_file") || typed.Offers("edit") || strings.Join(narrowed.ToolNames(), " ") != "run_shell_command" {
		t.Errorf("tools offered: %q and %q", typed.ToolNames(), narrowed.ToolNames())
	}
}

func TestAgentsWorkOnTheProject(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("plant", shell("echo acorn > seed.txt")...)
	s.Model.On("find", scripted.Use("grep_search", `{"pattern":"acorn"}`), scripted.Say("{tool}"))
	s.RunScript(`await agent('plant'); return agent('find')`, "--approval-mode", "yolo").Want(0, `seed\.txt.*acorn`)
}
