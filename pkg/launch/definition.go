package launch

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/script"
)

const purpose = "Run a workflow: a program that directs many subagents, in parallel or in stages, and returns one result. " +
	"Finished work is journaled, so a run that stops can be resumed without paying for it again.\n\n" +
	"## When to use it\n" +
	"A run can start dozens of agents and cost far more than a normal turn, so it is the user's choice. " +
	"Call this tool only when one of these holds:\n" +
	"- the user wrote the word \"workflow\", or asked in their own words for multi-agent orchestration;\n" +
	"- the user named a saved workflow, or asked to resume a run;\n" +
	"- a skill or a command that ran in this conversation, whether the user or you started it, says to.\n" +
	"Otherwise do the work with your other tools, even if it is large. You may suggest a workflow and say what it would cost.\n\n" +
	"## Reading the result\n" +
	"The return value comes first, then a summary of the run. " +
	"An agent that fails gives null and the run goes on, so check the failures in the summary, and tell the user if the result is " +
	"partial. To go on with a run, use the resume call in its summary: finished agents are reused."

const authoring = "## Writing a script\n" +
	"Give exactly one of `name`, `scriptPath` and `script`. " +
	"A script is JavaScript, run as the body of an async function, with no imports, files, network, clock or randomness:\n\n" +
	"export const meta = { name: 'audit', description: 'Reviews each file' }\n" +
	"const notes = await parallel(args.files.map(f => () => agent('Review ' + f, { label: f })))\n" +
	"return agent('Merge these notes: ' + JSON.stringify(notes.filter(Boolean)))\n\n" +
	"Agents see nothing of this conversation, so each prompt must stand alone. " +
	"An inline script is stored: to change it, edit the stored file and pass its path as `scriptPath`."

const namedOnly = "## Named workflows only\n" +
	"The setting tools.workflowNameOnly is on. Call this tool as { name, args }, with the name of a saved or extension workflow; " +
	"an unknown name lists the known ones. A call with `script` or `scriptPath` is refused, and so is a nested workflow({ " +
	"scriptPath }). Do not write or edit a script to get around this: if no workflow fits, tell the user."

// Definition describes the tool. Under the lock it offers no way to run anything but a name.
func (g Gate) Definition() model.Tool {
	sections := []string{purpose, namedOnly}
	if !g.NameOnly {
		sections = []string{purpose, authoring + sentence(g.Reference) + sentence(g.sizeAdvice())}
	}
	return model.Tool{Name: rules.ToolWorkflow, Description: strings.Join(sections, "\n\n"), Parameters: g.parameters()}
}

func (g Gate) sizeAdvice() string {
	agents := script.AdvisedAgents(g.SizeGuideline)
	if agents == 0 {
		return ""
	}
	return fmt.Sprintf("Keep a run to about %d agents unless the user asks for more.", agents)
}

func (g Gate) authoringHint() string {
	return "Fix the script and call again." + sentence(g.Reference)
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	return " " + text
}

// parameters requires nothing: which source is needed depends on the others.
func (g Gate) parameters() json.RawMessage {
	properties := []string{
		`"name":{"type":"string","description":"A saved workflow, or an extension's as extension:name."}`,
	}
	if !g.NameOnly {
		properties = append(properties,
			`"script":{"type":"string","description":"The source of a script to run."}`,
			`"scriptPath":{"type":"string","description":"The absolute path of a saved script, or of one that an earlier run stored."}`)
	}
	properties = append(properties,
		`"args":{"description":"The workflow's input: any JSON value, given as it is and not inside a string. `+
			`A resume without it keeps the run's own."}`,
		`"resumeFromRunId":{"type":"string","pattern":"^wf_[0-9a-f]+$","description":"The run to go on with."}`,
		`"recheck":{"type":"boolean","description":"When a resume reports changed files: rerun only what they affect."}`,
		`"keep":{"type":"boolean","description":"On a resume: use finished results as they are, and run no held command again."}`,
		`"fresh":{"type":"array","items":{"type":"string"},`+
			`"description":"On a resume, or with reuse: labels or numbers of calls to run again although they finished."}`,
		`"freshAll":{"type":"boolean","description":"On a resume: run every agent again."}`,
		`"reuse":{"type":"boolean","description":"Pay only for what changed since earlier runs. Leave it out for a second opinion."}`,
		`"sourceRef":{"type":"object","properties":{"id":{"type":"string"},"revision":{"type":"string"}},`+
			`"required":["id","revision"],"additionalProperties":false,`+
			`"description":"A reference to record with the run. Give it only when told to."}`)
	if g.Background {
		properties = append(properties,
			`"run_in_background":{"type":"boolean",`+
				`"description":"Return at once. A task notification brings the result, so do not poll for it."}`)
	}
	return json.RawMessage(`{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`)
}

// Reminder is for a prompt that mentions a workflow. It needs nothing but the lock.
func Reminder(nameOnly bool) string {
	const opening = `The user's message has the word "workflow" in it. If they are asking for one, `
	if nameOnly {
		return opening + "call the workflow tool with { name, args }: only saved and extension workflows run here. If none fits, say so."
	}
	return opening + "prefer the workflow tool, with a script that divides the work among agents, to doing it all yourself. " +
		"If they mean something else by the word, ignore this."
}
