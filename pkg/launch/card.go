package launch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// UsageBanner goes above the first card that a person sees.
const UsageBanner = "A workflow can start many agents and use far more tokens than a normal turn."

const (
	maxCardRows = 12
	maxCardLine = 500
)

// card is what a person reads before approving a launch.
type card struct {
	call call
	// saved is nil for an inline script.
	saved  *configv1.Workflow
	source string
	report script.Report
	args   string
}

// render gives the whole script, since all of it is being approved.
func (c card) render() (summary, detail string) {
	var lines []string
	add := func(format string, args ...any) {
		// A script's own words must not pass for further lines of the card.
		line := strings.NewReplacer("\n", " ", "\r", " ", "\u2028", " ", "\u2029", " ").Replace(fmt.Sprintf(format, args...))
		lines = append(lines, plaintext.ClipRunes(line, maxCardLine))
	}
	meta := c.report.Meta
	if c.saved == nil || c.saved.Generated {
		add("Generated workflow script: %s", cmp.Or(meta.GetName(), "unnamed"))
	} else {
		add("Saved workflow: %s", cmp.Or(c.call.name, c.call.scriptPath))
	}
	if meta != nil {
		add("%s: %s", meta.Name, meta.Description)
	}
	if c.saved != nil {
		add("Loaded from: %s", c.saved.Path)
	}
	list(add, "Phases", meta.GetPhases(), func(phase *scriptv1.PhaseMeta) string { return joinGiven(": ", phase.Title, phase.Detail) })
	list(add, "agent() calls, each of which may run many times", c.report.Sites, func(site script.Site) string {
		return joinGiven(" · ", fmt.Sprintf("line %d", site.Line), site.Label, site.Phase, site.AgentType, site.Model)
	})
	if c.call.resumeID != "" {
		add("Resumes: %s%s", c.call.resumeID, c.repeats())
	}
	if c.args != "" {
		add("Args: %s", plaintext.ClipRunes(c.args, maxArgs))
	}
	if c.saved != nil {
		add("SHA-256: %s", c.saved.Digest)
	}
	return Printable(lines[0]), Printable(strings.Join(lines, "\n") + "\n\n" + c.source)
}

func (c card) repeats() string {
	switch {
	case c.call.freshAll:
		return ", running every agent again"
	case len(c.call.fresh) > 0:
		return ", running these again: " + strings.Join(c.call.fresh, ", ")
	case c.call.keep:
		return ", keeping its results even if files changed"
	case c.call.recheck:
		return ", rechecking its results against the changed files"
	}
	return ""
}

func list[T any](add func(string, ...any), title string, items []T, row func(T) string) {
	if len(items) == 0 {
		return
	}
	add("%s:", title)
	for _, item := range items[:min(len(items), maxCardRows)] {
		add("  %s", row(item))
	}
	if more := len(items) - maxCardRows; more > 0 {
		add("  and %d more", more)
	}
}

func joinGiven(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// Printable drops what could redraw a terminal or reorder text. Whatever ends
// a line in JavaScript ends one here, so no code can hide at the end of a comment.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\r', r == '\u2028', r == '\u2029':
			return '\n'
		case r != '\t' && unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}
