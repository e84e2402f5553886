package runner_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func reuse(r *runnerv1.StartRunRequest) { r.Policy.Reuse = new(true) }

func replayOf(id string) startOption { return func(r *runnerv1.StartRunRequest) { r.Replay = id } }

func readOf(path string) scripted.Reply {
	return scripted.Use("read_file", map[string]string{"file_path": path})
}

// next runs a script after forgetting the model's requests, so that live tells what it asked.
func (b *bench) next(script string, options ...startOption) outcome {
	b.Helper()
	b.model.Forget()
	return b.run(script, options...)
}

func (o outcome) asked(requests int) outcome {
	o.b.Helper()
	if got := len(o.b.model.Requests("")); got != requests {
		o.b.Fatalf("%d requests, of %q; want %d", got, o.b.model.Prompts(), requests)
	}
	return o
}

func (o outcome) paidBecause(prompt, cause string) outcome {
	o.b.Helper()
	if got := o.call(prompt).GetMissCause(); got != cause {
		o.b.Fatalf("%s paid because %q; want %q", prompt, got, cause)
	}
	return o
}

const auditOfTwo = `return (await parallel(['a', 'b'].map((f) => () => agent('audit ' + f, { label: f })))).map((a) => a.includes('FAULT'))`

// auditors scripts agents that read the README, then their file, and answer with that.
func (b *bench) auditors() {
	for _, file := range []string{"a", "b"} {
		b.write(file, "sound")
		b.model.On("audit "+file, readOf("README.md"), readOf(file), scripted.Say("{tool}"))
	}
}

// counter scripts an agent whose every answer is a new number.
func (b *bench) counter(prompt string) {
	var n atomic.Int32
	b.model.OnFunc(prompt, func(*scripted.Request) scripted.Reply { return scripted.Say(fmt.Sprint(n.Add(1))) })
}

func TestReusePaysFromTheFirstResultThatDiffers(t *testing.T) {
	b := newBench(t)
	b.auditors()
	b.next(auditOfTwo, reuse).asked(6).paidBecause("audit a", "no earlier agent had this prompt")
	b.write("b", "FAULT")
	o := b.next(auditOfTwo, reuse).want(completed, "[false,true]").asked(1).paidBecause("audit a", "").paidBecause("audit b", "b changed")
	if run := o.GetRun(); run.GetReused().GetTurns() != 5 || run.GetReused().GetTokens() != 550 || run.GetUsage().GetInputTokens() != 100 {
		t.Errorf("reused %v, used %v", run.GetReused(), run.GetUsage())
	}
	if saving := o.resume().GetRun().GetReused(); saving.GetTurns() != 5 {
		t.Errorf("after a resume, reused %v", saving)
	}

	b.write("b", "sound") // as on another branch
	b.next(auditOfTwo, reuse).want(completed, "[false,false]").asked(0)
	b.write("AGENTS.md", "Be brief.")
	b.next(auditOfTwo, reuse).asked(6).paidBecause("audit a", "the instructions changed")
}

func TestTheSettingTurnsReuseOnAndTheCallerOff(t *testing.T) {
	b := newBench(t)
	b.run(`return agent('a')`)
	b.next(`return agent('a')`).live("a")
	b.settings(`{"skein": {"reuse": true}}`)
	b.next(`return agent('a')`).live()
	b.next(`return agent('a')`, func(r *runnerv1.StartRunRequest) { r.Policy.Reuse = new(false) }).live("a")
}

func TestEachLaneKeepsItsVote(t *testing.T) {
	b := newBench(t)
	var arrived atomic.Int32
	b.model.OnFunc("judge", func(*scripted.Request) scripted.Reply {
		n := arrived.Add(1)
		return scripted.Reply{Text: fmt.Sprint(n), Delay: time.Duration(max(0, 4-n)) * 20 * time.Millisecond}
	})
	votes := func(n int) string {
		return fmt.Sprintf(`return (await parallel([...Array(%d)].map(() => () => agent('judge')))).join('')`, n)
	}
	three := b.run(votes(3))
	b.next(votes(4), reuse).want(completed, strings.TrimSuffix(three.result, `"`)+`4"`).asked(1)
	b.next(votes(3), replayOf(three.id())).want(completed, three.result).asked(0)
}

func TestAResumeDoesNotTakeAVoteTwice(t *testing.T) {
	b := newBench(t)
	b.counter("judge")
	const script = `return [await agent('judge'), await agent('gate ' + args), await agent('judge')]`
	b.run(script, func(r *runnerv1.StartRunRequest) { r.ArgsJson = "1" })
	b.model.Once("gate 2", scripted.Fail(401))
	b.next(script, reuse, func(r *runnerv1.StartRunRequest) { r.ArgsJson = "2" }).want(paused, "401").
		resume().want(completed, `["1","gate 2","2"]`).live("gate 2")
}

func TestAFailedAgentsRepliesAreNotOffered(t *testing.T) {
	b := newBench(t)
	b.model.On("a", readOf("README.md"), scripted.Fail(400))
	failing := b.run(`return agent('a')`).want(completed, "null")
	b.next(`return agent('a')`, reuse).asked(2)

	b.model.On("a", readOf("README.md"), scripted.Say("mended"))
	failing.resume().want(completed, `"mended"`).asked(1)
	b.next(`return agent('a')`, reuse).want(completed, `"mended"`).asked(0)
}

