package progress

import (
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/cli"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Bold marks what to read first.
func Bold(text string) string { return ansi.Style{}.Bold().Styled(text) }

// Faint marks what to read last.
func Faint(text string) string { return ansi.Style{}.Faint().Styled(text) }

// Paint keeps to the terminal's own palette, which suits its background without asking what that is.
func Paint(color ansi.BasicColor, text string) string {
	return ansi.Style{}.ForegroundColor(color).Styled(text)
}

// Spinner is the mark of work in progress.
func Spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return Paint(ansi.Cyan, string(frames[now.UnixMilli()/FrameEvery.Milliseconds()%int64(len(frames))]))
}

// Log is a log line as it is printed above the tree.
func Log(line *runnerv1.LogLine) string {
	if line.GetWarning() {
		return "warning: " + cli.Indent(line.GetText(), "  ")
	}
	return "› " + cli.Indent(line.GetText(), "  ")
}

func pad(text string, width int) string {
	text = ansi.Truncate(text, width, "…")
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// elide shortens text in the middle, since labels of one fan-out often differ only at the end.
func elide(text string, width int) string {
	excess := ansi.StringWidth(text) - width
	if excess <= 0 {
		return text
	}
	head := width * 2 / 5
	return ansi.Truncate(text, head, "") + ansi.TruncateLeft(text, head+excess+1, "…")
}
