package session_test

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/skein/skein/internal/scripted"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func touch(name string) scripted.Reply {
	return scripted.Use("run_shell_command", object{"command": "touch " + name})
}

func TestAConversationGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("interactive", "")
	c.Write("AGENTS.md", "Always rhyme.")
	seen := c.say("first  words")
	same(t, seen.kinds(), "turn_started user_message_chunk agent_message_chunk turn_complete")
	same(t, []any{seen.last().StopReason, seen.last().Usage.InputTokens}, []any{"end_turn", int64(100)})

	c.restart()
	same(t, events(c.load().CompactedReplay).kinds(), seen.kinds()+" session_idle")
	request := c.request()
	same(t, []any{len(request.Messages), request.Messages[1].Role, request.Messages[1].Text}, []any{3, "assistant", "first  words"})
	c.want(request.System, "Always rhyme", c.Project)
	same(t, c.status().DisplayName, "first words")
}

func TestStreamedTextIsSeenAtOnceStoredOnceAndResumesAnywhere(t *testing.T) {
	t.Parallel()
	words := make(chan string)
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for word := range words {
			fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", word)
			w.(http.Flusher).Flush()
		}
		fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(model.Close)
	c := newRig(t, `{}`, func(r *rig) { r.Setenv("OPENAI_BASE_URL", model.URL) }).open("interactive", "")
	stored := func() (chunks events) {
		page := must(c.sessions.GetTranscript(c.ctx, &sessionv1.GetTranscriptRequest{SessionId: c.id, Backward: true}))
		return events(page.Events).of("agent_message_chunk")
	}

	c.send("speak")
	var cursors []uint32
	for _, word := range []string{"één ", "two ", "three"} {
		words <- word
		same(t, c.until("agent_message_chunk").said(), word)
		cursors = append(cursors, c.cursor)
	}
	same(t, len(stored()), 0)
	same(t, events(must(c.sessions.GetTranscript(c.ctx, &sessionv1.GetTranscriptRequest{SessionId: c.id})).Events).said(), "één two three")
	close(words)
	same(t, c.turn().said(), "")
	same(t, len(stored()), 1)

	c.restart()
	for i, rest := range []string{"two three", "three", ""} {
		c.cursor = cursors[i]
		same(t, c.turn().said(), rest)
	}
}

func TestARetryDiscardsWhatWasStreamed(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("interactive", "")
	c.Model.Once("again", scripted.Reply{Raw: "data: {\"choices\":[{\"delta\":{\"content\":\"half\"}}]}\n\n"})
	seen := c.say("again").of("agent_message_chunk", "message_discarded")
	same(t, seen.kinds(), "agent_message_chunk message_discarded agent_message_chunk")
	id := func(i int) string { return seen[i].Data.Update.MessageId }
	same(t, id(0) == id(1) && id(1) != id(2), true)
}

func TestPagesCoverTheTranscriptInBothDirections(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("interactive", "")
	for i := range 4 {
		c.say(fmt.Sprint("prompt ", i))
	}
	c.until("session_idle")
	whole := events(c.load().CompactedReplay)
	for _, backward := range []bool{false, true} {
		var paged events
		for request, more := (&sessionv1.GetTranscriptRequest{SessionId: c.id, Limit: 3, Backward: backward}), true; more; {
			page := must(c.sessions.GetTranscript(c.ctx, request))
			if request.Cursor, more = page.NextCursor, page.HasMore; backward {
				paged = append(page.Events, paged...)
			} else {
				paged = append(paged, page.Events...)
			}
		}
		same(t, paged, whole)
	}
	_, err := must(c.sessions.WatchEvents(c.ctx, &sessionv1.WatchEventsRequest{SessionId: c.id, After: 1 << 30})).Recv()
	c.wantError(err, codes.InvalidArgument, "")
}

