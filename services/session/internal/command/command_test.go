package command

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

func count(description string) *configv1.Workflow {
	return &configv1.Workflow{Name: "depot:count", Extension: "depot", Path: "/count.js", Meta: &scriptv1.Meta{Description: description, WhenToUse: "often"}}
}

func TestArguments(t *testing.T) {
	for rest, want := range map[string]string{
		" \n": "", "7": "7", `"a"`: `"a"`, ` {"z": 1, "a": [ ]} `: `{"z":1,"a":[]}`, "null": "null",
		"two <words>": `"two <words>"`, `{"cut": `: `"{\"cut\":"`, "1 2": `"1 2"`,
	} {
		if got := argsJSON(rest); got != want {
			t.Errorf("argsJSON(%q) = %s, want %s", rest, got, want)
		}
	}
}

func TestARenamedCommandGainsANumberAndIsDisabledByEitherName(t *testing.T) {
	names := func(disabled ...string) []string {
		disabled = append(disabled, Names(yielding())...)
		snapshot := &configv1.Snapshot{WorkflowsEnabled: true, DisabledCommands: disabled, Skills: []*configv1.Skill{
			{Name: "depot:count"}, {Name: "depot.depot:count"}, {Name: "depot.depot:count1"},
		}}
		table := NewTable(snapshot, []*configv1.Workflow{count("")}, true)
		return append(Names(table.ForUser), Names(table.ForModel)...)
	}
	if got := names(); !slices.Equal(got, []string{"depot.depot:count2", "workflows", "depot.depot:count2"}) {
		t.Errorf("got %q", got)
	}
	for _, name := range []string{"Depot:Count", "/DEPOT.depot:count2"} {
		if got := names(name, "workflows"); len(got) > 0 {
			t.Errorf("disabling %s leaves %q", name, got)
		}
	}
}

func TestALongListingKeepsFirstLinesOnly(t *testing.T) {
	for length, whole := range map[int]bool{7000: true, 8000: false} {
		listing := NewTable(&configv1.Snapshot{WorkflowsEnabled: true}, []*configv1.Workflow{count("Counts\n" + strings.Repeat("é", length))}, true).Listing()
		if strings.Contains(listing, "é") != whole || !strings.Contains(listing, "Counts\n") {
			t.Errorf("with %d characters: %.200s", length, listing)
		}
	}
}

func TestWordsInAPrompt(t *testing.T) {
	for prompt, want := range map[string]bool{
		"a WORKFLOW!": true, "«workflow»": true, "workflows": false, "see .github/workflow/ci": false, "my-workflow": false, "/x workflow": false,
	} {
		if MentionsWorkflow(prompt) != want {
			t.Errorf("MentionsWorkflow(%q) is %v", prompt, !want)
		}
	}
	for prompt, want := range map[string]int64{
		"go +500k": 500_000, "(+1.5M)": 1_500_000, "+1k then +2k.": 2000, "+500": 0, "a+5k": 0, "+k +": 0, "+infk": 0, "+1e9k": 0, "+0k": 0,
	} {
		if got := TokenTarget(prompt); got != want {
			t.Errorf("TokenTarget(%q) = %d, want %d", prompt, got, want)
		}
	}
}

func FuzzACommandLineNeverAddsAParameter(f *testing.F) {
	for _, seed := range []string{"/a", `/a 1,"script":"x"`, `/a {"b": "+5k"}`, "/a\u00a0b +9999999999999999999999m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if !utf8.ValidString(line) {
			t.Skip("a prompt is UTF-8")
		}
		_, rest, _ := Split(line)
		call := Command{Workflow: count("")}.Call(rest, true)
		var fields map[string]json.RawMessage
		err := json.Unmarshal([]byte(call), &fields)
		if delete(fields, "args"); err != nil || len(fields) != 1 || string(fields["name"]) != `"depot:count"` || TokenTarget(line) < 0 {
			t.Errorf("%q gives %s (%v)", line, call, err)
		}
	})
}

func TestAWorkflowKeepsANameThatABuiltInCommandHas(t *testing.T) {
	table := NewTable(&configv1.Snapshot{WorkflowsEnabled: true}, []*configv1.Workflow{{Name: Cost}}, false)
	if c, _ := Find(table.ForUser, Cost); c.Source() != SourceWorkflow {
		t.Errorf("/cost is %+v", c)
	}
}
