package runner_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/internal/scripted/scriptedtest"
	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/config"
	runner "github.com/skein/skein/services/workflow-runner"
)

const (
	completed   = runnerv1.RunStatus_RUN_STATUS_COMPLETED
	failed      = runnerv1.RunStatus_RUN_STATUS_FAILED
	paused      = runnerv1.RunStatus_RUN_STATUS_PAUSED
	cancelled   = runnerv1.RunStatus_RUN_STATUS_CANCELLED
	interrupted = runnerv1.RunStatus_RUN_STATUS_INTERRUPTED
)

// bench is a runner with a real config service, store and project, on a scripted model.
type bench struct {
	*testing.T
	runnerv1.RunnerServiceClient
	root, project string
	environ       []string
	model         *scriptedtest.Model
	service       *runner.Service
	store         *db.DB
}

func newBench(t *testing.T, environ ...string) *bench {
	t.Helper()
	t.Parallel()
	root := must(filepath.EvalSymlinks(t.TempDir()))
	b := &bench{T: t, root: root, project: filepath.Join(root, "project"), model: scriptedtest.New(t)}
	b.environ = slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(root, "home"),
		"QWEN_CODE_SYSTEM_SETTINGS_PATH=" + filepath.Join(root, "system.json"),
	}, b.model.Env(), environ)
	b.write("README.md", "a project\n")
	return b.process(false)
}

// process starts another runner on the same store, as another process would.
func (b *bench) process(server bool) *bench {
	other := *b
	log := zaptest.NewLogger(b, zaptest.Level(zap.WarnLevel))
	listener, conn, err := rpc.Pipe()
	b.check(err)
	home := filepath.Join(b.root, "state")
	other.store = must(db.Open(b.Context(), home, ""))
	other.service = must(runner.New(b.Context(), runner.Options{Home: home, DB: other.store, Config: configv1.NewConfigServiceClient(conn), Log: log, Server: server}))
	grpcServer := rpc.NewServer(log)
	config.New(config.Options{Home: home, Environ: b.environ, Log: log}).Register(grpcServer)
	other.service.Register(grpcServer)
	go func() { _ = grpcServer.Serve(listener) }()
	b.Cleanup(func() {
		other.service.Close()
		_ = conn.Close()
		grpcServer.Stop()
		_ = other.store.Close()
	})
	other.RunnerServiceClient = runnerv1.NewRunnerServiceClient(conn)
	return &other
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) wantError(err error, code codes.Code, part string) {
	b.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), part) {
		b.Fatalf("error = %v; want %v with %q", err, code, part)
	}
}

func (b *bench) write(name, text string) string {
	path := filepath.Join(b.project, name)
	b.check(os.MkdirAll(filepath.Dir(path), 0o755))
	b.check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

// read gives "" for a file that is not there.
func (b *bench) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(b.project, name))
	return string(text)
}

func (b *bench) save(name, script string) string {
	return b.write(".qwen/workflows/"+name+".js", script)
}

func (b *bench) settings(json string) { b.write("../home/.qwen/settings.json", json) }

