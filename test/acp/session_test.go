package acp_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

const ended = `result {"stopReason":"end_turn"}`

func TestAnEditIsApprovedShownAndReplayed(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Write("a.txt", "old\n")
	s.Model.On("fix", scripted.Use("edit", object{"file_path": "a.txt", "old_string": "old", "new_string": "new"}), scripted.Say("Fixed."))
	e := open(t, s)
	e.then(`update .*"available_commands_update"`).prompt("fix it").then(`update .*"locations":\[{"path":"/.*/a.txt"`, `asked .*"proceed_once".*-old\\n\+new`)
	if s.Read("a.txt") != "old\n" {
		t.Error("the file changed before the answer")
	}
	e.choose("proceed_once").then(`update .*"newText":"new\\n".*"type":"diff".*"completed"`, `update .*"agent_message_chunk"`, ended)
	if said := e.leave(); s.Read("a.txt") != "new\n" || strings.Contains(said, "user_message_chunk") {
		t.Errorf("want the edit made, and the prompt not echoed:\n%s", said)
	}

	later := connect(t, s, object{})
	later.request("session/list", object{"cwd": s.Project}).then(`result .*"sessionId":"` + e.session + `","title":"fix it"`)
	later.session = e.session
	later.request("session/load", object{"cwd": s.Project, "mcpServers": []any{}})
	later.then(`update .*"fix it".*"user_message_chunk"`, `update .*"type":"diff"`, `update .*"Fixed."`, `result .*"availableModes"`)
	later.prompt("again").then(ended).request("session/close", object{}).then(`result {}`)
	if said := later.leave(); strings.Count(said, "Fixed.") != 1 || strings.Contains(said, "asked ") {
		t.Errorf("want the transcript once, and no old request:\n%s", said)
	}
}

func TestAnAnswerThatWasNotOfferedRefuses(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("touch", scripted.Use("run_shell_command", object{"command": "touch made"}), scripted.Say("No."))
	open(t, s).prompt("touch").then(`asked `).choose("yes").then(`update .*"refused":true.*"failed"`, ended).leave()
	if s.Exists("made") {
		t.Error("the command ran")
	}
}

func TestCancelWithdrawsTheQuestionAndTheSessionGoesOn(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("touch", scripted.Use("run_shell_command", object{"command": "touch made"}))
	s.Model.On("hang", scripted.Reply{Hang: true})
	e := open(t, s).prompt("touch").then(`asked `)
	e.order(object{"notify": "session/cancel", "params": object{"sessionId": e.session}}).then(`result {"stopReason":"cancelled"}`)
	e.process.Await(`withdrawn `)
	e.prompt("hello").then(ended).prompt("hang")
	s.Model.Wait("hang", 1)
	e.leave()
}

func TestAPlanIsShownAndApprovedInPlanMode(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Settings(`{"experimental": {"sessionWorkflow": true}}`)
	s.Model.On("plan it", scripted.Use("todo_write", object{"todos": []object{{"id": "a", "content": "Look", "status": "pending"}}}),
		scripted.Use("exit_plan_mode", object{"plan": "# Steps"}), scripted.Say("Go."))
	e := open(t, s).request("session/set_mode", object{"modeId": "plan"}).then(`result {}`)
	e.prompt("plan it").then(`update .*"content":"Look".*"sessionUpdate":"plan"`, `asked .*"qwenTodoApproval".*"text":"# Steps"`)
	e.choose("proceed_always").then(`update {"currentModeId":"auto-edit"`, ended)
	e.request("session/set_config_option", object{"configId": "mode", "value": "default"}).then(`result .*"currentValue":"default".*"currentValue":"scripted"`)
	e.request("session/set_mode", object{"modeId": "wild"}).then(`error {"code":-32602`).leave()
}

func TestTheEditorsFilesAndServersReachTheModel(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("add", scripted.Use("mcp__notebook__add", object{"a": 40, "b": 2}), scripted.Say("{tool}"))
	e := open(t, s, object{"name": "notebook", "command": "node", "args": []string{s.NodeProgram("mcp-server.mjs")}, "env": []any{}})
	e.request("session/set_mode", object{"modeId": "yolo"}).then(`result {}`)
	e.request("session/prompt", object{"prompt": []object{
		{"type": "text", "text": "add up "},
		{"type": "resource", "resource": object{"uri": "file:///work/my%20sums.txt", "text": "40 + 2"}},
		{"type": "text", "text": " now"},
	}}).then(`update .*"text":"42".*"agent_message_chunk"`, ended)
	if got, want := s.Model.Wait("add", 1).Prompt, "add up `/work/my sums.txt` now\n\n`/work/my sums.txt`:\n```\n40 + 2\n```"; got != want {
		t.Errorf("the model got %q, want %q", got, want)
	}
	e.leave()
}

func TestErrorsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Model.On("fail", scripted.Fail(401))
	e := connect(t, s, object{})
	e.request("session/new", object{"cwd": "here", "mcpServers": []any{}}).then(`error {"code":-32602.*absolute`)
	e.request("session/load", object{"sessionId": "none", "cwd": s.Project, "mcpServers": []any{}}).then(`error {"code":-32602.*"session_not_found"`)
	e.request("qwen/unknown", object{}).then(`error {"code":-32601`)
	e.newSession().request("session/prompt", object{"prompt": []object{{"type": "image", "data": "", "mimeType": "image/png"}}}).then(`error {"code":-32602.*no image`)
	e.prompt("fail").then(`error {"code":-32603.*"model_unavailable"`).leave()
}

func TestAMessageOverTheLimitEndsTheAgentWithAnError(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	command := s.Command("acp")
	command.Stdin = strings.NewReader(strings.Repeat("x", 11<<20) + "\n")
	s.Launch(command).Wait().Want(1, "over 10 MiB")
}
