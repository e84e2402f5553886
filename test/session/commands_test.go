package session_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
)

func depot() map[string]string {
	return map[string]string{
		"workflows/count.js": "export const meta = {name: 'count', description: 'Counts <stock>', whenToUse: ' For stock levels '}\nreturn args",
		"workflows/purge.js": "export const meta = {name: 'purge', description: 'Empties shelves', whenToUse: ' '}\nreturn 0",
	}
}

// commandList leaves out the commands that every session has.
func (c *chat) commandList() string {
	var lines []string
	for _, command := range c.commands().AvailableCommands {
		if command.Meta.Source != "builtin" || command.Name == "workflows" {
			lines = append(lines, command.Name+": "+command.Description)
		}
	}
	return strings.Join(lines, "\n")
}

func TestEveryWorkflowIsACommandInEveryMode(t *testing.T) {
	t.Parallel()
	r := newRig(t, unlocked)
	r.extension(depot())
	r.Save("audit", "return 1")
	r.Write(r.Home+"/.qwen/workflows/mine.js", "return 1")
	for _, mode := range []string{"interactive", "non_interactive", "acp"} {
		c := r.open(mode, "")
		r.want(c.commandList(), `^audit: Run the "audit" saved workflow \(project\)\ndepot:count: Counts <stock>\ndepot:purge: Empties shelves\n`+
			`mine: Run the "mine" saved workflow \(user\)\nworkflows: .*$`)
		r.want(c.say("/workflows").said(), "no runs yet")
	}
	same(t, len(r.Model.Requests("")), 0)

	r.Settings(`{}`)
	c := r.open("interactive", "")
	same(t, c.commandList(), "")
	same(t, c.say("/audit").last().Code, "invalid_settings")
}

func TestAnInteractiveCommandCallsTheToolWithApproval(t *testing.T) {
	t.Parallel()
	for settings, source := range map[string]string{unlocked: "scriptPath", locked: "name"} {
		c := newRig(t, settings).open("interactive", "default")
		c.Save("audit", "return [args]")
		c.send(`/audit  {"z": 1, "a": 2} `)
		asked := c.asked()
		input := asked.ToolCall.RawInput.GetStructValue().Fields
		same(t, []any{len(input), input[source] != nil}, []any{2, true})
		c.answer(asked, "proceed_session")
		result := c.turn().result()
		c.want(result, `"z": 1,\s+"a": 2`)
		c.want(c.say("/audit two words").result(), `^\[\s+"two words"\s+\]`)
		c.want(c.say("/audit").result(), `^\[\s+null\s+\]`)
		same(t, len(c.Model.Requests("")), 0)

		c.want(c.say("/workflows").said(), runIDIn(result)+" +completed +0/0 agents +audit")
		c.want(c.request().Messages[0].Text, "ran the command /audit", runIDIn(result))
	}
}

func TestAnUnreadableProjectWorkflowDoesNotYieldToTheUsers(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "yolo")
	c.Write(c.Home+"/.qwen/workflows/audit.js", "return 'theirs'")
	c.Save("audit", strings.Repeat(" ", 4<<20+1))
	c.want(c.call("workflow", object{"name": "audit"}), `project/\.qwen/workflows/audit\.js`)
	same(t, c.runCount(), 0)
}

func TestADeniedCommandRunsNothing(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{"tools": {"workflowsEnabled": true}, "permissions": {"deny": ["Workflow(name:audit)"]}}`).open("interactive", "yolo")
	c.Save("audit", "return 1")
	c.want(c.say("/audit").result(), "did not run: the deny rule")
	same(t, c.runCount(), 0)
}

func TestElsewhereACommandExpandsToACallByName(t *testing.T) {
	t.Parallel()
	r := newRig(t, unlocked)
	r.extension(depot())
	r.Save("audit", "return 1")
	for _, mode := range []string{"non_interactive", "acp"} {
		c := r.open(mode, "yolo")
		same(t, c.say(`/depot:count { "shelf": 4 }`).said(),
			"Run the \"depot:count\" workflow.\n\nCounts <stock>\n\nFor stock levels\n\nInvoke: Workflow({ name: \"depot:count\", args: {\"shelf\":4} })")
		same(t, c.say("/audit").said(), "Run the \"audit\" workflow.\n\nInvoke: Workflow({ name: \"audit\" })")
	}
	same(t, r.runCount(), 0)
}

func TestCollisionsRenameTheCommandAndNotTheCall(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{"tools": {"workflowsEnabled": true}, "slashCommands": {"disabled": ["DEPOT:Purge"]}}`).open("acp", "yolo")
	files := depot()
	files["skills/count/SKILL.md"] = "---\nname: count\ndescription: A skill\n---\nCount by hand."
	c.extension(files)
	c.Save("workflows", "return 1")
	c.Save("audit", "return 1")
	c.Write(".qwen/skills/audit/SKILL.md", "---\nname: audit\ndescription: A skill\n---\nAudit by hand.")

	c.want(c.commandList(), `(?m)^audit: Run the`, `(?m)^depot:count: A skill`, `(?m)^depot\.depot:count: Counts`, `(?m)^project\.workflows: Run the`, `(?m)^workflows: List`, "!purge")
	c.want(c.say("/depot.depot:count").said(), `Invoke: Workflow\(\{ name: "depot:count" \}\)`)
	c.want(c.call("skill", object{"skill": "depot.depot:count"}), `name: "depot:count"`)
	c.want(c.say("/depot:count now").said(), "Count by hand", "now")
	c.want(c.call("skill", object{"skill": "audit"}), `\.qwen/skills/audit`, "Audit by hand")
}