func (b *bench) git(args ...string) string {
	b.Helper()
	command := exec.CommandContext(b.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	command.Dir, command.Env = b.project, b.environ
	output, err := command.CombinedOutput()
	if err != nil {
		b.Fatalf("git %v: %v: %s", args, err, output)
	}
	return string(output)
}

func (b *bench) commit() {
	b.git("init", "-q")
	b.git("add", "-A")
	b.git("commit", "-qm", "all")
}

func shell(command string) scripted.Reply {
	return scripted.Use("run_shell_command", map[string]string{"command": command})
}

// writer scripts an agent that appends its prompt to log.txt, then answers with it.
func (b *bench) writer(prompt string) {
	b.model.On(prompt, shell("echo "+prompt+" >> log.txt"), scripted.Say(prompt))
}

type startOption = func(*runnerv1.StartRunRequest)

func mode(name string) startOption {
	return func(r *runnerv1.StartRunRequest) { r.Policy.ApprovalMode = name }
}

func attended(r *runnerv1.StartRunRequest) { r.Policy.Attended = true }

// start saves a script as "main" and starts it in yolo mode.
func (b *bench) start(script string, options ...startOption) string {
	b.Helper()
	started, err := b.tryStart(script, options...)
	b.check(err)
	go func() { _, _ = b.watch(b.Context(), started.GetId(), 0, func(*runnerv1.RunEvent) bool { return true }) }() // lets its agents start
	return started.GetId()
}

func (b *bench) tryStart(script string, options ...startOption) (*runnerv1.Run, error) {
	b.save("main", script)
	request := &runnerv1.StartRunRequest{Workspace: b.project, Script: &runnerv1.Script{Name: "main"}, Policy: &runnerv1.Policy{ApprovalMode: "yolo"}}
	for _, option := range options {
		option(request)
	}
	started, err := b.StartRun(b.Context(), request)
	return started.GetRun(), err
}

// watch returns the events up to the one that until accepts, or all.
func (b *bench) watch(ctx context.Context, id string, after int64, until func(*runnerv1.RunEvent) bool) (events []*runnerv1.RunEvent, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := b.WatchRun(ctx, &runnerv1.WatchRunRequest{Id: id, After: after})
	for err == nil {
		var batch *runnerv1.WatchRunResponse
		batch, err = stream.Recv()
		for _, event := range batch.GetEvents() {
			if events = append(events, event); until != nil && until(event) {
				return events, nil
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return events, err
}

// await returns the first event that matches.
func (b *bench) await(id string, matches func(*runnerv1.RunEvent) bool) *runnerv1.RunEvent {
	b.Helper()
	events, err := b.watch(b.Context(), id, 0, matches)
	b.check(err)
	last := events[len(events)-1]
	if !matches(last) {
		b.Fatalf("the run ended first: %v", last)
	}
	return last
}

// requests waits until n requests are open at once.
func (b *bench) requests(id string, n int) []*runnerv1.Request {
	b.Helper()
	return b.await(id, func(e *runnerv1.RunEvent) bool { return len(e.GetRun().GetRequests()) == n }).GetRun().GetRequests()
}

// outcome is a run at rest.
type outcome struct {
	b *bench
	*runnerv1.GetRunViewResponse
	result string
}

func (b *bench) wait(id string) outcome {
	b.Helper()
	_, err := b.watch(b.Context(), id, 0, nil)
	b.check(err)
	view := must(b.GetRunView(b.Context(), &runnerv1.GetRunViewRequest{Id: id}))
	return outcome{b, view, must(b.GetRun(b.Context(), &runnerv1.GetRunRequest{Id: id})).GetResultJson()}
}

func (b *bench) run(script string, options ...startOption) outcome {
	b.Helper()
	return b.wait(b.start(script, options...))
}

func (o outcome) id() string { return o.GetRun().GetId() }

// resume forgets the model's requests first, so that live tells what the new attempt asked.
func (o outcome) resume(change ...func(*runnerv1.ResumeRunRequest)) outcome {
	o.b.Helper()
	o.b.check(o.tryResume(change...))
	return o.b.wait(o.id())
}

func (o outcome) tryResume(changes ...func(*runnerv1.ResumeRunRequest)) error {
	o.b.model.Forget()
	request := &runnerv1.ResumeRunRequest{Id: o.id(), Policy: &runnerv1.Policy{}}
	for _, change := range changes {
		change(request)
	}
	_, err := o.b.ResumeRun(o.b.Context(), request)
	return err
}

// want checks the status, and the result of a completed run or a part of another's error.
func (o outcome) want(status runnerv1.RunStatus, text string) outcome {
	o.b.Helper()
	run := o.GetRun()
	if run.GetStatus() != status || status == completed && text != o.result || status != completed && !strings.Contains(run.GetError(), text) {
		o.b.Fatalf("run is %v with result %s, error %q, failures %v; want %v with %s", run.GetStatus(), o.result, run.GetError(), run.GetFailures(), status, text)
	}
	return o
}

// live checks which prompts reached the model.
func (o outcome) live(prompts ...string) outcome {
	o.b.Helper()
	if got := o.b.model.Prompts(); !slices.Equal(got, slices.Sorted(slices.Values(prompts))) {
		o.b.Fatalf("live agents = %q; want %q", got, prompts)
	}
	return o
}

func (o outcome) call(prompt string) *runnerv1.Call {
	o.b.Helper()
	i := slices.IndexFunc(o.GetCalls(), func(c *runnerv1.Call) bool { return c.GetPrompt() == prompt })
	if i < 0 {
		o.b.Fatalf("no call %q in %v", prompt, o.GetCalls())
	}
	return o.GetCalls()[i]
}

func (o outcome) because(prompt string, reason runnerv1.LiveReason, detail string) outcome {
	o.b.Helper()
	if call := o.call(prompt); call.GetLiveReason() != reason || !strings.Contains(call.GetLiveDetail(), detail) {
		o.b.Fatalf("%s ran because %v, %q; want %v, %q", prompt, call.GetLiveReason(), call.GetLiveDetail(), reason, detail)
	}
	return o
}

func (o outcome) logged(part string) bool {
	return slices.ContainsFunc(o.GetLogs(), func(line *runnerv1.LogLine) bool { return strings.Contains(line.GetText(), part) })
}
