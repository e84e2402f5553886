// Package session_test drives the session service over gRPC, on real config and runner services and a scripted model.
package session_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/rpc"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/config"
	"github.com/skein/skein/services/session"
	runner "github.com/skein/skein/services/workflow-runner"
	"github.com/skein/skein/test/internal/site"
)

// patience only ends a test that has already failed. It includes the first build of the binary.
const patience = 5 * time.Minute

const (
	unlocked = `{"tools": {"workflowsEnabled": true}}`
	locked   = `{"tools": {"workflowsEnabled": true, "workflowNameOnly": true}}`
	tracked  = `{"experimental": {"sessionWorkflow": true}}`
)

type object = map[string]any

// rig is one process's services on a site.
type rig struct {
	*site.Site
	t        testing.TB
	ctx      context.Context
	linger   time.Duration
	store    *db.DB
	sessions sessionv1.SessionServiceClient
	runs     runnerv1.RunnerServiceClient
	config   configv1.ConfigServiceClient
	stop     func()
	prompts  *int
}

func newRig(t testing.TB, settings string, prepare ...func(*rig)) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{Site: site.New(t), t: t, ctx: ctx, prompts: new(int)}
	// Names a PostgreSQL database to use instead of SQLite.
	r.Setenv("SKEIN_DATABASE_URL", os.Getenv("SKEIN_TEST_DATABASE_URL"))
	r.Settings(settings)
	for _, step := range prepare {
		step(r)
	}
	r.start()
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) start() {
	log := zaptest.NewLogger(r.t, zaptest.Level(zap.WarnLevel))
	listener, conn, err := rpc.Pipe()
	if err != nil {
		r.t.Fatal(err)
	}
	r.sessions, r.runs, r.config = sessionv1.NewSessionServiceClient(conn), runnerv1.NewRunnerServiceClient(conn), configv1.NewConfigServiceClient(conn)
	store := must(db.Open(r.ctx, r.State, os.Getenv("SKEIN_TEST_DATABASE_URL")))
	runs := must(runner.New(r.ctx, runner.Options{Home: r.State, DB: store, Config: r.config, Log: log, Server: true, Workspaces: []string{r.Project}}))
	sessions := must(session.New(r.ctx, session.Options{Home: r.State, DB: store, Config: r.config, Runner: r.runs, Log: log, Linger: r.linger}))
	server := rpc.NewServer(log)
	config.New(config.Options{Home: r.State, Environ: r.Env}).Register(server)
	runs.Register(server)
	sessions.Register(server)
	go func() { _ = server.Serve(listener) }()
	r.store, r.stop = store, sync.OnceFunc(func() {
		sessions.Close()
		runs.Close()
		_ = conn.Close()
		server.Stop()
		_ = store.Close()
	})
	r.t.Cleanup(r.stop)
	if err := runs.Recover(r.ctx); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

// neighbour is a second process on the same store.
func (r *rig) neighbour() *rig {
	other := *r
	other.start()
	return &other
}

// extension installs the extension "depot" with the given files.
func (r *rig) extension(files map[string]string) {
	dir := r.Home + "/.qwen/extensions/depot/"
	r.Write(dir+"qwen-extension.json", `{"name": "depot", "version": "1.0.0"}`)
	for name, text := range files {
		r.Write(dir+name, text)
	}
}

func (r *rig) run(id string) *runnerv1.Run {
	return must(r.runs.GetRun(r.ctx, &runnerv1.GetRunRequest{Id: id})).Run
}

func (r *rig) runCount() int {
	return len(must(r.runs.ListRuns(r.ctx, &runnerv1.ListRunsRequest{Workspace: r.Project})).Runs)
}

// want checks text against regular expressions. One that starts with ! must not match.
func (r *rig) want(text string, patterns ...string) {
	r.t.Helper()
	for _, pattern := range patterns {
		expression, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile(expression).MatchString(text) == absent {
			r.t.Errorf("want %s in:\n%s", pattern, text)
		}
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform(), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func (r *rig) wantError(err error, code codes.Code, reason string) {
	r.t.Helper()
	st, got := status.Convert(err), ""
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			got = info.Reason
		}
	}
	if st.Code() != code || got != reason {
		r.t.Errorf("got %v (%q), want %v (%q)", err, got, code, reason)
	}
}

// chat is a client that reads a session's events in order.
type chat struct {
	*rig
	id     string
	cursor uint32
}

func (r *rig) open(mode, approvalMode string, allow ...string) *chat {
	created := must(r.sessions.CreateSession(r.ctx, &sessionv1.CreateSessionRequest{
		Cwd: r.Project, SessionScope: "thread", Mode: mode, ApprovalMode: approvalMode, Allow: allow,
	}))
	return &chat{rig: r, id: created.SessionId}
}

type events []*sessionv1.Event

func kindOf(e *sessionv1.Event) string {
	if update := e.Data.Update; update != nil {
		return update.SessionUpdate
	}
	return e.Type
}

// until reads on, through the first event of one of these types or kinds of update.
func (c *chat) until(kinds ...string) events {
	c.t.Helper()
	return c.watch(&sessionv1.WatchEventsRequest{}, func(e *sessionv1.Event) bool { return len(events{e}.of(kinds...)) > 0 })
}

func (c *chat) watch(request *sessionv1.WatchEventsRequest, done func(*sessionv1.Event) bool) (seen events) {
	c.t.Helper()
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	request.SessionId, request.After = c.id, c.cursor
	stream := must(c.sessions.WatchEvents(ctx, request))
	for {
		batch, err := stream.Recv()
		if err != nil {
			c.t.Fatalf("the events ended with %v after: %s", err, seen.kinds())
		}
		for _, e := range batch.Events {
			seen, c.cursor = append(seen, e), max(c.cursor, e.Id)
			if done(e) {
				return seen
			}
		}
	}
}

func (e events) of(kinds ...string) (found events) {
	for _, event := range e {
		for _, kind := range kinds {
			if kindOf(event) == kind {
				found = append(found, event)
			}
		}
	}
	return found
}

func (e events) last() *sessionv1.EventData { return e[len(e)-1].Data }

func (e events) kinds() string {
	var kinds []string
	for _, event := range e {
		if event.Id > 0 {
			kinds = append(kinds, kindOf(event))
		}
	}
	return strings.Join(kinds, " ")
}

func (e events) said() (text string) {
	for _, event := range e.of("agent_message_chunk") {
		text += event.Data.Update.Content.Text
	}
	return text
}

// result is the text of the last call to end.
func (e events) result() (text string) {
	for _, event := range e.of("tool_call_update") {
		if content := event.Data.Update.ToolContent; len(content) > 0 {
			text = content[0].Content.Text
		}
	}
	return text
}

func (c *chat) prompt(text string) (*sessionv1.PromptResponse, error) {
	return c.sessions.Prompt(c.ctx, &sessionv1.PromptRequest{SessionId: c.id, Prompt: []*sessionv1.ContentBlock{{Type: "text", Text: text}}})
}

// send skips the events so far.
func (c *chat) send(text string) { c.cursor = must(c.prompt(text)).LastEventId }

func (c *chat) turn() events {
	c.t.Helper()
	return c.until("turn_complete", "turn_error")
}

func (c *chat) say(text string) events {
	c.t.Helper()
	c.send(text)
	return c.turn()
}

// script sends a new prompt, which the model answers with these replies and then "done".
func (c *chat) script(replies ...scripted.Reply) (prompt string) {
	*c.prompts++
	prompt = fmt.Sprintf("[prompt %d]", *c.prompts)
	c.Model.On(prompt, append(replies, scripted.Say("done"))...)
	c.send(prompt)
	return prompt
}

// call has the model use a tool, and gives what the model is told.
func (c *chat) call(tool string, arguments any) string {
	c.t.Helper()
	prompt := c.script(scripted.Use(tool, arguments))
	if ended := c.turn().last(); ended.StopReason != "end_turn" {
		c.t.Fatalf("the turn ended with %v", ended)
	}
	return c.Model.Wait(prompt, 2).LastTool
}

// request gives the model's next request, for a look at its tools.
func (c *chat) request() *scripted.Request {
	c.t.Helper()
	prompt := c.script()
	c.turn()
	return c.Model.Wait(prompt, 1)
}

func toolOf(request *scripted.Request, name string) scripted.Tool {
	for _, tool := range request.Tools {
		if tool.Name == name {
			return tool
		}
	}
	return scripted.Tool{}
}

func (c *chat) asked() *sessionv1.EventData {
	c.t.Helper()
	return c.until("permission_request").last()
}

func (c *chat) reply(request *sessionv1.EventData, option, text, expectedMode string) error {
	_, err := c.sessions.AnswerPermission(c.ctx, &sessionv1.AnswerPermissionRequest{
		SessionId: c.id, RequestId: request.RequestId, ExpectedPlanExecutionMode: expectedMode,
		Outcome: &sessionv1.Outcome{Outcome: "selected", OptionId: option, Text: text},
	})
	return err
}

func (c *chat) answer(request *sessionv1.EventData, option string) {
	c.t.Helper()
	if err := c.reply(request, option, "", ""); err != nil {
		c.t.Fatal(err)
	}
}

func optionsOf(request *sessionv1.EventData) (ids []string) {
	for _, option := range request.Options {
		ids = append(ids, option.OptionId)
	}
	return ids
}

func cardOf(request *sessionv1.EventData) string { return request.ToolCall.Content[0].Content.Text }

func (c *chat) status() *sessionv1.GetStatusResponse {
	return must(c.sessions.GetStatus(c.ctx, &sessionv1.GetStatusRequest{SessionId: c.id}))
}

func (c *chat) load() *sessionv1.LoadSessionResponse {
	return must(c.sessions.LoadSession(c.ctx, &sessionv1.LoadSessionRequest{SessionId: c.id}))
}

func (c *chat) cancel() {
	must(c.sessions.CancelTurn(c.ctx, &sessionv1.CancelTurnRequest{SessionId: c.id}))
}

func (c *chat) setMode(mode string, planFirst bool) {
	must(c.sessions.SetApprovalMode(c.ctx, &sessionv1.SetApprovalModeRequest{SessionId: c.id, Mode: mode, PlanMode: planFirst}))
}

func (c *chat) commands() *sessionv1.GetSupportedCommandsResponse {
	return must(c.sessions.GetSupportedCommands(c.ctx, &sessionv1.GetSupportedCommandsRequest{SessionId: c.id}))
}

func (c *chat) tasks(withRuns bool) []*sessionv1.Task {
	return must(c.sessions.ListTasks(c.ctx, &sessionv1.ListTasksRequest{SessionId: c.id, IncludeWorkflows: withRuns})).Tasks
}

func (c *chat) agents() []*sessionv1.Task {
	return must(c.sessions.ListAgents(c.ctx, &sessionv1.ListAgentsRequest{SessionId: c.id})).Tasks
}

func (c *chat) act(request *sessionv1.RunWorkflowActionRequest) (*sessionv1.RunWorkflowActionResponse, error) {
	request.SessionId = c.id
	return c.sessions.RunWorkflowAction(c.ctx, request)
}

// host takes an action that starts an attempt, and waits until the session is idle again.
func (c *chat) host(request *sessionv1.RunWorkflowActionRequest) (runID string) {
	c.t.Helper()
	c.cursor = c.status().LastEventId
	acted := must(c.act(request))
	if !acted.Changed {
		c.t.Fatalf("%s changed nothing: %s", request.Action, acted.GetReason())
	}
	c.until("session_idle")
	return acted.GetTaskId()
}

// notification is the latest one that the model got.
func (c *chat) notification() string {
	c.t.Helper()
	requests := c.Model.Requests("<task-notification>")
	if len(requests) == 0 {
		c.t.Fatal("the model got no task notification")
	}
	return requests[len(requests)-1].Prompt
}

func runIDIn(text string) string { return regexp.MustCompile(`wf_[0-9a-f]+`).FindString(text) }