func TestOnlyAnExtensionsWorkflowWithWhenToUseReachesTheModel(t *testing.T) {
	t.Parallel()
	c := newRig(t, locked).open("interactive", "default")
	c.extension(depot())
	c.Save("audit", "export const meta = {name: 'audit', description: 'Ours', whenToUse: 'Always'}\nreturn 1")
	c.Write(".qwen/skills/zebra/SKILL.md", "---\nname: zebra\ndescription: Stripes\n---\nPaint stripes.")
	request := c.request()
	c.want(toolOf(request, "skill").Description, "<available_skills>\n<skill>\n<name>\nzebra\n</name>\n<description>\nStripes\n</description>\n</skill>\n"+
		"<skill>\n<name>\ndepot:count\n</name>\n<description>\nCounts &lt;stock&gt; — For stock levels\n</description>\n</skill>\n</available_skills>$")
	c.want(string(request.Body), "!depot:purge", "!Ours")
	c.want(c.call("skill", object{"skill": "depot:purge"}), "the known ones are zebra, depot:count$")

	c.script(scripted.Use("skill", object{"skill": "depot:count", "args": "row 7"}))
	c.answer(c.asked(), "proceed_once")
	c.want(c.turn().result(), `Invoke: Workflow\(\{ name: "depot:count", args: "row 7" \}\)$`)
	same(t, c.runCount(), 0)

	// An edit after consent takes the script away from the model.
	c.extension(map[string]string{"workflows/count.js": depot()["workflows/count.js"] + " + 1"})
	same(t, c.commands().AvailableSkills, []string{"zebra"})
	c.want(c.call("workflow", object{"name": "depot:count"}), "consent")
}

func TestASkillsRulesHoldForTheSessionOnlyIfItsSourceIsTrusted(t *testing.T) {
	t.Parallel()
	c := newRig(t, `{}`).open("non_interactive", "default")
	skill := func(name string) string {
		return "---\nname: " + name + "\ndescription: Makes files\nallowedTools:\n  - Bash(touch *)\n---\nMake a file."
	}
	c.Write(".qwen/skills/theirs/SKILL.md", skill("theirs"))
	c.Write(c.Home+"/.qwen/skills/mine/SKILL.md", skill("mine"))
	for _, step := range []struct {
		command string
		allowed bool
	}{{"/theirs", false}, {"/mine", true}} {
		c.say(step.command)
		c.call("run_shell_command", object{"command": "touch made"})
		same(t, c.Exists("made"), step.allowed)
	}
}

func TestTheWorkflowsCommandPausesAndResumes(t *testing.T) {
	t.Parallel()
	c := newRig(t, unlocked).open("acp", "")
	release := make(chan struct{})
	c.Model.On("slow", scripted.Reply{Text: "```", Hold: release})
	id := must(c.act(&action{Action: "run-script", TaskId: "k", Script: "const a = await agent('slow'); await agent('next'); return a"})).GetTaskId()
	c.Model.Wait("slow", 1)
	c.want(c.say("/workflows p "+id).said(), "is pausing")
	close(release)
	c.until("session_idle")
	c.want(c.say("/workflows p "+id).said(), "is running")
	c.until("session_idle")
	c.want(c.say("/workflows "+id).said(), "^````\n"+id+" +completed", "\n```\n")
	c.want(c.say("/workflows p").said(), "Usage")
}

func TestAHiddenReferenceIsNotPointedTo(t *testing.T) {
	t.Parallel()
	for _, hiding := range []string{`"skills": {"disabled": ["Workflow-Authoring"]}`, `"permissions": {"deny": ["Skill"]}`} {
		c := newRig(t, `{"tools": {"workflowsEnabled": true}, `+hiding+`}`).open("interactive", "default")
		c.want(string(c.request().Body), "Writing a script", "!workflow-authoring")
	}
}

func TestTheSkillToolTakesArgsThatAreNotInAString(t *testing.T) {
	t.Parallel()
	r := newRig(t, unlocked)
	r.extension(map[string]string{"workflows/count.js": "export const meta = {name: 'count', description: 'Counts', whenToUse: 'Always'}"})
	r.want(r.open("acp", "yolo").call("skill", `{"skill": "depot:count", "args": {"z": 1, "a": 2}}`), `args: \{"z":1,"a":2\} \}\)$`)
}
