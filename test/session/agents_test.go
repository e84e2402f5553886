package session_test

import (
	"os"
	"regexp"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/skein/skein/internal/scripted"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func TestForegroundAgentsRunSideBySideWithLiveUsageAndTranscripts(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("interactive", "yolo")
	release := make(chan struct{})
	c.Model.On("study", scripted.Use("read_file", object{"file_path": c.Write("notes.txt", "facts")}), scripted.Reply{Text: "found {tool}", Hold: release})
	launch := func(name string) scripted.Call {
		call := scripted.NewCall("agent", object{"description": name, "prompt": "study " + name, "subagent_type": "explore", "run_in_background": false})
		call.ID = "call_" + name
		return call
	}
	c.script(scripted.Reply{Calls: []scripted.Call{launch("left"), launch("right")}})
	c.want(string(c.Model.Wait("study", 4).Body), `"read_file"`, `!"name":"(write_file|agent|workflow|todo_write|exit_plan_mode)"`)

	live := c.watch(&sessionv1.WatchEventsRequest{WithTasks: true}, func(e *sessionv1.Event) bool { return e.Type == "replay_complete" }).of("task_changed")
	task := live.last().Task
	same(t, []any{task.Status, task.SubagentType, task.Stats.TotalTokens, task.Stats.ToolUses, task.RecentActivities[0].Name},
		[]any{"running", "Explore", 110.0, int32(1), "read_file"})
	same(t, len(c.tasks(false)), 2)
	found := must(c.sessions.GetSubagent(c.ctx, &sessionv1.GetSubagentRequest{SessionId: c.id, ToolCallId: "call_left"}))
	transcript := &chat{rig: c.rig, id: found.SessionId}
	c.want(transcript.until("replay_complete").result(), "facts")
	_, err := transcript.prompt("hello")
	c.wantError(err, codes.InvalidArgument, "")

	close(release)
	c.want(transcript.until("session_closed").said(), "(?s)^found .*facts")
	c.turn()
	before := c.agents()
	c.restart()
	same(t, len(c.tasks(false)), 0)
	for i, task := range c.agents() {
		same(t, []any{task.Status, task.Stats.TotalTokens, task.RuntimeMs, task.GetEndTime()}, []any{"completed", 220.0, before[i].RuntimeMs, before[i].GetEndTime()})
	}
	c.want(events(transcript.load().CompactedReplay).kinds(), "^turn_started user_message_chunk tool_call .* turn_complete session_closed$")
}

func TestABackgroundAgentAnswersInALaterTurn(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("interactive", "default")
	release := make(chan struct{})
	c.Model.On("dig", scripted.Reply{Text: "gold <here>", Hold: release})
	c.script(scripted.Use("agent", object{"description": "Dig", "prompt": "dig", "todo_id": "mine"}))
	c.answer(c.asked(), "proceed_once")
	c.want(c.turn().result(), "background as the task agent_")
	same(t, c.say("still there?").said(), "still there?")
	close(release)
	c.want(c.until("session_idle").of("task_notification").last().Update.Content.Text, `Agent "Dig" completed`)
	c.want(c.notification(), "<kind>agent</kind>", "<todo-id>mine</todo-id>", "<result>gold &lt;here&gt;</result>")
	same(t, c.tasks(false)[0].Status, "completed")
}

func TestAnAgentThatFailsOrIsCancelledSaysSo(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("acp", "yolo")
	c.Model.On("doomed", scripted.Reply{Status: 400, Text: "bad request"})
	c.Model.On("slow", scripted.Reply{Hang: true})
	c.want(c.call("agent", object{"description": "D", "prompt": "doomed", "run_in_background": false}), "The agent failed: .*bad request")
	c.want(c.agents()[0].GetError(), "bad request")
	c.want(c.call("agent", object{"description": "D", "prompt": "p", "subagent_type": "wizard"}), "unknown agent type")
	same(t, len(c.agents()), 1)

	c.call("agent", object{"description": "S", "prompt": "slow"})
	c.cancel()
	id := c.tasks(false)[0].Id
	same(t, c.cancelTask("agent", id), []any{true, "cancelled", ""})
	same(t, c.cancelTask("agent", id), []any{false, "cancelled", "not_running"})
	same(t, c.cancelTask("agent", "nope"), []any{false, "", "not_found"})
	same(t, c.until("session_idle").kinds(), "session_idle")
	c.want(string(c.request().Body), "The user cancelled the agent")

	c.script(scripted.Use("agent", object{"description": "F", "prompt": "slow too", "run_in_background": false}))
	c.Model.Wait("slow too", 1)
	c.cancel()
	same(t, c.agents()[2].Status, "cancelled")
}

