package vm

import (
	"slices"
	"testing"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// In these scripts only an agent whose prompt is "quick" ever answers. Those named "loser" are behind an entrant
// of a decided race, and those named "forgotten" are not. Nor is a timer of 1 ms, which has calls waiting behind it.
func TestOnlyTrueLosersOfARaceAreSpared(t *testing.T) {
	const helpers = `
		const ask = async (prompt) => { const answer = await agent(prompt); log('went on'); return answer }
		const sleep = (ms = 1e6) => new Promise((wake) => setTimeout(wake, ms))
		const lose = (work) => Promise.race([work, agent('quick')]);
	`
	for _, script := range []string{
		`await lose(agent('loser'))`,
		`await Promise.any([agent('loser'), agent('quick')])`,
		`await Promise.race(new Set([agent('loser'), agent('quick')]))`,
		`await lose(agent('loser').then((answer) => answer.trim()))`,
		`await lose((async () => agent('loser'))())`,
		`await lose(new Promise((done) => agent('loser').then(done)))`,
		`await lose(parallel([() => agent('loser'), () => ask('loser')]))`,
		`await lose(pipeline([1, 2], () => agent('loser'), () => agent('later')))`,
		`await lose(Promise.all([ask('loser'), ask('loser'), sleep()]))`,
		`await lose(Promise.allSettled([ask('loser'), ask('loser')]))`,
		`await lose(Promise.race([ask('loser'), ask('loser'), sleep()]))`,
		`await lose((async () => { const a = ask('loser'), b = ask('loser'); await a; await b })())`,
		`await lose((async () => { await agent('loser'); await sleep(); await workflow('x'); await worktree() })())`,
		`await lose((async () => { while (!(await agent('loser'))); })())`,
		`await lose(ask('loser')); await Promise.race([agent('quick').then(String)])`,
		`await lose((async () => { const a = ask('loser'), b = ask('loser'), c = ask('loser'); await a; await Promise.all([b, c]) })())`,
		`await lose((async () => { await ask('loser'); await parallel([]); await Promise.all([ask('later')]) })())`,
		`await lose((async () => { while (!(await Promise.all([agent('loser')]))[0]); })())`,
		`await lose(new Promise((done) => agent('loser').then((answer) => done(answer.trim()))))`,
		`await lose(agent('loser').then((answer) => answer ?? new Promise(() => {})))`,
		`await lose((async () => { const a = agent('loser'), b = agent('loser'); await b; await a })())`,
		`await lose(sleep().then(() => agent('later')))`,
		`setTimeout(() => log('slow'), 1e6); (async () => { for (;;) await sleep() })()`,

		`['later', 'later'].forEach(async (prompt) => { await sleep(1); await sleep(); await agent(prompt) })`,
		`setTimeout(() => workflow('x'), 1); await lose(sleep())`,
		`await lose(new Promise((_, fail) => agent('forgotten').then((answer) => answer.trim()).catch(fail)))`,
		`['forgotten'].forEach(ask); await lose(ask('loser'))`,
		`['forgotten'].forEach(ask); await lose(sleep())`,
		`['forgotten'].forEach(ask); await lose(new Promise(() => {}))`,
		`['forgotten', 'forgotten'].map(ask); await lose(parallel([() => ask('loser')]))`,
		`agent('forgotten'); await lose(agent('loser')); agent('forgotten')`,
		`parallel([() => ask('forgotten')]); Promise.all([ask('forgotten')]); await lose(ask('loser'))`,
		`await lose(parallel([async () => { ask('forgotten'); await ask('loser') }]))`,
		`Promise.race([ask('forgotten'), ask('forgotten')])`,
		`const shared = ask('loser'); Promise.all([shared, ask('forgotten')]); await lose(shared)`,
		`const first = ask('forgotten'), shared = ask('loser'); Promise.all([first, shared]).then(log); await lose(shared.then(String))`,
		`const shared = ask('loser'); parallel([() => shared, () => ask('forgotten')]); await lose(shared)`,
		`let shared; parallel([() => ask('forgotten'), () => shared = ask('loser')]); await lose(shared)`,
		`const shared = ask('loser'); Promise.race([shared, ask('forgotten')]); await lose(Promise.all([shared]))`,
		`const deadline = sleep(); ask('forgotten').then(() => deadline); await lose(deadline)`,
		`const deadline = sleep(); Promise.race([ask('forgotten'), deadline]);
			await Promise.race([ask('loser'), deadline, agent('quick')])`,
		`const first = ask('forgotten'), shared = ask('loser'); first.then(() => shared); await lose(shared.then(String).then(String))`,
		`const deadline = sleep(); ['forgotten'].forEach(async (prompt) => { await ask(prompt); await deadline });
			await lose((async () => { await deadline; return Promise.resolve() })())`,
		`const first = ask('loser'), second = ask('forgotten'), shared = ask('loser'); second.then(() => shared).then(String);
			await lose(first.then(() => shared).then(async () => ask('later')))`,
		`const deadline = sleep(); pipeline([1], () => ask('forgotten'), () => deadline); await lose(deadline.catch(String).finally(String))`,
		`(async () => { await agent('forgotten'); for (;;) await Promise.resolve().then().then().then() })(); await lose(ask('loser'))`,
		`await Promise.all([agent('forgotten'), Promise.reject(1)]).catch(() => {}); await lose(sleep())`,
		`(async () => { for (;;) await agent('forgotten').catch(() => {}) })(); await lose(ask('loser'))`,
		`await lose(ask('loser')); agent('forgotten').then(function overflow() { overflow() })`,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			h := answerOnlyQuick(t, helpers+script+"; return 1")
			h.wantResult(t, "1")
			var forgotten []uint32
			for _, c := range h.calls {
				if c.GetAgent().GetPrompt() == "forgotten" || c.GetTimer().GetDelayMs() == 1 {
					forgotten = append(forgotten, c.GetId())
				}
			}
			if got := h.outcome.GetUnawaited(); !slices.Equal(got, forgotten) {
				t.Errorf("the unawaited calls are %v; want %v", got, forgotten)
			}
			if len(h.logs)+len(h.failures) > 0 || indexOfPrompt(h.calls, "later") >= 0 {
				t.Errorf("the runner heard of what came after the return: %q, %v, %v", h.logs, h.failures, h.calls)
			}
		})
	}
}

func answerOnlyQuick(t testing.TB, script string) *host {
	h, p := &host{}, launch(t, 0, script)
	send(t, p, &scriptv1.ToScript{Start: &scriptv1.Start{}})
	for h.outcome == nil {
		message := recv(t, p)
		for _, event := range message.GetEvents() {
			if h.record(t, p, event); event.GetCall().GetAgent().GetPrompt() == "quick" {
				send(t, p, &scriptv1.ToScript{Settlements: []*scriptv1.Settlement{answer(event.GetCall(), int64(len(h.calls)))}})
			}
		}
		h.outcome = message.GetOutcome()
	}
	return h
}
