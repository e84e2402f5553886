package hooks_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/hooks"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func conversation() []*agentv1.Message {
	return []*agentv1.Message{
		{Role: agentv1.Role_ROLE_USER, Text: "Build it."},
		{
			Role: agentv1.Role_ROLE_ASSISTANT, Model: "m", Usage: &agentv1.Usage{InputTokens: 10, CachedTokens: 4, OutputTokens: 2},
			ToolCalls: []*agentv1.ToolCall{{Id: "c1", Name: "run_shell_command", ArgumentsJson: `{"command": "make"}`}},
		},
		{Role: agentv1.Role_ROLE_TOOL_START, ToolCallId: "c1"},
		{Role: agentv1.Role_ROLE_TOOL, ToolCallId: "c1", ToolName: "run_shell_command", Text: "built"},
	}
}

// stop fires the stop hook, which saves its input, and gives the path of its transcript.
func (b *bench) stop(messages []*agentv1.Message) string {
	b.t.Helper()
	b.caller.Messages = func() ([]*agentv1.Message, error) { return messages, nil }
	b.fire(hooks.Event{Name: hooks.SubagentStop})
	path, _ := b.input("input")["agent_transcript_path"].(string)
	return path
}

func stopBench(t *testing.T, dialect configv1.Dialect) *bench {
	return newBench(t, &configv1.Hook{Event: hooks.SubagentStop, Command: "cat > input", Dialect: dialect})
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decode(t *testing.T, text string) (value map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestEachProductsHookGetsItsOwnTranscript(t *testing.T) {
	for dialect, want := range map[configv1.Dialect][]string{
		claude: {
			`{"type": "user", "message": {"role": "user", "content": "Build it."}}`,
			`{"type": "assistant", "message": {"type": "message", "role": "assistant", "model": "m", "stop_reason": "tool_use",
				"content": [{"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": "make"}}],
				"usage": {"input_tokens": 6, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 0, "output_tokens": 2}}}`,
			`{"type": "user", "message": {"role": "user",
				"content": [{"type": "tool_result", "tool_use_id": "c1", "content": "built", "is_error": false}]}}`,
		},
		qwen: {
			`{"type": "user", "message": {"role": "user", "parts": [{"text": "Build it."}]}}`,
			`{"type": "assistant", "message": {"role": "model",
				"parts": [{"functionCall": {"id": "c1", "name": "run_shell_command", "args": {"command": "make"}}}]}}`,
			`{"type": "tool_result", "message": {"role": "user",
				"parts": [{"functionResponse": {"id": "c1", "name": "run_shell_command", "response": {"output": "built"}}}]}}`,
		},
	} {
		lines := strings.Split(strings.TrimSpace(read(t, stopBench(t, dialect).stop(conversation()))), "\n")
		if len(lines) != len(want) {
			t.Fatalf("%s: got %q", dialect, lines)
		}
		var parent any
		for i, text := range lines {
			line := decode(t, text)
			delete(line["message"].(map[string]any), "id")
			same(t, text, map[string]any{"type": line["type"], "message": line["message"]}, decode(t, want[i]))
			same(t, "its place", []any{line["parentUuid"], line["sessionId"], line["agentId"]}, []any{parent, "run", "7"})
			parent = line["uuid"]
		}
	}
}

func TestATranscriptGrowsByItsNewLinesAndGoesWithItsAgent(t *testing.T) {
	b := stopBench(t, claude)
	path := b.stop(conversation()[:1])
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the file is not private: %v, %v", info, err)
	}
	// A mark in place of the first line shows that it is not written again.
	if err := os.WriteFile(path, []byte("mark\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if text := read(t, b.stop(conversation())); !strings.HasPrefix(text, "mark\n") || strings.Count(text, "\n") != 3 {
		t.Errorf("want two lines more, got:\n%s", text)
	}
	compacted := []*agentv1.Message{{Role: agentv1.Role_ROLE_SUMMARY, Text: "So far."}}
	same(t, "after a summary", decode(t, read(t, b.stop(compacted)))["message"], any(map[string]any{"role": "user", "content": "So far."}))

	b.set.Ended(b.caller.AgentID)
	same(t, "the file is there", fspath.Exists(path), false)
}

func TestNoTranscriptIsMadeForAHookThatDoesNotMatch(t *testing.T) {
	b := newBench(t, &configv1.Hook{Matcher: "Write", Command: "exit 2"})
	b.caller.Messages = func() ([]*agentv1.Message, error) {
		t.Error("the conversation was read")
		return nil, nil
	}
	b.beforeCommand("make")
}

func TestAnEnvFileSetsVariables(t *testing.T) {
	for code, c := range map[string]struct {
		want  []string
		warns string
	}{
		"":                                   {},
		`export A="one two"; B=$A-3; cd /`:   {want: []string{"A=one two", "B=one two-3"}},
		`ls() { :; }; export -f ls; C=$'\n'`: {want: []string{"C=\n"}},
		`A=1; exit 0`:                        {warns: "did not run to its end"},
		`export A="open`:                     {warns: "CLAUDE_ENV_FILE printed"},
	} {
		hook := &configv1.Hook{
			Event: hooks.SessionStart, Command: `printf %s "$CODE" >> "$CLAUDE_ENV_FILE"`, Env: map[string]string{"CODE": code},
		}
		got := newBench(t, hook).fire(hooks.Event{Name: hooks.SessionStart})
		same(t, code, strings.Join(got.Variables, ","), strings.Join(c.want, ","))
		if warnings := strings.Join(got.Warnings, "\n"); !strings.Contains(warnings, c.warns) || (warnings == "") != (c.warns == "") {
			t.Errorf("%s warned %q, want %q", code, warnings, c.warns)
		}
	}
}
