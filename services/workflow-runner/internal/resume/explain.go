package resume

import (
	"fmt"
	"strings"

	"github.com/skein/skein/pkg/plaintext"
)

// maxSummaryBytes bounds each refused call in a note.
const maxSummaryBytes = 2000

// Explain tells the user why a call runs live. writer is the label of the last writer that its lane follows.
func (p Plan) Explain(writer string) string {
	switch p.Reason {
	case reasonNew:
		return "new to this attempt"
	case reasonFailed:
		return "failed last time"
	case reasonInterrupted:
		return "interrupted last time"
	case reasonRefused:
		return "refused last time, and may now run: " + p.Allowed[0].GetAction().GetSummary()
	case reasonForced:
		return "forced to run afresh"
	}
	if p.Cause != "" {
		return "stale: " + p.Cause
	}
	if p.superseded && p.Record.GetStandsFor() != 0 {
		return "stale: the same exec() ran in an earlier attempt, with other text or another time limit"
	}
	if p.superseded {
		return "stale after another version of the script changed files"
	}
	return fmt.Sprintf("stale after %q changed files", writer)
}

// Note tells an agent that goes on from its transcript what has changed, given what Explain said.
// It is empty for one that was only cut off.
func (p Plan) Note(explanation string) string {
	var news strings.Builder
	switch {
	case p.Step == Restart && p.Reason == reasonStale:
		news.WriteString("Your earlier answer may be out of date: " + explanation + ".\n")
	case p.Step == Restart:
		news.WriteString("Your earlier try ended without an accepted answer.\n")
	}
	if p.Step != Afresh && len(p.Allowed) > 0 {
		news.WriteString("The permissions have changed. These calls were refused and never ran, and you may now make them:\n")
		for _, refusal := range p.Allowed {
			action := refusal.GetAction()
			fmt.Fprintf(&news, "- %s: %s\n", action.GetTool(), plaintext.ClipBytes(action.GetSummary(), maxSummaryBytes))
		}
	}
	if news.Len() == 0 {
		return ""
	}
	return "The workflow was resumed. " + news.String() +
		"What you did above has been done, and its effects remain. Look at the present state, do only what is still needed, " +
		"and do not repeat anything that must happen once, such as a push, a message or a pull request. " +
		"Then give your final answer again, in full."
}
