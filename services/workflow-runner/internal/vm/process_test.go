package vm

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

func TestRunawayScriptsFailWithTheCause(t *testing.T) {
	const brief = 300 * time.Millisecond
	for name, c := range map[string]struct {
		script, want string
		cpu          time.Duration
		placed       bool
	}{
		"a loop":               {`try { for (;;); } finally { for (;;); }`, "CPU time", brief, true},
		"a loop in a lane":     {`await parallel([() => { for (;;); }])`, "CPU time", brief, true},
		"a loop in a child":    {`await workflow('spin')`, "CPU time", brief, true},
		"a microtask loop":     {`for (;;) await null`, "CPU time", brief, false},
		"a regular expression": {`/^(a+)+\1$/.test('a'.repeat(80) + 'b')`, "regular expression", brief, false},
		"recursion":            {`const f = () => { try { f() } catch {} }; f()`, "stack", 0, true},
		"async recursion":      {`const f = async () => { await f() }; await f()`, "stack", 0, true},
		"recursion by lanes":   {`const f = () => parallel([f]); await f()`, "stack", time.Minute, true},
		"recursion by natives": {`const f = () => [1].map(f); f()`, "stack", time.Minute, true},
		"the engine's stack":   {`JSON.parse('['.repeat(2e7))`, "stack", time.Minute, false},
		"growing memory":       {`const kept = []; for (;;) kept.push(new ArrayBuffer(1 << 20))`, "memory", time.Minute, false},
		"one vast allocation":  {`const all = new Uint8Array(2 ** 31 - 1); for (;;);`, "memory", time.Minute, false},
		"a flood of prompts":   {`const long = 'x'.repeat(15 << 20); for (;;) exec(long)`, "memory", time.Minute, true},
		"a flood of calls":     {`for (;;) setTimeout(log)`, "calls under way", time.Minute, true},
		"a dead promise":       {`await new Promise(() => {})`, "never settle", 0, false},
		"a cleared timer":      {`await new Promise((done) => clearTimeout(setTimeout(done)))`, "never settle", 0, false},
		"a crash of goja":      {`return eval('const no = null; [1, no?.f(...[2])].length')`, "crashed", 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := &host{cpu: c.cpu, saved: map[string]string{"spin": "for (let i = 0; ; i++);"}}
			problem := h.run(t, "await agent('a'); log('last words'); "+c.script).wantProblem(t, c.want)
			if c.placed && problem.GetLine() != 1 {
				t.Errorf("the problem has no line: %v", problem)
			}
			if !slices.Contains(h.logs, "last words") {
				t.Errorf("logs = %q; want the line from before the fault", h.logs)
			}
		})
	}
}

func TestOnlyCPUTimeBetweenResultsCounts(t *testing.T) {
	t.Parallel()
	const limit = 250 * time.Millisecond
	p := launch(t, limit, `for (let turn = 0; turn < 200; turn++) { for (let i = 0; i < 3e4; i++); await agent('a') }
		for (let i = 0; i < 200; i++) log('x'.repeat(4000)); return 1`)
	send(t, p, &scriptv1.ToScript{Start: &scriptv1.Start{}})
	recv(t, p)
	for call := range uint32(200) {
		recv(t, p)
		send(t, p, &scriptv1.ToScript{Settlements: []*scriptv1.Settlement{{Call: call + 1}}})
	}
	// The script now waits on a full pipe, in mid-turn, for longer than its limit.
	time.Sleep(2 * limit)
	for {
		if outcome := recv(t, p).GetOutcome(); outcome != nil {
			(&host{outcome: outcome}).wantResult(t, "1")
			return
		}
	}
}

func TestAFloodOfLogsIsCutShort(t *testing.T) {
	t.Parallel()
	h := run(t, `const line = 'x'.repeat(20000); for (let i = 0; i < 3000; i++) log(line); await parallel([() => { throw 1 }])`)
	if last := h.logs[len(h.logs)-1]; len(h.logs) > 2100 || !strings.Contains(last, "dropped") || len(h.failures) != 1 {
		t.Errorf("%d logs, ending with %q, and %d failures", len(h.logs), clip(last, 80), len(h.failures))
	}
}

