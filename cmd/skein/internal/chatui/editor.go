package chatui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/plaintext"
)

// A paste beyond either size is shown as one mark.
const (
	maxPasteLines = 8
	maxPasteBytes = 1000
)

// unit is what the cursor steps over: a character, or a long paste.
type unit struct {
	text, shown string
	width       int
}

// editor is a prompt of several lines. The zero value is ready.
type editor struct {
	units  []unit
	cursor int
	killed []unit

	history []string
	// back is how many prompts back the editor is, with the draft set aside.
	back  int
	draft []unit
}

func (e *editor) empty() bool     { return len(e.units) == 0 }
func (e *editor) recalling() bool { return e.back > 0 }

// typed is the draft up to the cursor, in two parts: the last word, and what comes before it.
func (e *editor) typed() (before, word string) {
	shown, start := func(u unit) string { return u.shown }, e.wordStart()
	return join(e.units[:start], shown), join(e.units[start:e.cursor], shown)
}

func join(units []unit, part func(unit) string) string {
	var text strings.Builder
	for _, u := range units {
		text.WriteString(part(u))
	}
	return text.String()
}

// take empties the editor, and keeps its text in the history.
func (e *editor) take() string {
	text := join(e.units, func(u unit) string { return u.text })
	e.remember(text)
	e.units, e.cursor, e.back = nil, 0, 0
	return text
}

func (e *editor) remember(text string) {
	if strings.TrimSpace(text) != "" && (len(e.history) == 0 || e.history[len(e.history)-1] != text) {
		e.history = append(e.history, text)
	}
}

func (e *editor) set(text string) {
	e.units, e.cursor = nil, 0
	e.paste(text)
}

// restore puts a prompt that was not sent before what has been typed since.
func (e *editor) restore(text string) {
	if e.cursor = 0; !e.empty() {
		text += "\n"
	}
	e.paste(text)
	e.cursor = len(e.units)
}

func (e *editor) paste(text string) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "").Replace(plaintext.Valid(text))
	lines := strings.Count(strings.TrimRight(text, "\n"), "\n") + 1
	if lines <= maxPasteLines && len(text) <= maxPasteBytes {
		e.insert(text)
		return
	}
	mark := fmt.Sprintf("[pasted %s]", plaintext.Count(lines, "line"))
	e.replace(e.cursor, e.cursor, unit{text, accent(mark), len(mark)})
}

func (e *editor) insert(text string) {
	var units []unit
	for text != "" {
		cluster, _ := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
		shown := strings.ReplaceAll(cli.Text(cluster), "\t", "    ")
		units, text = append(units, unit{cluster, shown, ansi.StringWidth(shown)}), text[len(cluster):]
	}
	e.replace(e.cursor, e.cursor, units...)
}

func (e *editor) replace(from, to int, with ...unit) {
	e.units, e.cursor = slices.Replace(e.units, from, to, with...), from+len(with)
}

func (e *editor) kill(from, to int) {
	e.killed = slices.Clone(e.units[from:to])
	e.replace(from, to)
}

// wordStart is where the word before the cursor begins.
func (e *editor) wordStart() int { return e.skip(e.cursor, -1, inWord) }

// complete replaces the word before the cursor.
func (e *editor) complete(word string) {
	e.replace(e.wordStart(), e.cursor)
	e.insert(word)
}

