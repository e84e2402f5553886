package chatui

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/fspath"
)

const menuRows = 8

// choice is a command, or a value for one.
type choice struct{ text, hint, description string }

// menu completes the word before the cursor. It starts afresh whenever that changes.
type menu struct {
	before, word     string
	choices          []choice
	selected         int
	moved, dismissed bool
}

// matching lists what starts with the word, and then what holds its part after the stem.
func matching(all []choice, stem, word string) []choice {
	var starts, holds []choice
	part := strings.ToLower(word[len(stem):])
	for _, candidate := range all {
		switch text := strings.ToLower(candidate.text[len(stem):]); {
		case text == part:
			starts = slices.Insert(starts, 0, candidate)
		case strings.HasPrefix(text, part):
			starts = append(starts, candidate)
		case strings.Contains(text, part):
			holds = append(holds, candidate)
		}
	}
	return append(starts, holds...)
}

// paths completes one folder at a time, as a shell does.
func paths(workspace, word string) []choice {
	folder, name := filepath.Split(word[1:])
	entries, _ := os.ReadDir(fspath.Abs(workspace, folder)) // a folder that cannot be read offers nothing
	var all []choice
	for _, entry := range entries {
		if text := "@" + folder + entry.Name(); utf8.ValidString(text) && (name != "" || entry.Name()[0] != '.') {
			if entry.IsDir() {
				text += "/"
			}
			all = append(all, choice{text: text})
		}
	}
	return matching(all, "@"+folder, word)
}

// press reports whether the key is used up. Enter completes, and goes on to send unless there is more to type.
func (m *menu) press(key string, input *editor, choices []choice) bool {
	if len(choices) == 0 {
		return false
	}
	chosen := choices[m.selected]
	switch {
	case key == "up":
		m.selected, m.moved = (m.selected+len(choices)-1)%len(choices), true
	case key == "down":
		m.selected, m.moved = (m.selected+1)%len(choices), true
	case key == "esc":
		m.dismissed = true
	case key != "tab" && key != "enter", key == "enter" && (chosen.text == m.word || m.word == "" && !m.moved):
		return false
	case strings.HasSuffix(chosen.text, "/"):
		input.complete(chosen.text)
	default:
		input.complete(chosen.text + " ")
		return key == "tab" || chosen.hint != "" || chosen.text[0] == '@'
	}
	return true
}

func (m *menu) rows(width int) []string {
	first := max(m.selected-menuRows+1, 0)
	return choiceRows(m.choices[first:min(first+menuRows, len(m.choices))], m.selected-first, width)
}

func choiceRows(choices []choice, selected, width int) []string {
	rows, column := make([]string, len(choices)), 0
	for _, c := range choices {
		column = max(column, min(ansi.StringWidth(cli.Line(c.text+" "+c.hint)), width*2/5))
	}
	for i, c := range choices {
		name := "  " + cli.Line(c.text)
		if i == selected {
			name = accent("› " + cli.Line(c.text))
		}
		name += progress.Faint(" " + cli.Line(c.hint))
		name += strings.Repeat(" ", max(column+4-ansi.StringWidth(name), 1))
		rows[i] = ansi.Truncate(name+progress.Faint(report.Clip(c.description, width)), width, "…")
	}
	return rows
}