func TestPromptsQueueAndCancelEndsThemAll(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("interactive", "default")
	c.script(touch("never"))
	asked := c.asked()
	queued := must(c.prompt("queued")).PromptId
	same(t, []bool{c.status().HasActivePrompt, c.status().IsWaitingForPermission}, []bool{true, true})
	c.cancel()
	seen := c.until("session_idle")
	ended := seen.of("turn_complete")
	same(t, []any{len(ended), ended[0].PromptId, ended.last().StopReason, seen.of("permission_resolved").last().Outcome.Outcome}, []any{2, queued, "cancelled", "cancelled"})
	c.want(seen.result(), "did not finish")
	c.wantError(c.reply(asked, "proceed_once", "", ""), codes.NotFound, "request_not_found")
	c.want(c.request().LastTool, "did not run")
	same(t, c.Exists("never"), false)

	c.script(touch("once"))
	asked = c.asked()
	must(c.prompt("behind"))
	c.answer(asked, "proceed_once")
	same(t, c.turn().said()+" "+c.turn().said(), "done behind")
}

func TestAnswersToAToolsRequest(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("interactive", "default")
	c.script(touch("a"))
	asked := c.asked()
	same(t, []any{asked.Kind, asked.ToolCall.Kind, asked.ToolCall.Title}, []any{"tool", "execute", "touch a"})
	c.wantError(c.reply(asked, "restore_previous", "", ""), codes.InvalidArgument, "invalid_option_id")
	same(t, c.reply(asked, "cancel", "use b", ""), nil)
	c.want(c.turn().result(), `declined it, and said "use b"`)

	c.script(touch("b"))
	c.answer(c.asked(), "proceed_session")
	c.turn()
	c.restart()
	c.call("run_shell_command", object{"command": "touch b"})
	same(t, []any{c.Exists("a"), c.Exists("b"), c.Read(c.Home + "/.qwen/settings.json")}, []any{false, true, "{}"})

	// A rule in the settings holds for as long as it is there.
	other := c.open("interactive", "default")
	other.script(touch("b"))
	other.answer(other.asked(), "proceed_always")
	other.turn()
	other.call("run_shell_command", object{"command": "touch b"})
	c.Settings(`{}`)
	other.script(touch("b"))
	other.asked()
}

func TestFailuresEndTheTurnAndLeaveTheSessionUsable(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("interactive", "")
	c.Model.Once("", scripted.Fail(401), scripted.Fail(400))
	same(t, c.say("one").last().Code, "model_unavailable")
	same(t, c.say("two").last().Code, "model_failed")

	const broken = "{\n  \"tools\": oops"
	c.Write(".qwen/settings.json", broken)
	ended := c.say("three").last()
	same(t, ended.Code, "invalid_settings")
	c.want(ended.Message+strings.Join(c.load().State.Warnings, ""), `(?s)settings\.json: line 2.*settings\.json: line 2`)
	same(t, c.Read(".qwen/settings.json"), broken)
	c.Write(".qwen/settings.json", "{}")
	same(t, c.say("four").said(), "four")

	for _, text := range []string{" \n", strings.Repeat("x", 4<<20+1)} {
		_, err := c.prompt(text)
		c.wantError(err, codes.InvalidArgument, "")
	}
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	c.want(c.call("glob", `{"pattern": `+deep+`}`), "wrong type")
}

func TestTheChosenModelServesTurnsAgentsAndRuns(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	changed := must(c.sessions.SetModel(c.ctx, &sessionv1.SetModelRequest{SessionId: c.id, Model: "other"}))
	same(t, []string{changed.Previous, changed.Model, c.status().State.Model}, []string{"scripted", "other", "other"})
	c.call("agent", helper(""))
	c.call("workflow", object{"script": "return agent('x')"})
	for _, request := range c.Model.Requests("") {
		same(t, request.Model, "other")
	}
	must(c.sessions.SetModel(c.ctx, &sessionv1.SetModelRequest{SessionId: c.id}))
	same(t, c.request().Model, "scripted")
}

func TestSessionsAreSharedListedClosedAndDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, `{}`)
	news := must(r.sessions.WatchSessions(r.ctx, &sessionv1.WatchSessionsRequest{Cwd: r.Project}))
	must(news.Recv())
	shared := func() *sessionv1.CreateSessionResponse {
		return must(r.sessions.CreateSession(r.ctx, &sessionv1.CreateSessionRequest{Cwd: r.Project}))
	}
	c := &chat{rig: r, id: shared().SessionId}
	same(t, must(news.Recv()).Sessions[0].SessionId, c.id)
	same(t, []any{shared().SessionId, shared().Attached}, []any{c.id, true})
	_, err := r.sessions.CreateSession(r.ctx, &sessionv1.CreateSessionRequest{Cwd: r.Project, ApprovalMode: "plan"})
	r.wantError(err, codes.InvalidArgument, "")

	r.open("acp", "")
	r.Model.On("slow", scripted.Reply{Hang: true})
	c.send("slow")
	r.Model.Wait("slow", 1)
	var listed []string
	for request := (&sessionv1.ListSessionsRequest{Cwd: r.Project, Size: 1}); len(listed) == 0 || request.Cursor != ""; {
		page := must(r.sessions.ListSessions(r.ctx, request))
		listed, request.Cursor = append(listed, fmt.Sprint(page.Sessions[0].DisplayName, page.Sessions[0].HasActivePrompt)), page.GetNextCursor()
	}
	r.want(strings.Join(listed, " "), "^(slowtrue false|false slowtrue)$")

	watching := must(r.sessions.WatchEvents(r.ctx, &sessionv1.WatchEventsRequest{SessionId: c.id, FromNow: true}))
	must(watching.Recv())
	must(r.sessions.CloseSession(r.ctx, &sessionv1.CloseSessionRequest{SessionId: c.id}))
	var ending events
	for batch, err := watching.Recv(); !errors.Is(err, io.EOF); batch, err = watching.Recv() {
		ending = append(ending, must(batch, err).Events...)
	}
	same(t, ending.kinds(), "turn_complete session_idle session_closed")
	_, err = c.prompt("hello")
	r.wantError(err, codes.FailedPrecondition, "session_closed")
	same(t, shared().Attached, false)
	c.load()
	same(t, c.say("hello").said(), "hello")

	must(r.sessions.DeleteSession(r.ctx, &sessionv1.DeleteSessionRequest{SessionId: c.id}))
	_, err = c.prompt("hello")
	r.wantError(err, codes.NotFound, "session_not_found")
	for len(must(news.Recv()).DeletedIds) == 0 {
	}
	var left int
	same(t, r.store.QueryRowContext(r.ctx, `SELECT (SELECT COUNT(*) FROM session_events WHERE session_id = $1) + (SELECT COUNT(*) FROM session_messages WHERE session_id = $1)`, c.id).Scan(&left), nil)
	same(t, left, 0)
}

