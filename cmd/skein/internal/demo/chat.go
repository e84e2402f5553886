package demo

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/internal/scripted"
)

const deliverable = "skein-demo-summary.html"

const plan = `1. Inspect the README and the package manifest, with one Explore agent each, side by side.
2. Compare what they found.
3. Write the comparison to ` + deliverable + `.`

// inspection is a step of the plan that an Explore agent carries out.
type inspection struct {
	id, title, prompt, pattern string
	pace                       time.Duration
}

func inspections() []inspection {
	return []inspection{
		{
			"inspect-readme", "Inspect the README", "Find this project's README and describe it.",
			"{README,Readme,readme}*", 1500 * time.Millisecond,
		},
		{
			"inspect-package", "Inspect the package manifest", "Find this project's package manifest and describe it.",
			"{package.json,go.work,go.mod,Cargo.toml,pyproject.toml,pom.xml,Gemfile}", 2200 * time.Millisecond,
		},
	}
}

// todos writes the plan's list with the given steps completed, and the next ones in progress.
func todos(completed, inProgress int) scripted.Call {
	var list []object
	var first []string
	for _, step := range inspections() {
		list, first = append(list, object{"id": step.id, "content": step.title}), append(first, step.id)
	}
	list = append(list,
		object{"id": "compare-findings", "content": "Compare the findings", "blockedBy": first},
		object{"id": "write-summary", "content": "Write the summary", "blockedBy": []string{"compare-findings"}})
	for i, todo := range list {
		switch {
		case i < completed:
			todo["status"] = "completed"
		case i < completed+inProgress:
			todo["status"] = "in_progress"
		default:
			todo["status"] = "pending"
		}
	}
	return scripted.NewCall("todo_write", object{"todos": list})
}

// results are what each tool has returned since the user's latest message.
func results(request *scripted.Request) map[string][]string {
	byTool, toolOf := map[string][]string{}, map[string]string{}
	for _, message := range request.Messages {
		if message.Role == "user" && message.Text == request.Prompt {
			clear(byTool)
		}
		for _, call := range message.Calls {
			toolOf[call.ID] = call.Name
		}
		if tool, ok := toolOf[message.ToolCallID]; ok {
			byTool[tool] = append(byTool[tool], message.Text)
		}
	}
	return byTool
}

func chat(request *scripted.Request) scripted.Reply {
	got := results(request)
	say := func(text string, calls ...scripted.Call) scripted.Reply {
		return scripted.Reply{Text: text, Calls: calls}
	}
	planning := inPlanMode(request)
	switch {
	case len(got) == 0 && !planning && strings.TrimSpace(request.Prompt) != PlanPrompt:
		return say(Notice + "\n\nIt knows one task. To see it planned, approved and carried out, send:\n\n> " + PlanPrompt)
	case !request.Offers("todo_write"):
		return say(Notice + "\n\nIts one task needs the setting experimental.sessionWorkflow, which is off.")
	case len(got) == 0 && !planning:
		return say("", scripted.NewCall("enter_plan_mode", object{"userRequested": true}))
	case got["todo_write"] == nil:
		return say(Notice+"\n\nIt has one plan, whatever it is asked.", todos(0, 0))
	case got["exit_plan_mode"] == nil && planning:
		return say("", scripted.NewCall("exit_plan_mode", object{"plan": plan}))
	case got["agent"] == nil && planning:
		return say("The plan was not approved, so nothing was started. The demo has no other plan.")
	case got["agent"] == nil:
		calls := []scripted.Call{todos(0, 2)}
		for _, step := range inspections() {
			calls = append(calls, scripted.NewCall("agent", object{
				"description": step.title, "prompt": step.prompt, "subagent_type": "Explore",
				"todo_id": step.id, "run_in_background": false,
			}))
		}
		return say("Starting both inspections.", calls...)
	case len(got["todo_write"]) < 3:
		return say("Both agents have reported.", todos(2, 1))
	case got["write_file"] == nil:
		return say("", todos(3, 1), scripted.NewCall("write_file", object{"file_path": deliverable, "content": page(got["agent"])}))
	case len(got["todo_write"]) < 5:
		return say("", todos(4, 0))
	default:
		reports := strings.Join(got["agent"], "\n- ")
		return say(fmt.Sprintf("The plan is done. The agents reported:\n\n- %s\n\nThe summary: %s", reports, got["write_file"][0]))
	}
}

// inPlanMode goes by the latest that the session has told the model.
func inPlanMode(request *scripted.Request) bool {
	for _, message := range slices.Backward(request.Messages) {
		if on := strings.Contains(message.Text, "Plan mode is on"); on || strings.Contains(message.Text, "Plan mode is off") {
			return on
		}
	}
	return false
}

func page(findings []string) string {
	var body strings.Builder
	steps := inspections()
	for i, finding := range findings[:min(len(findings), len(steps))] {
		fmt.Fprintf(&body, "<h2>%s</h2>\n<p>%s</p>\n", steps[i].title, html.EscapeString(finding))
	}
	return fmt.Sprintf("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>Project summary</title>\n"+
		"<h1>Project summary</h1>\n%s<hr>\n<p><small>%s</small></p>\n</html>\n", body.String(), html.EscapeString(Notice))
}
