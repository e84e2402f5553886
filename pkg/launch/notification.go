package launch

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/plaintext"
)

// Summary says in one line how the run ended.
func (r *Report) Summary() string {
	summary := fmt.Sprintf("Workflow %s %s", plaintext.Quote(r.Run.Name), plaintext.EnumWord(r.Run.GetStatus()))
	if n := r.Run.FailureCount; n > 0 {
		summary += fmt.Sprintf(" (failures: %d)", n)
	}
	return summary
}

// Notification tells the model of a background run that has stopped.
func (r *Report) Notification() string {
	run, agents := r.Run, r.Run.GetAgents()
	result := "Error: " + r.cause()
	if r.Completed() {
		result = r.value()
	}
	elements := []string{
		Element("result", result),
		Element("usage", fmt.Sprintf(
			"agents_dispatched=%d agents_succeeded=%d agents_cached=%d agents_failed=%d agents_cancelled=%d "+
				"agents_respawned=%d tokens_spent=%d duration_ms=%d",
			agents.GetDispatched(), agents.GetCompleted(), agents.GetCached(),
			agents.GetFailed(), agents.GetCancelled(), agents.GetRespawned(),
			run.GetUsage().GetOutputTokens(), run.WorkingTime(time.Now()).Milliseconds())),
	}
	if run.FailureCount > 0 {
		elements = append(elements, Element("failures", strings.Join(r.failures(), "\n")))
	}
	if len(run.Warnings) > 0 {
		elements = append(elements, Element("warnings", strings.Join(r.warnings(), "\n")))
	}

	advice := strings.TrimSpace("Each agent's transcript: " + showCommand(run) + "\n" + r.heldAdvice())
	call := r.resumeCall(r.gate.Background)
	switch {
	case call != "":
		advice += "\nTo go on, reusing what finished: " + call
	case !r.Completed():
		advice += "\n" + OnlyStarter + "."
	}
	tag := "recovery"
	if r.Completed() {
		tag = "diagnostics"
	}
	return TaskNotification("workflow", run.Id, plaintext.EnumWord(run.GetStatus()), r.Summary(), append(elements, Element(tag, advice))...)
}

// TaskNotification wraps news of any background work. Each of more is an Element.
func TaskNotification(kind, id, status, summary string, more ...string) string {
	elements := []string{Element("kind", kind), Element("task-id", id), Element("status", status), Element("summary", summary)}
	elements = append(elements, more...)
	return "<task-notification>\n" + strings.Join(elements, "\n") + "\n</task-notification>"
}

// Element puts text in a tag that the text cannot close.
func Element(tag, text string) string { return "<" + tag + ">" + Escape(text) + "</" + tag + ">" }

// Escape makes text safe between XML tags. Quotes stay, so a call in it can be copied.
func Escape(text string) string { return escaper().Replace(text) }

var escaper = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;") })