func TestOneProcessAtATimeWorksInASessionAndAnIdleOneLetsGo(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`, func(r *rig) { r.linger = 10 * time.Millisecond }).open("interactive", "default")
	elsewhere := &chat{rig: c.neighbour(), id: c.id}
	c.script(touch("a"))
	asked := c.asked()

	_, err := elsewhere.prompt("mine")
	c.wantError(err, codes.Aborted, "session_in_use")
	same(t, elsewhere.status().PendingInteractions[0].RequestId, asked.RequestId)
	seen := elsewhere.watch(&sessionv1.WatchEventsRequest{}, func(e *sessionv1.Event) bool {
		if e.Type == "replay_complete" {
			c.answer(asked, "proceed_once")
		}
		return e.Type == "session_idle"
	})
	same(t, seen.said(), "done")

	// Letting go is no event, so this asks until it has happened.
	for _, err := elsewhere.prompt("mine"); err != nil && c.ctx.Err() == nil; _, err = elsewhere.prompt("mine") {
		time.Sleep(5 * time.Millisecond)
	}
	same(t, elsewhere.turn().said(), "mine")
}

func TestWorkThatAKilledProcessLeftIsEndedAndNotRepeated(t *testing.T) {
	t.Parallel()
	r := newRig(t, `{}`)
	r.Model.On("slow", scripted.Use("glob", object{"pattern": "*"}), scripted.Reply{Hang: true})
	r.Model.On("begin", scripted.Use("agent", object{"description": "Slow", "prompt": "slow"}),
		scripted.Use("run_shell_command", object{"command": "echo ran >> log; echo started > fifo; while kill -0 $PPID; do sleep 0.1; done"}))
	same(t, syscall.Mkfifo(r.Path("fifo"), 0o600), nil)
	process := r.Start("chat", "-p", "begin", "--approval-mode", "yolo")
	r.Read("fifo")
	r.Model.Wait("slow", 2)
	process.SignalGroup(syscall.SIGKILL)
	process.Wait()

	c := &chat{rig: r, id: must(r.sessions.ListSessions(r.ctx, &sessionv1.ListSessionsRequest{Cwd: r.Project})).Sessions[0].SessionId}
	seen := c.until("session_idle")
	same(t, seen.of("turn_error").last().Code, "interrupted")
	r.want(seen.result(), "did not finish")
	task := c.agents()[0]
	same(t, []any{task.Status, task.Stats.TotalTokens, task.EndTime != nil}, []any{"failed", 110.0, true})
	(&chat{rig: r, id: task.TranscriptSessionId}).until("session_closed")

	request := c.request()
	r.want(request.LastTool, "outcome is unknown")
	r.want(string(request.Body), "The agent failed")
	same(t, r.Read("log"), "ran\n")
}

func TestATurnReadsOnlyWhatTheModelStillSees(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("interactive", "default")
	c.Model.OnFunc("", func(r *scripted.Request) scripted.Reply {
		if strings.Count(string(r.Body), "filler") > 5000 {
			return scripted.Reply{Status: 400, Text: "maximum context length exceeded"}
		}
		return scripted.Say("noted")
	})
	const turns = 30
	for i := range turns {
		same(t, c.say(fmt.Sprintf("part %d: %s", i, strings.Repeat("filler ", 1000))).last().StopReason, "end_turn")
	}
	var stored int
	must(0, c.store.QueryRowContext(c.ctx, `SELECT COUNT(*) FROM session_messages WHERE session_id = $1`, c.id).Scan(&stored))
	if stored >= turns {
		t.Errorf("%d messages are stored after %d turns", stored, turns)
	}
	same(t, len(events(c.load().CompactedReplay).of("user_message_chunk")), turns)
	c.restart()
	c.want(string(c.request().Body), fmt.Sprint("part ", turns-1), "!part 0")
}

func BenchmarkPlanEventsAmong50000(b *testing.B) {
	c := newRig(b, tracked).open("interactive", "yolo")
	c.script(steps("pending"), scripted.Use("agent", helper("")), scripted.Use("glob", object{"pattern": "*"}))
	c.until("session_idle")
	turn := c.load().CompactedReplay
	c.restart()
	const stored = 50_000
	must(0, c.store.Tx(c.ctx, func(tx *sql.Tx) error {
		for i := range stored {
			event := proto.CloneOf(turn[i%len(turn)])
			original := event.Id
			event.Id = c.cursor + 1 + uint32(i)
			must(tx.ExecContext(c.ctx, `INSERT INTO session_events (session_id, id, for_plan, body)
				SELECT session_id, $3, for_plan, $4 FROM session_events WHERE session_id = $1 AND id = $2`,
				c.id, original, event.Id, must(proto.Marshal(event))))
		}
		_, err := tx.ExecContext(c.ctx, `UPDATE sessions SET last_event = $2 WHERE id = $1`, c.id, c.cursor+stored)
		return err
	}))
	for b.Loop() {
		read := 0
		for request, more := (&sessionv1.GetTranscriptRequest{SessionId: c.id, PlanOnly: true, Limit: 10_000}), true; more; {
			page := must(c.sessions.GetTranscript(c.ctx, request))
			request.Cursor, more, read = page.NextCursor, page.HasMore, read+len(page.Events)
		}
		b.ReportMetric(float64(read), "read/op")
	}
}
