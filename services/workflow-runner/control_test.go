package runner_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

func TestAnotherProcessPausesARunBetweenTurns(t *testing.T) {
	b := newBench(t)
	answer := make(chan struct{})
	turn := shell("echo once >> log.txt")
	turn.Hold = answer
	b.model.On("work", turn, scripted.Say("done"))
	id := b.start(`await agent('work'); return agent('next')`)
	b.model.Wait("work", 1)

	other := b.process(false)
	_, err := other.ResumeRun(b.Context(), &runnerv1.ResumeRunRequest{Id: id})
	b.wantError(err, codes.FailedPrecondition, "still running")
	_, err = other.DeleteRun(b.Context(), &runnerv1.DeleteRunRequest{Id: id})
	b.wantError(err, codes.FailedPrecondition, "still running")
	if got := must(other.PauseRun(b.Context(), &runnerv1.PauseRunRequest{Id: id})).GetRun().GetStatus(); got != runnerv1.RunStatus_RUN_STATUS_PAUSING {
		t.Fatalf("status = %v", got)
	}
	close(answer)
	other.wait(id).want(paused, "").live("work").resume().want(completed, `"next"`)
	if got := len(b.model.Requests("work")); got != 1 || b.read("log.txt") != "once\n" {
		t.Errorf("%d requests after the pause, and the command wrote %q", got, b.read("log.txt"))
	}
}

func TestCancellationThrowsInTheScript(t *testing.T) {
	b := newBench(t)
	b.model.On("stuck", hang)
	id := b.start(`try { await parallel([() => agent('stuck')]); log('went on') } finally { log('cleaning up') }`)
	b.model.Wait("stuck", 1)
	must(b.process(false).CancelRun(b.Context(), &runnerv1.CancelRunRequest{Id: id}))
	run := b.wait(id).want(cancelled, "")
	if run.logged("went on") || run.GetRun().GetAgents().GetCancelled() != 1 {
		t.Errorf("view = %v", run.GetRunViewResponse)
	}
	_, err := b.PauseRun(b.Context(), &runnerv1.PauseRunRequest{Id: id})
	b.wantError(err, codes.FailedPrecondition, "is cancelled")
}

func TestAnOutagePausesAndLeavesCallsPending(t *testing.T) {
	for _, code := range []int{401, 402} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			b := newBench(t, "QWEN_CODE_MAX_WORKFLOW_CONCURRENCY=1")
			b.model.Once("b", scripted.Fail(code))
			run := b.run(`return parallel(['a', 'b', 'c'].map((p) => () => agent(p)))`).want(paused, fmt.Sprint(code)).live("a", "b")
			if run.GetRun().GetFailureCount() != 0 {
				t.Errorf("failures = %v", run.GetRun().GetFailures())
			}
			run.resume().want(completed, `["a","b","c"]`).live("b", "c")
		})
	}
}

func TestATokenCapIsCheckedBeforeEveryRequestAndKeptAcrossResumes(t *testing.T) {
	b := newBench(t)
	read := scripted.Use("read_file", `{"file_path":"README.md"}`)
	b.model.On("long", read, read, read, scripted.Say("done"))
	run := b.run(`phase('Read'); return agent('long')`, func(r *runnerv1.StartRunRequest) { r.Policy.Caps = &runnerv1.Caps{MaxTotalTokens: 200} }).want(paused, "220 tokens")
	run = run.resume().want(paused, "220 tokens").live().
		resume(func(r *runnerv1.ResumeRunRequest) { r.Policy.Caps = &runnerv1.Caps{MaxTotalTokens: 1000} }).want(completed, `"done"`)
	for what, input := range map[string]int64{
		"agent": run.call("long").GetUsage().GetInputTokens(), "phase": run.GetRun().GetPhases()[0].GetUsage().GetInputTokens(), "run": run.GetRun().GetUsage().GetInputTokens(),
	} {
		if input != 400 {
			t.Errorf("the %s has %d input tokens; want 400", what, input)
		}
	}
}

func TestACostCapNeedsAPrice(t *testing.T) {
	b := newBench(t)
	_, err := b.tryStart(`return 1`, func(r *runnerv1.StartRunRequest) { r.Policy.Caps = &runnerv1.Caps{MaxCost: 1} })
	b.wantError(err, codes.FailedPrecondition, "skein.prices")
}

