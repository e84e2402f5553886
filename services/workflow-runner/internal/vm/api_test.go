package vm

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/pkg/script"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

func TestResults(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"nothing":                {`await agent('a')`, ``},
		"key order and any text": {`return { z: await agent('żółw 🐢'), a: 1 }`, `{"z":"żółw 🐢","a":1}`},
		"half an emoji":          {`return [await agent('x' + '🐢'.slice(0, 1)), '🐢'.slice(0, 1)]`, `["x�","\ud83d"]`},
		"no args and no cap": {
			`await agent('a'); return [typeof args, budget.total, budget.remaining() === Infinity, budget.spent()]`,
			`["undefined",null,true,10]`,
		},
		"shadowed globals": {
			`const args = 1, log = 2; let budget = 3; function phase() { return 4 } return [args, log, budget, phase()]`, `[1,2,3,4]`,
		},
		"strict mode":          {`try { stray = 1 } catch (e) { return [e.name, this === undefined] }`, `["ReferenceError",true]`},
		"meta can be read":     {`export const meta = { name: 'n', description: 'd', v: -1 }; return [meta.name, meta.v]`, `["n",-1]`},
		"meta can be shadowed": {`export const meta = { name: 'n', description: 'd' }; const meta = 7; return meta`, `7`},
		"nothing of the host": {
			`return [typeof require, typeof process, typeof fetch, log.constructor('return typeof process')()]`,
			`["undefined","undefined","undefined","undefined"]`,
		},
		"replaced built-ins": {
			`JSON.parse = JSON.stringify = Promise.prototype.then = Function.prototype.call = null;
				return await parallel([() => agent('a')])`, `["a"]`,
		},
		"parallel": {
			`return parallel([() => agent('a'), async () => { throw 1 }, () => {}, () => 0, () => agent('fail'),
				() => ({ then: (f) => f(5) })])`, `["a",null,null,0,null,5]`,
		},
		"one promise, two lanes":  {`const p = agent('a'); return parallel([() => p, () => p])`, `["a","a"]`},
		"a settled promise":       {`const p = agent('a'); await p; return parallel([() => p])`, `["a"]`},
		"values pass as they are": {`const m = new Map(); return (await parallel([() => m]))[0] === m`, `true`},
		"empty fan-outs": {
			`return [await parallel([]), await pipeline([], (x) => x), await pipeline([1, undefined])]`, `[[],[],[1,null]]`,
		},
		"pipeline": {
			`return pipeline([0, 1, 2, 3, null], (n) => { if (n === 2) throw new Error();
				return [false, null, 0, undefined][n] }, (p, item, i) => [p, item, i])`,
			`[[false,0,0],null,null,[null,3,3],null]`,
		},
		"a rejection is caught":  {`return agent('reject me').catch((e) => [e instanceof Error, e.message])`, `[true,"reject me"]`},
		"exec and checkpoint":    {`return [(await exec('ls')).stdout, await checkpoint('Go on?')]`, `["out","yes"]`},
		"a timer with arguments": {`return new Promise((done) => setTimeout((a, b) => done(a + b), 5, 1, 2))`, `3`},
		"the clock at run time": {
			`const D = Date, { random } = Math;
				return [() => D.now(), () => D(), () => new D(), random].map((f) => { try { f() } catch (e) { return e.name } })`,
			`["TypeError","TypeError","TypeError","TypeError"]`,
		},
		"a given date": {`return [new Date('2030-05-06T01:00:00Z').getHours(), Date.UTC(1970, 0, 2)]`, `[1,86400000]`},
		"async generators": {
			`class C { async *m() { yield 1; yield* [2] } } const o = { async *m() { yield await agent('a') } }; const all = [];
				for await (const x of new C().m()) all.push(x); for await (const x of o.m()) all.push(x); return all`, `[1,2,"a"]`,
		},
		"optional spread": {
			`const no = undefined; return [7, no?.a.b(...[1]).c, no?.(...[1]), Math?.max(...[1, 2])]`, `[7,null,null,2]`,
		},
		"Array.fromAsync": {
			`return [await Array.fromAsync([agent('a'), 'b'], (x, i) => x + i), await Array.fromAsync({ length: 1, 0: agent('c') })]`,
			`[["a0","b1"],["c"]]`,
		},
		"fromAsync in a reaction": {
			`const seen = []; const p = Promise.resolve([1]);
				await Promise.all([p.then(Array.fromAsync).then(() => seen.push('b')), p.then(() => seen.push('a'))]); return seen`,
			`["a","b"]`,
		},
		"captureStackTrace": {
			`const o = { name: 'Mine', message: 'm' }; Error.captureStackTrace(o); return o.stack.split('\n')[0]`, `"Mine: m"`,
		},
		"matchAll": {
			`const find = (s) => [...String.prototype.matchAll.call(s, /\d/g)].map((m) => m.input === String(s) && m.index);
				return ['é1😀2', '\ud83d1', 34, await agent('é\n5')].map(find)`,
			`[[1,4],[1],[0,1],[2]]`,
		},
		"searching megabytes outside ASCII": {
			`const text = 'é 12\n'.repeat(2e5), answer = await agent(text), number = /\d+/g; let n = 0; while (number.exec(answer)) n++;
				for (const _ of text.matchAll(number)) n++; return n`,
			`400000`,
		},
		"localeCompare": {
			`const by = (o) => (a, b) => a.localeCompare(b, undefined, o);
				return [['f10', 'f9', 'f0', 'F1', 'f0a'].sort(by({ numeric: true })), ['B', 'a', 'A'].sort(by()), ['base', 'accent',
				'case', 'variant'].map((sensitivity) => [by({ sensitivity })('a', 'A'), by({ sensitivity })('a', 'á')]),
				'ä'.localeCompare('z', 'sv')]`,
			`[["f0","f0a","F1","f9","f10"],["a","A","B"],[[0,0],[0,-1],[-1,0],[-1,-1]],1]`,
		},
		"toLocaleString": {
			`return [9876543.21987.toLocaleString(), (-1000).toLocaleString('en-US'), 1.005.toLocaleString('en',
				{ maximumFractionDigits: 2 }), 0.256.toLocaleString('en', { style: 'percent' }), (-5).toLocaleString('en',
				{ style: 'currency', currency: 'USD' }), (12345n).toLocaleString(), Infinity.toLocaleString(), [1000].toLocaleString()]`,
			`["9,876,543.22","-1,000","1.01","26%","-$5.00","12,345","∞","1,000"]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, c.script).wantResult(t, c.want)
		})
	}
}

func TestMalformedCallsRejectAndStartNothing(t *testing.T) {
	for call, want := range map[string]string{
		`agent(' ')`:                                             "must not be empty",
		`agent({})`:                                              "must be a string, not an object",
		`agent('x'.repeat(17 << 20))`:                            "the limit is 16 MiB",
		`agent('a', 'label')`:                                    "must be an object",
		`agent('a', { disalowedTools: ['x'] })`:                  `did you mean "disallowedTools"?`,
		`agent('a', { allowedTools: ['x'] })`:                    `did you mean "tools"?`,
		`agent('a', { temperature: 1 })`:                         "its options are agentType,",
		`agent('a', { effort: 'all' })`:                          "one of low, medium",
		`agent('a', { isolation: true })`:                        "must be a string",
		`agent('a', { tools: [] })`:                              "must name a tool",
		`agent('a', { tools: 'Read' })`:                          "must be an array",
		`agent('a', { disallowedTools: [1] })`:                   "must be a string",
		`agent('a', { stallMs: -1 })`:                            "milliseconds",
		`agent('a', { schema: [] })`:                             "must be an object",
		`agent('a', { workingDir: '' })`:                         "must not be empty",
		`agent('a', { isolation: 'worktree', workingDir: 'w' })`: "not both",
		`parallel([Promise.resolve()])`:                          "element 0 is a Promise",
		`parallel([() => agent('a'), 1])`:                        "element 1 is 1",
		`parallel(new Array(2 ** 31))`:                           "the limit is",
		`pipeline()`:                                             "must be an array",
		`pipeline([1], [(x) => x])`:                              "stage 1",
		`workflow({})`:                                           "a name or { scriptPath }",
		`workflow('w', { f: 1n })`:                               "cannot be given as JSON",
		`exec([])`:                                               "must start with a program",
		`exec('ls', { timeout: 1 })`:                             `did you mean "timeoutMs"?`,
		`checkpoint('q', { choices: ['a', 'a'] })`:               "none twice",
	} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			h := run(t, "let p; try { p = \n"+call+" } catch { return 'threw at once' } await p")
			if problem := h.wantProblem(t, want); problem.GetLine() != 2 || len(h.calls) > 0 {
				t.Errorf("line %d and %d calls; want line 2 and none", problem.GetLine(), len(h.calls))
			}
		})
	}
}

func TestCallsCarryTheirOptions(t *testing.T) {
	h := run(t, `phase('P'); await Promise.all([
		agent('a', { label: 7, phase: 'Q', stepId: 's', schema: { type: 'object', b: 1, a: 2 }, model: 'm', effort: 'X-High',
		agentType: 'T',
			tools: ['Read'], disallowedTools: ['Bash'], isolation: 'worktree', stallMs: 0, workingDir: undefined, other: undefined }),
		exec(['git', ''], { label: 'g', timeoutMs: 5 }),
		checkpoint('q', { choices: ['y', 'n'] })])`)
	want := []*scriptv1.Call{
		{Id: 1, Label: "7", Phase: "Q", StepId: "s", StallMs: new(int64(0)), Kind: &scriptv1.Call_Agent{Agent: &scriptv1.Agent{
			Prompt: "a", SchemaJson: `{"type":"object","b":1,"a":2}`, Model: "m", Effort: "xhigh", AgentType: "T",
			Tools: []string{"Read"}, DisallowedTools: []string{"Bash"}, Isolation: "worktree",
		}}},
		{Id: 2, Label: "g", Phase: "P", Kind: &scriptv1.Call_Exec{Exec: &scriptv1.Exec{Argv: []string{"git", ""}, TimeoutMs: 5}}},
		{Id: 3, Phase: "P", Kind: &scriptv1.Call_Checkpoint{Checkpoint: &scriptv1.Checkpoint{Question: "q", Choices: []string{"y", "n"}}}},
	}
	h.calls[1].GetExec().Site = nil // a digest, which the runner's tests of a resume cover
	if !slices.EqualFunc(h.calls, want, func(a, b *scriptv1.Call) bool { return proto.Equal(a, b) }) {
		t.Errorf("calls = %v\nwant    %v", h.calls, want)
	}
}

func TestArgsAndBudget(t *testing.T) {
	h := &host{args: `{"b":[1,null],"a":"é"}`, budget: 15}
	h.run(t, `const seen = []; for (const p of 'ab') { await agent(p); seen.push(budget.remaining()) } return [args, budget.total, seen]`).
		wantResult(t, `[{"b":[1,null],"a":"é"},15,[5,0]]`)
}

func TestLogsShowAnyValue(t *testing.T) {
	h := run(t, `const loop = {}; loop.loop = loop
		log('a', 1, { b: [2] }, undefined); console.error(new RangeError('r')); console.info(loop, Object.create(null));
		log('é'.repeat(1e6))`)
	if want := []string{`a 1 {"b":[2]} undefined`, "RangeError: r", "[object Object] {}"}; !slices.Equal(h.logs[:3], want) {
		t.Errorf("logs = %q; want %q", h.logs[:3], want)
	}
	if len(h.logs[3]) > maxMessageText+8 {
		t.Errorf("a log line of %d bytes was not cut", len(h.logs[3]))
	}
}

func TestClearedTimersNeverFire(t *testing.T) {
	h := run(t, `const seen = []; clearTimeout(setTimeout(() => seen.push('early'), 1)); clearTimeout(undefined)
		let late; await new Promise((done) => { setTimeout(() => { clearTimeout(late); done() });
		late = setTimeout(() => seen.push('late')) })
		await agent('a'); return seen`)
	h.wantResult(t, `[]`)
	if !slices.Equal(h.cleared, []uint32{1, 3}) {
		t.Errorf("cleared = %v; want 1 and 3", h.cleared)
	}
}

func TestNoErrorIsSilent(t *testing.T) {
	h := run(t, `await parallel([() => 1,
		() => { throw new Error('thunk') }])
		await pipeline([1], () => agent('reject stage'))
		agent('reject unawaited')
		setTimeout(() => null.x)
		const late = Promise.reject(new Error('handled later')); await agent('a'); await late.catch(() => {}); return 1`)
	h.wantResult(t, `1`)
	type failure struct {
		label string
		line  int32
	}
	var got []failure
	for _, f := range h.failures {
		got = append(got, failure{f.GetLabel(), f.GetProblem().GetLine()})
	}
	if want := []failure{{"parallel[1]", 2}, {"pipeline[0]", 3}, {"setTimeout", 5}, {"unhandled rejection", 4}}; !slices.Equal(got, want) {
		t.Errorf("failures = %v; want %v", got, want)
	}
}

func TestAFatalRejectionWaitsForTheOtherLanes(t *testing.T) {
	h := run(t, `await parallel([() => pipeline([1], () => agent('fatal: cap')), async () => { await agent('a'); await agent('b');
		log('ended') }])`)
	h.wantProblem(t, "fatal: cap")
	if !h.outcome.GetFatal() || !slices.Equal(h.logs, []string{"ended"}) || len(h.failures) > 0 {
		t.Errorf("fatal = %v, logs = %q, failures = %v", h.outcome.GetFatal(), h.logs, h.failures)
	}
}

func TestErrorsAreAtTheAuthorsPlace(t *testing.T) {
	const meta = "\uFEFFexport const meta = { name: 'é',\r\n description: 'd' }; "
	const lowered = "async function* g() {}\r\n"
	for text, want := range map[string]string{
		`throw new Error('first')`:                      "main.js:1:7: first",
		meta + `throw new RangeError('r')`:              "main.js:2:28: RangeError: r",
		meta + lowered + `'🐢é'; throw new Error('low')`: "main.js:3:13: low",
		"'\u2028'; throw new Error('separator')":        "main.js:1:12: separator",
		`throw { code: 1 }`:                             `main.js: {"code":1}`,
		"await 0\nreturn { a: [agent('a')] }": "" +
			`main.js: TypeError: the script's result cannot be given as JSON: it holds a Promise under "0": an await is missing`,
		`return new Set()`: "" +
			"main.js: TypeError: the script's result cannot be given as JSON: it holds a Set: use an array or a plain object",
		`let a = []; for (let i = 0; i < 1e4; i++) a = [1, {}, a]; return a`: "" +
			"main.js: TypeError: the script's result cannot be given as JSON: it is nested more than 1000 deep",
		`return () => 1`: "" +
			"main.js: TypeError: the script's result cannot be given as JSON: it is a function",
		`return ['x'.repeat(65 << 20)]`: "" +
			"main.js: TypeError: the script's result cannot be given as JSON: it is larger than 64 MiB",
	} {
		if got := script.Describe(run(t, text).outcome.GetProblem()); got != want {
			t.Errorf("%q\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestNestedWorkflows(t *testing.T) {
	saved := map[string]string{
		"child": `phase('Inner'); log('inside'); args.n++; globalThis.inner = 1;
			return [await agent('c' + args.n), typeof outer, await workflow('child').catch((e) => /one level/.test(e.message))]`,
		"echo":   `return args`,
		"throws": "\nthrow new RangeError('deep')",
		"broken": "\n\nconst = 1",
		"capped": `await agent('fatal: cap')`,
	}
	t.Run("has its own globals and a copy of args", func(t *testing.T) {
		h := (&host{saved: saved}).run(t, `globalThis.outer = 1; const mine = { n: 1 }
			return [await workflow('child', mine, { stepId: 's' }), mine.n, typeof inner, await workflow({ scriptPath: 'echo' },
			'{"a":1}'), await workflow('echo', 'text')]`)
		h.wantResult(t, `[["c2","undefined",true],1,"undefined",{"a":1},"text"]`)
		if c := h.call(t, "c2"); c.GetPhase() != "Inner" || c.GetStepId() != "s" || h.logs[0] != "inside" || h.phases[0] != "Inner" {
			t.Errorf("call = %v, logs = %q, phases = %q", c, h.logs, h.phases)
		}
	})
	t.Run("runs many at once", func(t *testing.T) {
		(&host{saved: saved}).run(t, `return (await pipeline([1, 2, 3], (n) => workflow('child', { n }))).map((r) => r[0])`).wantResult(t,
			`["c2","c3","c4"]`)
	})
	for call, want := range map[string]string{
		`workflow('throws')`:                   "throws.js:2:7: RangeError: deep",
		`workflow('broken')`:                   "broken.js:3:7: SyntaxError",
		`workflow('absent')`:                   "main.js:1:15: no workflow absent",
		`parallel([() => workflow('capped')])`: "capped.js:1:12: fatal: cap",
	} {
		t.Run(call, func(t *testing.T) {
			if got := script.Describe((&host{saved: saved}).run(t, "await "+call).outcome.GetProblem()); !strings.HasPrefix(got, want) {
				t.Errorf("got %s; want %s", got, want)
			}
		})
	}
}
