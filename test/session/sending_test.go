package session_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func (c *chat) promptWith(text string, request *sessionv1.PromptRequest) (*sessionv1.PromptResponse, error) {
	request.SessionId, request.Prompt = c.id, []*sessionv1.ContentBlock{sessionevent.TextBlock(text)}
	return c.sessions.Prompt(c.ctx, request)
}

func TestAPromptThatIsSentAgainRunsOnce(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "")
	first := must(c.promptWith("pay once", &sessionv1.PromptRequest{PromptId: "mine-1", ApprovalMode: "yolo"}))
	same(t, c.turn().last().PromptId, "mine-1")
	c.setMode("plan", false)
	c.restart()

	again := must(c.promptWith("pay once", &sessionv1.PromptRequest{PromptId: "mine-1", ApprovalMode: "yolo"}))
	same(t, []any{first.Duplicate, again.Duplicate, again.LastEventId}, []any{false, true, first.LastEventId})
	now := c.status()
	same(t, []any{now.HasActivePrompt, now.State.ApprovalMode, len(c.Model.Requests("pay once"))}, []any{false, "plan", 1})
	for text, id := range map[string]string{"another text": "mine-1", "a bad id": "a b"} {
		_, err := c.promptWith(text, &sessionv1.PromptRequest{PromptId: id})
		c.wantError(err, codes.InvalidArgument, "")
	}
}

func TestAPromptRunsInItsModeOrNotAtAll(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "yolo")
	c.Model.On("change it", scripted.Use("write_file", object{"file_path": "made", "content": "x"}), scripted.Say("done"))
	_, err := c.promptWith("change it", &sessionv1.PromptRequest{ApprovalMode: "plna"})
	c.wantError(err, codes.InvalidArgument, "")
	same(t, c.status().LastEventId, 0)

	must(c.promptWith("change it", &sessionv1.PromptRequest{ApprovalMode: "yolo", PlanMode: true}))
	c.want(c.turn().result(), "plan mode refuses")
	same(t, []any{c.Exists("made"), c.status().State.GetPlanExecutionMode()}, []any{false, "yolo"})
}

func TestAThrottledModelSaysWhyItWaits(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "")
	c.Model.On("busy", scripted.Fail(429))
	c.send("busy")
	c.want(c.until("model_waiting").last().Message, "429")
	c.cancel()
	ended := c.turn().last()
	same(t, ended.Requests.TotalErrors, ended.Requests.TotalRequests)
}

func TestTheSessionsOwnCommandsCostNothing(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{"permissions": {"deny": ["Bash(rm *)"]}}`).open("", "")
	c.Save("audit", "return 1")
	shell := func(line string) string {
		c.cursor = must(c.promptWith(line, &sessionv1.PromptRequest{Shell: true})).LastEventId
		return c.turn().result()
	}
	c.want(c.say("/compat").said(), "no command `/compat`")
	c.want(c.say("/audit").last().Message, "tools.workflowsEnabled true")
	c.want(c.say("/mcp").said(), "No MCP server")
	c.want(c.say("/compact").said(), "nothing to compact")
	c.want(shell("touch made; echo typed-$((6*7))"), "typed-42")
	c.want(shell(`sh -c "touch $HOME/outside"`), "Exit code 0")
	c.want(shell("rm made"), "did not run.*deny rule")
	same(t, []any{c.Exists("made"), c.Exists(c.Home + "/outside"), len(c.Model.Requests(""))}, []any{true, true, 0})

	c.want(string(c.request().Body), "typed-42", "!/compat|/mcp")
	c.want(c.say("/cost").said(), `Total +100 tokens in \(0 cached\), 10 out`)
	c.say("/clear")
	c.want(string(c.request().Body), "!typed-42")
	c.say("/etc/hosts is wrong")
	c.say("!touch unasked")
	same(t, []any{len(c.Model.Requests("/etc/hosts is wrong")) > 0, c.Exists("unasked")}, []any{true, false})
}

func TestCompactReplacesTheHistoryWithASummary(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "")
	c.say("the first secret")
	c.Model.On("above all: the dates", scripted.Say("a short account"))
	c.want(c.say("/compact the dates").said(), "summary")
	c.want(string(c.Model.Wait("above all: the dates", 1).Body), "the first secret")
	c.restart()
	c.want(string(c.request().Body), "a short account", "!the first secret")
	used := must(c.sessions.GetStats(c.ctx, &sessionv1.GetStatsRequest{SessionId: c.id}))
	same(t, []any{used.Models["scripted"].Api.TotalRequests, used.ConversationUsage.InputTokens}, []any{int32(3), int64(300)})
}