func TestAModelWithoutAPriceCannotPassUnderACostCap(t *testing.T) {
	b := newBench(t)
	b.settings(`{"skein": {"prices": {"` + b.model.Config().GetDefaultModel() + `": {"input": 1, "output": 1}}}}`)
	run := b.run(`await agent('a'); return agent('b', { model: 'dear' })`, func(r *runnerv1.StartRunRequest) { r.Policy.Caps = &runnerv1.Caps{MaxCost: 1} })
	run = run.want(paused, `"dear"`).live("a").resume(func(r *runnerv1.ResumeRunRequest) { r.Policy.Caps = &runnerv1.Caps{} })
	if !run.want(completed, `"b"`).logged(`cost leaves out the model "dear"`) {
		t.Errorf("logs = %v", run.GetLogs())
	}
}

func TestAGrowingRunIsWarnedOnce(t *testing.T) {
	b := newBench(t, "QWEN_CODE_WORKFLOW_SIZE_WARNING_AGENTS=2", "QWEN_CODE_WORKFLOW_SIZE_WARNING_TOKENS=300")
	run := b.run(`for (const p of 'abcde') await agent(p)`)
	if len(run.GetLogs()) != 2 || !run.logged("2 agents") || !run.logged("300 tokens") {
		t.Errorf("logs = %v", run.GetLogs())
	}
}

func TestTheRunTimeLimit(t *testing.T) {
	b := newBench(t, "QWEN_CODE_MAX_WORKFLOW_SECONDS=0.2")
	b.model.On("stuck", hang)
	b.run(`await agent('stuck')`).want(failed, "time limit")
}

func TestRetryAndRerun(t *testing.T) {
	b := newBench(t)
	b.model.Once("b", scripted.Fail(400))
	id := b.run(`await agent('a'); return (await agent('b')).length`).want(failed, "").id()
	b.model.Forget()
	must(b.RetryRun(b.Context(), &runnerv1.RetryRunRequest{Id: id}))
	b.wait(id).want(completed, "1").live("b")
	_, err := b.RetryRun(b.Context(), &runnerv1.RetryRunRequest{Id: id})
	b.wantError(err, codes.FailedPrecondition, "nothing to retry")

	b.model.Forget()
	again := must(b.RerunRun(b.Context(), &runnerv1.RerunRunRequest{Id: id})).GetRun()
	if b.wait(again.GetId()).want(completed, "1").live("a", "b"); again.GetId() == id || again.GetSourceRunId() != id || again.GetApprovalMode() != "yolo" {
		t.Errorf("the rerun is %v", again)
	}
}

func TestAServerRecoversOnlyItsOwnRunsAsTheyWere(t *testing.T) {
	b := newBench(t)
	server := b.process(true)
	b.model.On("stuck", hang)
	b.save("child", `return agent('stuck child')`)
	served := server.start(`return [await agent('a'), await workflow('child')]`)
	stopped := server.start(`return agent('stuck and stopped')`)
	local := b.start(`return agent('stuck in a terminal')`)
	b.model.Wait("stuck", 3)
	server.interrupt(stopped)
	server.service.Close()
	b.service.Close()

	b.save("child", `return 'edited'`)
	b.model.On("stuck", scripted.Say("free"))
	b.model.Forget()
	server = b.process(true)
	b.check(server.service.Recover(b.Context()))
	server.wait(served).want(completed, `["a","free"]`).live("stuck child")
	server.wait(stopped).want(interrupted, "")
	server.wait(local).want(interrupted, "")
}

func TestAFullDiskStopsTheRunWithItsCause(t *testing.T) {
	b := newBench(t)
	limitPages := func(pages int) {
		b.check(b.store.Tx(b.Context(), func(tx *sql.Tx) error {
			_, err := tx.ExecContext(b.Context(), fmt.Sprint("PRAGMA max_page_count = ", pages))
			return err
		}))
	}
	noise := make([]byte, 1<<20) // which does not compress
	_, _ = rand.Read(noise)
	b.model.On("big", scripted.Say(hex.EncodeToString(noise)))
	limitPages(100)
	run := b.run(`await agent('small'); await agent('big'); return agent('after')`).want(failed, "disk is full").live("small", "big")
	if tokens := run.GetRun().GetUsage().GetOutputTokens(); tokens != 20 {
		t.Errorf("the failed run shows %d output tokens; want the 20 that it spent", tokens)
	}
	limitPages(1 << 20)
	run.resume().want(completed, `"after"`).live("big", "after")
}

