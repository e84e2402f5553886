package vm

import (
	"slices"
	"testing"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

func (h *host) promptOf(id uint32) string {
	if id == 0 {
		return ""
	}
	return h.calls[id-1].GetAgent().GetPrompt()
}

func TestLanesFollowWriters(t *testing.T) {
	for name, c := range map[string]struct {
		script  string
		order   []string
		follows map[string]string
	}{
		"in sequence": {
			script:  `await agent('before'); await agent('write'); await agent('read'); await agent('later')`,
			follows: map[string]string{"before": "", "write": "", "read": "write", "later": "write"},
		},
		"of an ancestor": {
			script:  `await agent('write'); await parallel([() => parallel([() => agent('deep')])])`,
			follows: map[string]string{"deep": "write"},
		},
		"that an ancestor met after the fork": {
			script:  `const w = agent('write'); await parallel([async () => { await agent('a'); await agent('b') }])`,
			order:   []string{"write", "a"},
			follows: map[string]string{"a": "", "b": "write"},
		},
		"but not of a sibling that has ended": {
			script:  `await parallel([() => agent('write'), async () => { await agent('a'); await agent('b') }]); await agent('joined')`,
			order:   []string{"write", "a"},
			follows: map[string]string{"b": "", "joined": "write"},
		},
		"nor of one that returned its promise from an async function": {
			script: `await parallel([async () => agent('write'), async () => { await agent('a'); await agent('b') }]);
				await agent('joined')`,
			order:   []string{"write", "a"},
			follows: map[string]string{"b": "", "joined": "write"},
		},
		"nor of a sibling's own fan-out": {
			script: `await parallel([() => parallel([() => agent('write')]), async () => { await agent('a'); await agent('b') }]);
				await agent('joined')`,
			order:   []string{"write", "a"},
			follows: map[string]string{"b": "", "joined": "write"},
		},
		"item by item in a pipeline": {
			script:  `await pipeline([0, 1], (i) => agent('write' + i), (_, i) => agent('test' + i)); await agent('all')`,
			order:   []string{"write1", "write0"},
			follows: map[string]string{"test0": "write0", "test1": "write1", "all": "write0"},
		},
		"of a child only once it has joined": {
			script: `const p = parallel([() => agent('write'), () => agent('slow')]); await agent('a'); await agent('b'); await p;
				await agent('c')`,
			order:   []string{"write", "a", "b", "slow"},
			follows: map[string]string{"b": "", "c": "write"},
		},
		"of a child that threw": {
			script:  `await parallel([async () => { await agent('write'); throw 1 }, () => agent('a')]); await agent('b')`,
			follows: map[string]string{"b": "write"},
		},
		"that woke it from another lane": {
			script:  `let w; await parallel([() => w = agent('write'), async () => { await w; await agent('woken') }])`,
			follows: map[string]string{"woken": "write"},
		},
		"that the waking lane follows": {
			script: `const gate = Promise.withResolvers()
				await parallel([async () => { await agent('write'); await agent('read');
				gate.resolve() }, async () => { await gate.promise; await agent('woken') }])`,
			follows: map[string]string{"woken": "write"},
		},
		"of another lane's fan-out that it awaited": {
			script: `let p; await parallel([() => p = parallel([() => agent('write'), () => agent('read')]), async () => { await p;
				await agent('woken') }])`,
			order:   []string{"write", "read"},
			follows: map[string]string{"woken": "write"},
		},
		"through a timer": {
			script: `await parallel([async () => { await agent('write');
				await new Promise((done) => setTimeout(() => done(agent('timed')))) }])`,
			follows: map[string]string{"timed": "write"},
		},
		"into and out of a nested workflow": {
			script: `await parallel([async () => { await agent('write outer'); await workflow('child');
				await agent('after') }, () => agent('a').then(() => agent('b'))])`,
			follows: map[string]string{"write inner": "write outer", "after": "write inner", "b": ""},
		},
		"through an async generator": {
			script: `async function* g() { yield agent('write');
				yield agent('next') } await parallel([async () => { for await (const _ of g());
				}, () => agent('a').then(() => agent('b'))])`,
			follows: map[string]string{"next": "write", "b": ""},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := (&host{order: c.order, saved: map[string]string{"child": `await agent('write inner')`}}).run(t, c.script)
			h.wantResult(t, "")
			for prompt, want := range c.follows {
				made := h.call(t, prompt)
				if got := h.promptOf(made.GetFollowsCall()); got != want || (made.GetFollows() == 0) != (want == "") {
					t.Errorf("%s follows %q at %d; want %q", prompt, got, made.GetFollows(), want)
				}
			}
		})
	}
}

