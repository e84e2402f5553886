// Package markdown draws Markdown on a terminal as it arrives. It works a line at a time, because
// what has gone into the scrollback cannot be drawn again. What it does not know stays as it was written.
package markdown

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
)

const (
	minWidth = 8
	// maxPreview bounds the work of a frame while a very long line arrives.
	maxPreview   = 8 << 10
	maxTableRows = 200
)

// Stream is one text. The zero value is ready.
type Stream struct {
	partial []byte
	blocks
}

// blocks is what one line leaves for the next.
type blocks struct {
	// fence opened the code block that the line is in.
	fence string
	table []string
	// gap is an empty line that is drawn only if something follows it.
	started, gap bool
}

// Render draws a whole text.
func Render(text string, width int) []string {
	var s Stream
	return append(s.Write(text, width), s.Close(width)...)
}

// Write takes more text, and returns the rows that can no longer change.
func (s *Stream) Write(text string, width int) (rows []string) {
	for line := range strings.Lines(cli.Text(text)) {
		line, complete := strings.CutSuffix(line, "\n")
		if s.partial = append(s.partial, line...); complete {
			rows = append(rows, s.line(string(s.partial), max(width, minWidth))...)
			s.partial = s.partial[:0]
		}
	}
	return rows
}

// Preview draws what Write has held back.
func (s *Stream) Preview(width int) []string {
	tail := strings.ToValidUTF8(string(s.partial[max(len(s.partial)-maxPreview, 0):]), "")
	draft := Stream{partial: []byte(tail), blocks: s.blocks}
	draft.table = slices.Clip(draft.table)
	return draft.Close(width)
}

// Close returns the last rows, and makes the stream ready for another text.
func (s *Stream) Close(width int) (rows []string) {
	if len(s.partial) > 0 {
		rows = s.Write("\n", width)
	}
	rows = append(rows, s.endTable(max(width, minWidth))...)
	*s = Stream{}
	return rows
}

func (b *blocks) line(line string, width int) []string {
	line = strings.ReplaceAll(line, "\t", "    ")
	text := strings.TrimSpace(line)
	if b.fence != "" {
		if strings.HasPrefix(text, b.fence) && strings.Trim(text, b.fence[:1]) == "" {
			b.fence = ""
			return nil
		}
		bar := progress.Faint("│ ")
		return b.emit(Hang(bar, bar, strings.Split(ansi.Hardwrap(line, width-2, true), "\n")))
	}
	if strings.HasPrefix(text, "|") && len(b.table) < maxTableRows {
		b.table = append(b.table, text)
		return nil
	}
	rows := b.endTable(width)
	if b.fence = openingFence(text); b.fence != "" {
		return rows
	}
	if text == "" {
		b.gap = b.started
		return rows
	}
	return append(rows, b.emit(prose(line, width))...)
}

func (b *blocks) emit(rows []string) []string {
	if b.gap {
		rows = slices.Insert(rows, 0, "")
	}
	b.started, b.gap = true, false
	return rows
}

func (b *blocks) endTable(width int) []string {
	lines := b.table
	if b.table = nil; len(lines) == 0 {
		return nil
	}
	return b.emit(table(lines, width))
}

func openingFence(text string) string {
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return ""
	}
	info := strings.TrimLeft(text, text[:1])
	if text[0] == '`' && strings.Contains(info, "`") {
		return ""
	}
	return text[:len(text)-len(info)]
}

func prose(line string, width int) []string {
	text := strings.TrimSpace(line)
	indent := indentation(line, width/3)
	marker, rest, _ := strings.Cut(text, " ")
	first, later, look := indent, indent, look(0)
	switch {
	case isRule(text):
		return []string{progress.Faint(strings.Repeat("─", min(width, 40)))}
	case rest != "" && len(marker) <= 6 && strings.Trim(marker, "#") == "":
		if text, look = strings.TrimSpace(rest), bold; len(marker) == 1 {
			look |= underlined
		}
	case marker == ">":
		first = indent + progress.Faint("▎ ")
		text, later, look = rest, first, italic
	case rest != "" && (marker == "-" || marker == "*" || marker == "+"):
		marker, text = bullet(strings.TrimSpace(rest))
		first, later = indent+marker+" ", indent+"  "
	case rest != "" && isNumber(marker) && len(marker) < width/3:
		text, first, later = strings.TrimSpace(rest), indent+marker+" ", indent+strings.Repeat(" ", len(marker)+1)
	}
	return Hang(first, later, flow(inline(text, look), width-ansi.StringWidth(first)))
}

func isRule(text string) bool {
	marks := strings.ReplaceAll(text, " ", "")
	return len(marks) >= 3 && strings.Contains("-*_", marks[:1]) && strings.Trim(marks, marks[:1]) == ""
}

func isNumber(marker string) bool {
	rest := strings.TrimLeft(marker, "0123456789")
	return rest != marker && (rest == "." || rest == ")")
}

func bullet(item string) (mark, text string) {
	if text, ok := strings.CutPrefix(item, "[ ] "); ok {
		return "☐", text
	}
	if text, ok := strings.CutPrefix(item, "[x] "); ok {
		return "☑", text
	}
	return "•", item
}

// Wrap breaks plain text, which must be safe for a terminal, into rows. Each keeps its line's indentation.
func Wrap(text string, width int) (rows []string) {
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\t", "    "), "\n") {
		indent := indentation(line, width/2)
		rows = append(rows, Hang(indent, indent, flow([]span{{text: strings.TrimLeft(line, " ")}}, width-len(indent)))...)
	}
	return rows
}

func indentation(line string, most int) string {
	return line[:min(len(line)-len(strings.TrimLeft(line, " ")), most)]
}

// Hang puts one prefix before the first row, and another before the rest.
func Hang(first, later string, rows []string) []string {
	hung := make([]string, len(rows))
	for i, row := range rows {
		hung[i], first = first+row, later
	}
	return hung
}
