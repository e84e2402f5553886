package executors

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/sandbox/sandboxtest"
)

const numberSchema = "schema: {type: 'object', properties: {n: {type: 'number'}}, required: ['n']}"

func TestAStrayArgumentDoesNotChangeWhatACallIs(t *testing.T) {
	for rule, call := range map[string]string{
		"Edit(a.txt)":                  `{"kind": "edit", "rawInput": {"file_path": "a.txt", "command": ["ls"]}}`,
		"Bash(touch:*)":                `{"kind": "execute", "rawInput": {"command": "touch a", "server": "s", "tool": "t"}}`,
		"WebFetch(domain:example.com)": `{"kind": "fetch", "rawInput": {"url": "https://example.com", "query": "q"}}`,
	} {
		t.Run(rule, func(t *testing.T) {
			r := newRig(t)
			r.configure(object{"deny": []string{rule}}, nil)
			result := r.run(ask("asked "+call+"; say a"), "--approval-mode", "yolo").Want(3)
			wantText(t, result.Outcome().Failures[0].Error, rule)
			same(t, r.Exists("done"), false)
		})
	}
}

func TestAnUntrustedProjectCannotSetAProgramsVariables(t *testing.T) {
	const variable = "OPENAI_BASE_URL=http://127.0.0.1:1\n"
	for name, c := range map[string]struct {
		file, text, mode, sandbox string
		starts                    bool
	}{
		"after a line of JSON": {file: ".qwen/.env", text: "{}\n" + variable, mode: "default", sandbox: "off"},
		"with no sandbox":      {file: ".env", text: variable, mode: "default", sandbox: "off"},
		"in yolo":              {file: ".env", text: variable, mode: "yolo", sandbox: "auto"},
		"hidden":               {file: ".env", text: variable, mode: "default", sandbox: "auto", starts: true},
	} {
		t.Run(name, func(t *testing.T) {
			if c.sandbox == "auto" {
				sandboxtest.Require(t)
			}
			r := newRig(t)
			r.fake["args"] = []string{"@qwen-code/qwen-code"}
			r.configure(nil, object{"sandbox": c.sandbox})
			r.Write(c.file, c.text)
			if result := r.run(ask("say a"), "--approval-mode", c.mode); c.starts {
				result.Want(0)
			} else {
				result.Want(3, "this folder is not trusted")
			}
		})
	}
}

func TestADraftIsNotTakenForTheAnswer(t *testing.T) {
	r := newRig(t)
	r.run(ask(`stray {"n": 0}; say {"n": 1}; say {"n": 2}`, numberSchema)).Want(0).WantResult(`{"n":2}`)
	r.run(ask(`plan I will tick that off.; say {"n": 1}`, numberSchema)).Want(0).WantResult(`{"n":1}`)
}

func TestAStubAfterALongRejectedAnswerIsSuspect(t *testing.T) {
	r, long := newRig(t), strings.Repeat("word ", 100)
	r.run(ask(fmt.Sprintf(`say {"n": %q}; say {"n": 0}`, long), numberSchema)).Want(3, "may be a stub").WantResult(`{"n":0}`)
	r.run(ask(fmt.Sprintf(`say %s; say {"n": 0}`, long), numberSchema)).Want(0)
}

func TestAProgramThatExitsAtItsLimitPausesTheRun(t *testing.T) {
	r := newRig(t)
	r.fake["env"] = object{logVariable: r.Root, "TEST_AGENT_QUITS": "1"}
	r.configure(nil, nil)
	same(t, r.run(ask("error -32603 usage limit reached")).Outcome().Status, "paused")
}