func TestWriteMarksAndLastWritesRiseApart(t *testing.T) {
	p := launch(t, 0, `await parallel([() => agent('long'), () => agent('short')]); await agent('after')`)
	send(t, p, &scriptv1.ToScript{Start: &scriptv1.Start{}})
	recv(t, p)
	recv(t, p)
	send(t, p, &scriptv1.ToScript{Settlements: []*scriptv1.Settlement{
		{Call: 1, Order: 10, WriteMark: 1, LastWrite: 9}, {Call: 2, Order: 11, WriteMark: 4, LastWrite: 5},
	}})
	if c := recv(t, p).GetEvents()[0].GetCall(); c.GetFollows() != 4 || c.GetFollowsWrite() != 9 || c.GetFollowsCall() != 1 {
		t.Errorf("call = %v; want the mark of one writer and the last write of the other", c)
	}
}

func TestCallsDependOnTheLatestResults(t *testing.T) {
	h := run(t, `await agent('plan')
		await pipeline([0, 1], (i) => agent('fix' + i), (_, i) => agent('test' + i))
		await parallel([() => 1]); await new Promise((done) => setTimeout(done))
		await Promise.all([agent('left'), agent('right')])
		await agent('end')
		await parallel(Array.from({ length: 100 }, () => () => agent('many'))); await agent('wide')`)
	for prompt, want := range map[string][]string{
		"plan": nil, "fix1": {"plan"}, "test0": {"fix0"}, "test1": {"fix1"},
		"right": {"test0", "test1"}, "end": {"left", "right"}, "wide": slices.Repeat([]string{"many"}, maxDependencies),
	} {
		var got []string
		for _, id := range h.call(t, prompt).GetDependsOn() {
			got = append(got, h.promptOf(id))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s depends on %q; want %q", prompt, got, want)
		}
	}
}

func TestAPhaseHoldsForItsLane(t *testing.T) {
	h := run(t, `phase('Outer')
		const lanes = parallel([async () => { phase('Own'); await agent('a', { phase: 'Once' });
		await agent('own') }, async () => { await agent('b'); await agent('inherited') }])
		phase('Next'); await lanes; await agent('parent')`)
	for prompt, want := range map[string]string{"a": "Once", "own": "Own", "inherited": "Outer", "parent": "Next"} {
		if got := h.call(t, prompt).GetPhase(); got != want {
			t.Errorf("%s is in phase %q; want %q", prompt, got, want)
		}
	}
}

func TestReplayWaitsForClaimsBeforeTheNextResult(t *testing.T) {
	p := launch(t, 0, `const seen = []; const see = async (p) => { seen.push(await agent(p)) }
		await Promise.all([see('slow'), see('first').then(() => see('second'))]); await see('live'); return seen`)
	if recv(t, p).GetCompiled() == nil {
		t.Fatal("the first message is not `compiled`")
	}
	settlement := func(call uint32, order int64, value string) *scriptv1.Settlement {
		return &scriptv1.Settlement{Call: call, Order: order, ValueJson: value}
	}
	exchange := func(message *scriptv1.ToScript, events int, awaits, idle bool) {
		t.Helper()
		send(t, p, message)
		if got := recv(t, p); len(got.GetEvents()) != events || got.GetAwaitsClaims() != awaits || got.GetIdle() != idle {
			t.Fatalf("got %v; want %d events, awaits_claims %v, idle %v", got, events, awaits, idle)
		}
	}
	exchange(&scriptv1.ToScript{Start: &scriptv1.Start{Replaying: true}}, 2, true, false)
	exchange(&scriptv1.ToScript{Claims: true, Settlements: []*scriptv1.Settlement{settlement(1, 30, "3"), settlement(2, 10, "1")}}, 1,
		true, false)
	exchange(&scriptv1.ToScript{Claims: true, Settlements: []*scriptv1.Settlement{settlement(3, 20, "2")}}, 1, true, false)
	exchange(&scriptv1.ToScript{Claims: true, ReplayOver: true}, 0, false, true)
	send(t, p, &scriptv1.ToScript{Settlements: []*scriptv1.Settlement{settlement(4, 40, "4")}})
	if got := recv(t, p).GetOutcome().GetResultJson(); got != "[1,2,3,4]" {
		t.Errorf("result = %s; want the first run's order", got)
	}
}
