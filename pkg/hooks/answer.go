package hooks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	// blockingCode is the exit code with which a hook objects.
	blockingCode = 2
	// maxText bounds what one hook adds to a model's context.
	maxText = 32 << 10
)

// Answer is what an event's hooks said.
type Answer struct {
	// Verdict is the strictest that any gave, and Reason says why.
	Verdict agentv1.HookVerdict
	Reason  string
	// ArgumentsJSON, if not empty, replaces the arguments of the call that is about to run.
	ArgumentsJSON string
	// Context is for the model to read.
	Context string
	// StopReason, if not empty, ends the agent's work.
	StopReason string
	// Variables, as NAME=value, are for the commands of a session that is starting.
	Variables []string
	// Warnings are for the user.
	Warnings []string
}

// Blocked reports whether a hook objected: to the call, to its result, to the prompt, or to the agent's stopping.
func (a Answer) Blocked() bool { return a.Verdict == agentv1.HookVerdict_HOOK_VERDICT_DENY }

func (a *Answer) add(other Answer) {
	if other.Verdict > a.Verdict {
		a.Verdict, a.Reason = other.Verdict, other.Reason
	} else if other.Verdict == a.Verdict {
		a.Reason = joinLines(a.Reason, other.Reason)
	}
	a.ArgumentsJSON = cmp.Or(other.ArgumentsJSON, a.ArgumentsJSON)
	a.Context = joinLines(a.Context, other.Context)
	a.StopReason = cmp.Or(a.StopReason, other.StopReason)
	a.Variables = append(a.Variables, other.Variables...)
	a.Warnings = append(a.Warnings, other.Warnings...)
}

func joinLines(a, b string) string { return strings.TrimSpace(a + "\n" + b) }

// output is the JSON that a hook may print.
type output struct {
	Continue      *bool
	StopReason    string
	SystemMessage string
	Decision      string
	Reason        string
	Specific      struct {
		PermissionDecision       string
		PermissionDecisionReason string
		UpdatedInput             map[string]json.RawMessage
		AdditionalContext        string
	} `json:"hookSpecificOutput"`
}

// interpret reads how a hook ended. Its error says why the hook counts as failed, beside whatever of its answer holds.
func interpret(event Event, exitCode int, stdout, stderr string) (Answer, error) {
	stdout, stderr = strings.TrimSpace(stdout), strings.TrimSpace(stderr)
	var answer Answer
	var err error
	takesPlainText := event.Name == SessionStart || event.Name == UserPromptSubmit
	switch isJSON := strings.HasPrefix(stdout, "{"); {
	case isJSON && (json.Valid([]byte(stdout)) || !takesPlainText):
		answer, err = interpretJSON(event, stdout)
	case exitCode == 0 && takesPlainText:
		answer.Context = bounded(stdout)
	}
	switch {
	case exitCode == blockingCode:
		answer.Verdict, answer.Reason, err = agentv1.HookVerdict_HOOK_VERDICT_DENY, cmp.Or(answer.Reason, bounded(stderr)), nil
	case exitCode != 0 && !answer.Blocked():
		// A hook that crashed after printing has approved nothing.
		if answer.Verdict == agentv1.HookVerdict_HOOK_VERDICT_ALLOW {
			answer.Verdict = agentv1.HookVerdict_HOOK_VERDICT_UNSPECIFIED
		}
		err = exitError{exitCode, stderr}
	}
	if answer.Verdict >= agentv1.HookVerdict_HOOK_VERDICT_ASK {
		answer.Reason = cmp.Or(answer.Reason, "it gave no reason")
	}
	return answer, err
}

type exitError struct {
	code   int
	stderr string
}

func (e exitError) Error() string { return fmt.Sprintf("it exited with %d", e.code) }

func interpretJSON(event Event, stdout string) (Answer, error) {
	var printed output
	// After a field of the wrong type the others are still read, so a denial beside it holds.
	err := json.Unmarshal([]byte(stdout), &printed)
	if err != nil {
		err = fmt.Errorf("its output is not the JSON of an answer: %w", err)
	}
	answer := Answer{
		Reason:  bounded(cmp.Or(printed.Specific.PermissionDecisionReason, printed.Reason)),
		Context: bounded(printed.Specific.AdditionalContext),
	}
	for _, decision := range []string{printed.Decision, printed.Specific.PermissionDecision} {
		switch strings.ToLower(decision) {
		case "":
		case "allow", "approve":
			answer.Verdict = max(answer.Verdict, agentv1.HookVerdict_HOOK_VERDICT_ALLOW)
		case "ask", "defer":
			answer.Verdict = max(answer.Verdict, agentv1.HookVerdict_HOOK_VERDICT_ASK)
		case "deny", "block":
			answer.Verdict = agentv1.HookVerdict_HOOK_VERDICT_DENY
		default:
			err = fmt.Errorf("its decision, %.40q, is none of allow, ask, deny and block", decision)
		}
	}
	if printed.Continue != nil && !*printed.Continue {
		answer.StopReason = cmp.Or(bounded(printed.StopReason), answer.Reason, "it gave no reason")
	}
	if printed.Specific.UpdatedInput != nil && event.Name == PreToolUse {
		answer.ArgumentsJSON = event.arguments(printed.Specific.UpdatedInput)
	}
	if message := bounded(printed.SystemMessage); message != "" {
		answer.Warnings = []string{"a " + event.Name + " hook says: " + message}
	}
	return answer, err
}

func bounded(text string) string {
	return plaintext.Storable(plaintext.ClipBytes(strings.TrimSpace(text), maxText))
}
