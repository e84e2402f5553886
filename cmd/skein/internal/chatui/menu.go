package chatui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
)

const menuRows = 8

// choice is a command, or a value for one.
type choice struct{ text, hint, description string }

// menu completes what is typed. Its state holds for one draft, and starts afresh when that changes.
type menu struct {
	draft            string
	selected         int
	moved, dismissed bool
}

// suggestions lists what starts with the word that is typed, and then what holds it.
func (c *chat) suggestions() []choice {
	draft := c.input.shown()
	if draft != c.menu.draft {
		c.menu = menu{draft: draft}
	}
	if !strings.HasPrefix(draft, "/") || c.menu.dismissed || c.input.recalling() {
		return nil
	}
	all, word := c.allCommands(), draft
	if command, rest, ok := strings.Cut(draft, " "); ok {
		all, word = c.values(command), rest
	}
	var starts, holds []choice
	word = strings.ToLower(word)
	for _, candidate := range all {
		switch text := strings.ToLower(candidate.text); {
		case text == word:
			starts = slices.Insert(starts, 0, candidate)
		case strings.HasPrefix(text, word):
			starts = append(starts, candidate)
		case strings.Contains(text, strings.TrimPrefix(word, "/")):
			holds = append(holds, candidate)
		}
	}
	c.menu.selected = max(min(c.menu.selected, len(starts)+len(holds)-1), 0)
	return append(starts, holds...)
}

// press reports whether the key is used up. Enter completes, and goes on to send unless there is more to type.
func (m *menu) press(key string, input *editor, choices []choice) bool {
	if len(choices) == 0 {
		return false
	}
	chosen, start := choices[m.selected], m.draft[:strings.IndexByte(m.draft, ' ')+1]
	switch key {
	case "up":
		m.selected, m.moved = (m.selected+len(choices)-1)%len(choices), true
	case "down":
		m.selected, m.moved = (m.selected+1)%len(choices), true
	case "esc":
		m.dismissed = true
	case "tab":
		input.set(start + chosen.text + " ")
	case "enter":
		if start+chosen.text == m.draft || start == m.draft && !m.moved {
			return false
		}
		if input.set(start + chosen.text); chosen.hint == "" {
			return false
		}
		input.insert(" ")
	default:
		return false
	}
	return true
}

func (m *menu) rows(choices []choice, width int) []string {
	first := max(m.selected-menuRows+1, 0)
	return choiceRows(choices, m.selected, width)[first:min(first+menuRows, len(choices))]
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
