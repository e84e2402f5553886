package progress

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// DiffPaint gives the colouring for a line of a unified diff, or for each row that the line is wrapped into.
func DiffPaint(line string) func(string) string {
	switch {
	case strings.HasPrefix(line, "+"):
		return func(text string) string { return Paint(ansi.Green, text) }
	case strings.HasPrefix(line, "-"):
		return func(text string) string { return Paint(ansi.Red, text) }
	case strings.HasPrefix(line, "@"), strings.HasPrefix(line, `\`):
		return Faint
	}
	return func(text string) string { return text }
}