func TestAnIsolatedAgentWorksInItsOwnWorktree(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("acp", "yolo")
	isolated := func(prompt string) string {
		return c.call("agent", object{"description": "D", "prompt": prompt, "isolation": "worktree", "run_in_background": false})
	}
	c.want(isolated("read"), "failed.*repository")
	c.Commit()
	same(t, isolated("read"), "read")
	c.Model.On("change", scripted.Use("run_shell_command", object{"command": "touch made"}), scripted.Say("changed"))
	kept := regexp.MustCompile(`in the worktree (\S+),`).FindStringSubmatch(isolated("change"))
	same(t, []bool{c.Exists("made"), c.Exists(kept[1] + "/made")}, []bool{false, true})
}

func TestDeliverables(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("acp", "yolo")
	write := func(name, content string, record any) scripted.Reply {
		return scripted.Use("write_file", object{"file_path": c.Path(name), "content": content, "record_as_artifact": record})
	}
	c.Model.On("tabulate", write("data.CSV", "a,b", nil), scripted.Say("ok"))
	c.script(write("out/report.html", "draft", nil), write("out/report.html", "<p>final", true), write("notes.md", "x", true),
		write("skip.html", "x", false), write(c.Root+"/outside.html", "x", nil), scripted.Use("agent", object{"description": "T", "prompt": "tabulate", "run_in_background": false}))
	same(t, len(c.turn().of("artifact_changed")), 3)

	list := func() []*sessionv1.Artifact {
		return must(c.sessions.ListArtifacts(c.ctx, &sessionv1.ListArtifactsRequest{SessionId: c.id})).Artifacts
	}
	all := list()
	same(t, []any{len(all), all[0].Kind, all[0].WorkspacePath, all[0].SizeBytes, all[0].Status, all[1].MimeType},
		[]any{2, "html", "out/report.html", 8.0, "available", "text/csv"})
	read := &sessionv1.ReadArtifactRequest{SessionId: c.id, ArtifactId: all[0].Id}
	same(t, string(must(c.sessions.ReadArtifact(c.ctx, read)).Content), "<p>final")

	same(t, os.Remove(c.Path("out/report.html")), nil)
	same(t, os.Symlink(c.Write(".env", "KEY=private"), c.Path("out/report.html")), nil)
	same(t, list()[0].Status, "missing")
	_, err := c.sessions.ReadArtifact(c.ctx, read)
	c.wantError(err, codes.NotFound, "")
}

func TestAnAgentsOutputFileLastsAsLongAsItsSession(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("interactive", "yolo")
	c.Model.On("look around", scripted.Use("glob", object{"pattern": "*"}), scripted.Say("two\nlines"))
	c.call("agent", object{"description": "Look", "prompt": "look around", "run_in_background": false})
	file := c.agents()[0].GetOutputFile()
	if same(t, file == "", c.store.Postgres()); file == "" {
		return
	}
	c.want(c.Read(file), `^\{.*"look around".*\}\n(\{.*\}\n)+\{.*"two\\nlines".*\}\n$`)
	must(c.sessions.DeleteSession(c.ctx, &sessionv1.DeleteSessionRequest{SessionId: c.id}))
	same(t, c.Exists(file), false)
}

func TestAllowingForTheSessionReleasesAnIdenticalRequest(t *testing.T) {
	t.Parallel()
	c := newRig(t, "{}").open("", "", "agent")
	for _, name := range []string{"first twin", "second twin"} {
		c.Model.On(name, scripted.Use("run_shell_command", object{"command": "touch made"}), scripted.Say("touched"))
	}
	launch := func(name string) scripted.Reply {
		return scripted.Use("agent", object{"description": name, "prompt": name})
	}
	c.script(launch("first twin"), launch("second twin"))
	first, second := c.asked(), c.asked()
	c.answer(first, "proceed_session")

	resolved := c.until("session_idle").of("permission_resolved")
	same(t, len(resolved), 2)
	same(t, resolved.last().RequestId, second.RequestId)
	same(t, resolved.last().Outcome.OptionId, "proceed_session")
	for _, agent := range c.agents() {
		same(t, agent.Stats.Refusals, 0)
	}
}