func TestFreshRepliesReplaceTheOld(t *testing.T) {
	b := newBench(t)
	b.counter("count")
	const script = `return [await agent('count', { label: 'c' }), await agent('other')]`
	b.run(script)
	fresh := b.next(script, reuse, func(r *runnerv1.StartRunRequest) { r.Fresh = []string{"c", "typo"} })
	if !fresh.want(completed, `["2","other"]`).live("count").logged(`label "typo"`) {
		t.Error("a label that no agent has passed in silence")
	}
	third := b.next(script, reuse).want(completed, `["2","other"]`).live()
	third.resume(func(r *runnerv1.ResumeRunRequest) { r.Fresh = []string{"c"} }).want(completed, `["3","other"]`)
	must(b.DeleteRun(b.Context(), &runnerv1.DeleteRunRequest{Id: third.id()}))
	b.next(script, reuse).want(completed, `["4","other"]`)
}

func TestAReplyLastsAsLongAsARunHoldsIt(t *testing.T) {
	b := newBench(t)
	holder := b.run(`return agent('a')`)
	for range 2 {
		later := b.next(`return agent('a')`, reuse).live()
		must(b.DeleteRun(b.Context(), &runnerv1.DeleteRunRequest{Id: holder.id()}))
		holder = later
	}
	must(b.DeleteRun(b.Context(), &runnerv1.DeleteRunRequest{Id: holder.id()}))
	var rows int
	if b.check(b.store.QueryRowContext(b.Context(), "SELECT COUNT(*) FROM run_replies").Scan(&rows)); rows != 0 {
		t.Errorf("%d rows are left in the index", rows)
	}
	b.next(`return agent('a')`, reuse).live("a")
}

func TestReusedTurnsCountTowardTheBudgetAndNoCap(t *testing.T) {
	b := newBench(t)
	b.auditors()
	const script = `try { await agent('audit a'); await agent('audit b') } catch { return ['stopped', budget.spent()] } return budget.spent()`
	b.run(script).want(completed, "60")
	b.next(script, reuse, func(r *runnerv1.StartRunRequest) { r.Policy.Caps = &runnerv1.Caps{MaxTotalTokens: 1} }).want(completed, "60")
	b.next(script, reuse, func(r *runnerv1.StartRunRequest) { r.Policy.Budget = 40 }).want(completed, `["stopped",40]`).asked(0)
}

func TestAWriterMakesItsEditAgainInANewWorktree(t *testing.T) {
	b := newBench(t)
	b.commit()
	b.model.OnFunc("edit", func(r *scripted.Request) scripted.Reply {
		if r.LastTool != "" {
			return scripted.Say("done")
		}
		_, folder, _ := strings.Cut(r.System, "working folder, ")
		folder, _, _ = strings.Cut(folder, "\n")
		return scripted.Use("write_file", map[string]string{"file_path": folder + "/new.txt", "content": "made"})
	})
	const script = `await agent('edit', { isolation: 'worktree' })`
	first := b.run(script).call("edit").GetWorktree().GetPath()
	second := b.next(script, reuse).asked(0).call("edit").GetWorktree().GetPath()
	if second == first || b.git("-C", second, "ls-files", "--cached", "--others", "new.txt") != "new.txt\n" {
		t.Errorf("no new.txt in the second worktree %q; the first was %q", second, first)
	}
}

func TestARunSaysWhatReuseWouldHaveSaved(t *testing.T) {
	b := newBench(t)
	for _, file := range []string{"a", "b"} {
		turns := []scripted.Reply{readOf(file), readOf("README.md"), readOf("README.md"), scripted.Say("done")}
		for i := range turns {
			turns[i].Usage = &scripted.Usage{Input: 3000}
		}
		b.write(file, "first")
		b.model.On("audit "+file, turns...)
	}
	for _, step := range []struct {
		changed []string
		tokens  int64
	}{{nil, 0}, {nil, 24_000}, {[]string{"a"}, 15_000}, {[]string{"a", "b"}, 0}} {
		for _, file := range step.changed {
			b.write(file, fmt.Sprint(step))
		}
		if got := b.run(auditOfTwo).GetRun().GetReusable().GetTokens(); got != step.tokens {
			t.Errorf("after changes to %v, reuse would have saved %d tokens; want %d", step.changed, got, step.tokens)
		}
	}
}

func TestAReplayNeedsNoModelAndShowsTheFirstDifference(t *testing.T) {
	b := newBench(t)
	b.auditors()
	replay := replayOf(b.run(auditOfTwo).id())
	b.environ = append(b.environ, "OPENAI_BASE_URL=", "OPENAI_API_KEY=", "OPENAI_MODEL=")
	b = b.process(false)

	o := b.next(strings.Replace(auditOfTwo, "FAULT", "sound", 1), replay).want(completed, "[true,true]").asked(0)
	if model := o.call("audit a").GetModel(); model != "scripted" {
		t.Errorf("model = %q, want the recorded one", model)
	}
	b.run(strings.Replace(auditOfTwo, "'audit '", "'review '", 1), replay).want(failed, "the prompt changed\n@@ line 1\n- audit ")
	b.run(strings.Replace(auditOfTwo, "label: f", "label: f, effort: 'high'", 1), replay).want(failed, "the effort changed")
	b.write("b", "FAULT")
	b.run(auditOfTwo, replay).want(failed, "no reply for b, at its turn 3: b changed").resume().want(failed, "b changed")

	_, err := b.tryStart(auditOfTwo, replayOf("wf_00"))
	b.wantError(err, codes.NotFound, "wf_00")
	_, err = b.tryStart(auditOfTwo, replay, reuse)
	b.wantError(err, codes.InvalidArgument, "no reuse")
}
