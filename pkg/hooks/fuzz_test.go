package hooks

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Whatever a hook prints, its exit code 2 blocks, a crash approves nothing, and its answer can be stored.
func FuzzOutput(f *testing.F) {
	f.Add(uint8(0), uint8(0), `{"hookSpecificOutput":{"permissionDecision":"allow","updatedInput":{"run_in_background":true}}}`, "")
	f.Add(uint8(0), uint8(1), `{"decision":"approve","continue":false,"systemMessage":"\u0000"}`, "boom")
	f.Add(uint8(1), uint8(2), "{\"decision\":\"allow\",\"reason\":1}", "\xff")
	f.Add(uint8(2), uint8(0), "{plain \xff text", "")
	f.Fuzz(func(t *testing.T, which, exitCode uint8, stdout, stderr string) {
		names := []string{PreToolUse, UserPromptSubmit, SessionStart}
		event := Event{Name: names[int(which)%len(names)], Call: &agentv1.ToolCall{Name: "run_shell_command", ArgumentsJson: "{}"}}
		answer, _ := interpret(event, int(exitCode), stdout, stderr)
		if exitCode == blockingCode && !answer.Blocked() || exitCode != 0 && answer.Verdict == agentv1.HookVerdict_HOOK_VERDICT_ALLOW {
			t.Fatalf("exit code %d gives %s", exitCode, answer.Verdict)
		}
		if answer.ArgumentsJSON != "" && !json.Valid([]byte(answer.ArgumentsJSON)) {
			t.Fatalf("arguments = %q", answer.ArgumentsJSON)
		}
		for _, text := range append(answer.Warnings, answer.Reason, answer.Context, answer.StopReason, answer.ArgumentsJSON) {
			if !utf8.ValidString(text) {
				t.Fatalf("%q is not UTF-8", text)
			}
		}
	})
}
