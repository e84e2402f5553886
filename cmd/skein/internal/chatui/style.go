package chatui

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/markdown"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/pkg/plaintext"
)

// indent is as wide as a mark. Only Skein's own marks start a row, so no text can pass for one.
const indent = "  "

func accent(text string) string  { return progress.Paint(ansi.Cyan, text) }
func good(text string) string    { return progress.Paint(ansi.Green, text) }
func bad(text string) string     { return progress.Paint(ansi.Red, text) }
func caution(text string) string { return progress.Paint(ansi.Yellow, text) }
func plain(text string) string   { return text }

func hang(mark string, rows []string) []string { return markdown.Hang(mark, indent, rows) }

// wrap makes outside text safe, and paints each row by itself.
func wrap(text string, width int, paint func(string) string) []string {
	rows := markdown.Wrap(strings.TrimRight(cli.Text(text), "\n"), width)
	for i, row := range rows {
		rows[i] = paint(row)
	}
	return rows
}

// diff colours lines by their first character.
func diff(text string, width int) (rows []string) {
	for line := range strings.Lines(text) {
		rows = append(rows, wrap(line, width, progress.DiffPaint(line))...)
	}
	return rows
}

// fold keeps the first rows, and says how many are left.
func fold(rows []string, limit int) []string {
	if len(rows) <= limit {
		return rows
	}
	kept := max(limit-1, 0)
	return append(rows[:kept:kept], progress.Faint(fmt.Sprintf("… %s (Ctrl-O)", plaintext.Count(len(rows)-kept, "more line"))))
}