func TestSendDoesNotWaitForTheScript(t *testing.T) {
	t.Parallel()
	p := launch(t, 0, `const all = Promise.all([agent('a'), agent('b'), agent('c')]); for (let i = 0; i < 100; i++) log('x'.repeat(9999))
		return (await all).map((text) => text[0] + text.length)`)
	send(t, p, &scriptv1.ToScript{Start: &scriptv1.Start{}})
	for i, letter := range []string{"a", "b", "c"} {
		send(t, p, &scriptv1.ToScript{Settlements: []*scriptv1.Settlement{{Call: uint32(i + 1), ValueJson: `"` + strings.Repeat(letter,
			1e6) + `"`}}})
	}
	h := &host{}
	for h.outcome == nil {
		h.outcome = recv(t, p).GetOutcome()
	}
	h.wantResult(t, `["a1000000","b1000000","c1000000"]`)
	if _, err := p.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("Recv after the outcome: %v; want EOF", err)
	}
}

func TestCloseUnblocksRecvAndReaps(t *testing.T) {
	p := launch(t, 0, `return 1`)
	recv(t, p)
	if group, _ := syscall.Getpgid(p.child.Pid()); group == syscall.Getpgrp() {
		t.Error("the child shares our process group, so Ctrl-C would reach it")
	}
	failed := make(chan error)
	go func() {
		_, err := p.Recv()
		failed <- err
	}()
	p.Close()
	if err := <-failed; !errors.Is(err, ErrClosed) {
		t.Errorf("Recv = %v; want ErrClosed", err)
	}
	if err := syscall.Kill(p.child.Pid(), 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the child is still there: %v", err)
	}
}

func TestAKilledChildIsAFailedOutcome(t *testing.T) {
	p := launch(t, 0, `return 1`)
	recv(t, p)
	if err := syscall.Kill(p.child.Pid(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	(&host{outcome: recv(t, p).GetOutcome()}).wantProblem(t, "killed")
}

// The test binary plays a runner, whose child inherits the write end of a pipe. The pipe ends when both are dead.
func TestASpinningChildDiesWithItsParent(t *testing.T) {
	if os.Getenv("PLAY_RUNNER") != "" {
		p := launch(t, time.Minute, `log('spinning'); /^(a+)+\1$/.test('a'.repeat(80) + 'b')`)
		send(t, p, &scriptv1.ToScript{Start: &scriptv1.Start{}})
		recv(t, p)
		recv(t, p)
		fmt.Println("spinning")
		recv(t, p)
		return
	}
	t.Parallel()
	alive, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer alive.Close()
	runner := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	runner.Env, runner.ExtraFiles = append(os.Environ(), "PLAY_RUNNER=1"), []*os.File{held}
	output, _ := runner.StdoutPipe()
	if err := errors.Join(runner.Start(), held.Close()); err != nil {
		t.Fatal(err)
	}
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "spinning\n" {
		t.Fatalf("the runner said %q", line)
	}
	_ = runner.Process.Kill()
	_ = runner.Wait()
	_ = alive.SetReadDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.ReadAll(alive); err != nil {
		t.Errorf("the child outlived its parent: %v", err)
	}
}

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		run(b, `return 1`)
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	b.ReportAllocs()
	run(b, fmt.Sprintf(`for (let i = 0; i < %d; i++) await agent('step ' + i, { label: 'step' })`, b.N)).wantResult(b, "")
}

func BenchmarkFanOut(b *testing.B) {
	for _, lanes := range []int{1, 1000, 10_000} {
		b.Run(fmt.Sprint(lanes), func(b *testing.B) {
			for b.Loop() {
				run(b, fmt.Sprintf(`await parallel(Array.from({ length: %d }, (_, i) => () => agent('item ' + i)))`, lanes)).wantResult(b,
					"")
			}
		})
	}
}
