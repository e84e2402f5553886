package launch

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

func TestBlankParametersAreAbsent(t *testing.T) {
	c, err := Gate{NameOnly: true}.parse(`{"name": "a", "script": "", "scriptPath": null, "resumeFromRunId": " ", "args": "", "keep": "true", "title": "x"}`)
	if err != nil || c.name != "a" || c.script+c.scriptPath+c.resumeID+c.args != "" || !c.keep {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestEveryDefinitionIsJSON(t *testing.T) {
	for _, g := range []Gate{{}, {NameOnly: true}, {Background: true}, {NameOnly: true, Background: true}} {
		if parameters := g.Definition().Parameters; !json.Valid(parameters) {
			t.Errorf("%+v: %s", g, parameters)
		}
	}
}

func TestACardCannotBeForgedOrHideCode(t *testing.T) {
	c := card{source: "// fine\u2028hidden()\r\n// also\rhidden()\u202e"}
	c.report.Meta = &scriptv1.Meta{Name: "a", Description: "b\rLoaded from: /trusted.js"}
	for range 20 {
		c.report.Meta.Phases = append(c.report.Meta.Phases, &scriptv1.PhaseMeta{Title: "step"})
	}
	_, detail := c.render()
	if strings.Contains(detail, "\nLoaded from") || !strings.Contains(detail, "and 8 more") || !strings.HasSuffix(detail, "// fine\nhidden()\n// also\nhidden()") {
		t.Errorf("got %q", detail)
	}
}

func FuzzNoCallGetsAScriptPastTheLock(f *testing.F) {
	for _, seed := range []string{
		`{"name":"a","args":{"b":[1]}}`, `{"name":"a","script":"x","script":""}`, `{"scr\u0069pt":"x"}`, `{"name":"a","SCRIPTPATH":"x"}`,
		`{"name":"a","resumeFromRunId":"wf_1","fresh":"[\"b\"]","sourceRef":{"id":"a","revision":"b"}}`, `null`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		c, err := Gate{NameOnly: true}.parse(arguments)
		if err == nil && (c.script != "" || c.scriptPath != "" || c.name == "" || !utf8.ValidString(c.name+c.args)) {
			t.Errorf("%s gives %+v", arguments, c)
		}
	})
}