// continueLine turns a backslash before the cursor into a line break.
func (e *editor) continueLine() bool {
	found := e.cursor > 0 && e.units[e.cursor-1].text == `\`
	if found {
		e.replace(e.cursor-1, e.cursor)
		e.insert("\n")
	}
	return found
}

func (e *editor) press(key tea.KeyPressMsg, width int) {
	before, after := max(e.cursor-1, 0), min(e.cursor+1, len(e.units))
	switch key.String() {
	case "left", "ctrl+b":
		e.cursor = before
	case "right", "ctrl+f":
		e.cursor = after
	case "alt+left", "ctrl+left", "alt+b":
		e.cursor = e.word(-1)
	case "alt+right", "ctrl+right", "alt+f":
		e.cursor = e.word(1)
	case "home", "ctrl+a":
		e.cursor = e.skip(e.cursor, -1, inLine)
	case "end", "ctrl+e":
		e.cursor = e.skip(e.cursor, 1, inLine)
	case "up", "ctrl+p":
		e.climb(-1, width)
	case "down", "ctrl+n":
		e.climb(1, width)
	case "backspace", "shift+backspace", "ctrl+h":
		e.replace(before, e.cursor)
	case "delete", "ctrl+d":
		e.replace(e.cursor, after)
	case "ctrl+w", "alt+backspace", "ctrl+backspace":
		e.kill(e.word(-1), e.cursor)
	case "alt+d":
		e.kill(e.cursor, e.word(1))
	case "ctrl+u":
		e.kill(min(e.skip(e.cursor, -1, inLine), before), e.cursor)
	case "ctrl+k":
		e.kill(e.cursor, max(e.skip(e.cursor, 1, inLine), after))
	case "ctrl+y":
		e.replace(e.cursor, e.cursor, e.killed...)
	case "ctrl+j", "alt+enter", "shift+enter":
		e.insert("\n")
	default:
		e.insert(plaintext.Valid(key.Text))
	}
}

func inLine(u unit) bool  { return u.text != "\n" }
func inWord(u unit) bool  { return !isSpace(u) }
func isSpace(u unit) bool { return strings.TrimSpace(u.text) == "" }

// skip moves from a position, one way, over the units that match.
func (e *editor) skip(at, step int, matches func(unit) bool) int {
	for next := at + min(step, 0); next >= 0 && next < len(e.units) && matches(e.units[next]); next += step {
		at += step
	}
	return at
}

func (e *editor) word(step int) int {
	return e.skip(e.skip(e.cursor, step, isSpace), step, inWord)
}

// climb goes a row up or down, and from the first or last row into the history.
func (e *editor) climb(step, width int) {
	places := e.layout(width)
	from, found := places[e.cursor], false
	for i, p := range places {
		if p.Y == from.Y+step && p.X <= from.X {
			e.cursor, found = i, true
		}
	}
	back := e.back - step
	if found || back < 0 || back > len(e.history) {
		return
	}
	if e.back == 0 {
		e.draft = e.units
	}
	if e.back = back; back == 0 {
		e.units, e.cursor = e.draft, len(e.draft)
	} else {
		e.set(e.history[len(e.history)-back])
	}
}

// layout places each unit, and the end, on the rows after the prompt's mark. Rows break between words.
func (e *editor) layout(width int) []tea.Position {
	width -= len(indent) + 1
	places := make([]tea.Position, 0, len(e.units)+1)
	var at tea.Position
	for i, u := range e.units {
		needed := u.width
		if i > 0 && isSpace(e.units[i-1]) {
			for j := i + 1; j < len(e.units) && !isSpace(e.units[j]) && !isSpace(u); j++ {
				needed += e.units[j].width
			}
		}
		if needed > width {
			needed = u.width
		}
		if at.X > 0 && at.X+needed > width && (u.text != " " || at.X > width) && inLine(u) {
			at = tea.Position{Y: at.Y + 1}
		}
		places = append(places, at)
		if at.X += u.width; !inLine(u) {
			at = tea.Position{Y: at.Y + 1}
		}
	}
	return append(places, at)
}

// rows draws at most height rows around the cursor.
func (e *editor) rows(width, height int) (rows []string, cursor tea.Position) {
	places := e.layout(width)
	rows = make([]string, places[len(e.units)].Y+1)
	for i, u := range e.units {
		if inLine(u) {
			rows[places[i].Y] += u.shown
		}
	}
	rows, cursor = hang(accent("❯ "), rows), places[e.cursor]
	first := max(cursor.Y-height+1, 0)
	return rows[first:min(first+height, len(rows))], tea.Position{X: min(cursor.X+len(indent), width-1), Y: cursor.Y - first}
}
