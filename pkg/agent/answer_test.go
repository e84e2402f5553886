package agent

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
)

const findings = `{"type":"object","required":["findings"],"properties":{"findings":{"type":"array","items":
	{"type":"object","required":["line"],"additionalProperties":false,"properties":{"line":{"type":"integer"},"file":{"type":"string"}}}}}}`

func TestAStructuredAnswerKeepsItsOrderAndNeedsNoCommit(t *testing.T) {
	b := newBench(t)
	b.schema(findings)
	b.On("task", scripted.Structured(`{"z": 12345678901234567890, "findings": [{"line": 1, "file": "<a>"}]}`))
	outcome := b.run()
	equal(t, "answer", outcome.JSON, `{"z":12345678901234567890,"findings":[{"line":1,"file":"<a>"}]}`)
	equal(t, "repaired", outcome.Repaired, false)
	equal(t, "story", b.story(), "ask assistant tool")
}

func TestWrongAnswersAreSentBackFiveTimes(t *testing.T) {
	b := newBench(t)
	b.schema(findings)
	b.On("task", scripted.Say("none"), scripted.Structured(`{"findings":[{"line":1},{"line":"two","lin":2}]}`), scripted.Structured(`{"a":`), scripted.Structured(`{}`))
	outcome := b.run()
	mentions(t, outcome.Failure, "5 tries", "missing property 'findings'")
	equal(t, "raw output", outcome.Text, "{}")

	requests := b.Requests("")
	equal(t, "requests", len(requests), 5)
	mentions(t, requests[1].Note, "structured_output")
	for i, r := range requests {
		equal(t, "a tool is required after prose alone", strings.Contains(string(r.Body), "tool_choice"), i == 1)
	}
	mentions(t, requests[2].LastTool, "at findings.1.line: got string, want integer", "'lin' not allowed")
	mentions(t, requests[3].LastTool, "not valid JSON")
}

func TestAnAnswerBesideAFailedCallIsSentBack(t *testing.T) {
	b := newBench(t)
	b.schema(`{"type":"object"}`)
	b.On("task", use(answerTool, "erase"), use(answerTool, "write"))
	equal(t, "answer", b.run().JSON, "{}")
	equal(t, "requests", len(b.Requests("")), 2)
	mentions(t, b.story(), "run:write")
}

func TestAnswersThatAreNotObjectsAreWrapped(t *testing.T) {
	b := newBench(t)
	b.schema(`{"type":"array","items":{"$ref":"#/$defs/n"},"$defs":{"n":{"type":"integer"}}}`)
	b.On("task", scripted.Structured(`{"result":["x"]}`), scripted.Structured(`{"result":[1, 2]}`))
	equal(t, "answer", b.run().JSON, "[1,2]")

	offered, err := CompileSchema(string(b.last().Tools[2].Parameters))
	if err != nil {
		t.Fatal(err)
	}
	_, err = offered.check(`{"result":[1]}`)
	equal(t, "the offered schema's verdict", err, nil)
}

func FuzzSchema(f *testing.F) {
	for _, text := range []string{findings, `{}`, `{"type":"array","items":{"$ref":"#"}}`} {
		f.Add(text, `{"result":[1]}`)
		f.Add(text, `{"findings":"[{\"line\":1}]"}`)
	}
	f.Fuzz(func(t *testing.T, text, arguments string) {
		schema, err := compileSchema(text)
		if err != nil {
			return
		}
		if !json.Valid(schema.tool.Parameters) || !json.Valid([]byte(schema.Example())) {
			t.Fatalf("parameters %s, example %s", schema.tool.Parameters, schema.Example())
		}
		if answer, err := schema.check(arguments); err == nil && !json.Valid([]byte(answer)) {
			t.Fatalf("accepted %q", answer)
		}
	})
}