func TestAWatcherGoesOnFromItsCursorInAnyProcess(t *testing.T) {
	b := newBench(t)
	proceed := make(chan struct{})
	b.model.On("gate", scripted.Reply{Text: "open", Hold: proceed})
	id := b.start(`for (let i = 0; i < 6000; i++) { log(String(i).padEnd(100)); if (i === 3000) await agent('gate') }`)
	other := b.process(false)
	events := must(other.watch(b.Context(), id, 0, func(e *runnerv1.RunEvent) bool { return strings.HasPrefix(e.GetLog().GetText(), "1234 ") }))
	close(proceed)
	events = append(events, must(other.watch(b.Context(), id, events[len(events)-1].GetCursor(), nil))...)

	lines := 0
	for _, event := range events {
		if line := event.GetLog(); line != nil {
			if strings.TrimSpace(line.GetText()) != fmt.Sprint(lines) {
				t.Fatalf("line %d is %q", lines, line.GetText())
			}
			lines++
		}
	}
	if lines != 6000 || events[0].GetRun() == nil || events[len(events)-1].GetRun().GetStatus() != completed {
		t.Errorf("%d lines, from %v to %v", lines, events[0], events[len(events)-1])
	}
}

func TestWatchRunsHearsOfOtherProcesses(t *testing.T) {
	b := newBench(t)
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	stream := must(b.WatchRuns(ctx, &runnerv1.WatchRunsRequest{Workspace: b.project}))
	if first := must(stream.Recv()); len(first.GetRuns()) > 0 {
		t.Fatalf("first = %v", first)
	}
	id := b.process(false).run(`return 1`).id()
	for !slices.ContainsFunc(must(stream.Recv()).GetRuns(), func(r *runnerv1.Run) bool { return r.GetId() == id && r.GetStatus() == completed }) {
	}
	must(b.DeleteRun(ctx, &runnerv1.DeleteRunRequest{Id: id}))
	if got := must(stream.Recv()).GetDeletedIds(); !slices.Equal(got, []string{id}) {
		t.Errorf("deleted = %v", got)
	}
	_, err := b.GetRun(ctx, &runnerv1.GetRunRequest{Id: id})
	b.wantError(err, codes.NotFound, id)
}

func TestGetCallGivesTheWholePromptResultAndTranscript(t *testing.T) {
	b := newBench(t)
	long := strings.Repeat("é", 1000)
	b.model.On("", scripted.Use("read_file", `{"file_path":"README.md"}`), scripted.Say(long))
	run := b.run(`await agent('other'); await agent('` + long + `')`).resume()
	got := must(b.GetCall(b.Context(), &runnerv1.GetCallRequest{Id: run.id(), Call: run.GetCalls()[1].GetId(), SkipMessages: 1}))
	messages := got.GetMessages()
	if got.GetPrompt() != long || got.GetResultJson() != `"`+long+`"` || len(got.GetCall().GetResult()) > 400 ||
		messages[0].GetToolCalls()[0].GetName() != "read_file" || messages[len(messages)-1].GetText() != long {
		t.Errorf("call = %v", got)
	}
}

func TestArgsPastTheLimitsAreRefused(t *testing.T) {
	b := newBench(t)
	for args, want := range map[string]string{
		strings.Repeat("[", 65) + strings.Repeat("]", 65): "64 deep", `"` + strings.Repeat("x", 16<<20) + `"`: "16 MiB", `{"a":}`: "not valid JSON",
	} {
		_, err := b.tryStart(`return 1`, func(r *runnerv1.StartRunRequest) { r.ArgsJson = args })
		b.wantError(err, codes.InvalidArgument, want)
	}
	if runs := must(b.ListRuns(b.Context(), &runnerv1.ListRunsRequest{})).GetRuns(); len(runs) > 0 {
		t.Errorf("runs = %v", runs)
	}
}
