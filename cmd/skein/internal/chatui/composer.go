package chatui

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/rules"
)

// composer is where the person writes: the editor, its menu of completions, and the row below.
type composer struct {
	session *session
	input   editor
	menu    menu
	// complete gives the menu for the word before the cursor.
	complete func(before, word string) menu
	// hint replaces the last row until the next key.
	hint string
}

func (c *composer) suggestions() []choice {
	if before, word := c.input.typed(); before != c.menu.before || word != c.menu.word {
		c.menu = c.complete(before, word)
	}
	if c.menu.dismissed || c.input.recalling() {
		return nil
	}
	return c.menu.choices
}

// retryMenu is for when there are new choices: what was typed meanwhile may match now.
func (c *composer) retryMenu() {
	if len(c.menu.choices) == 0 {
		c.menu = menu{}
	}
}

func (c *composer) rows(width, height int) ([]string, *tea.Position) {
	rows, cursor := c.input.rows(width, max(height/2, 1))
	if c.input.empty() && !c.session.used {
		rows[0] += progress.Faint("Ask anything, or type / for commands")
	}
	rule := progress.Faint(strings.Repeat("─", width-1))
	below := []string{c.footer(width)}
	if len(c.suggestions()) > 0 {
		below = c.menu.rows(width)
	}
	cursor.Y++
	return slices.Concat([]string{rule}, rows, []string{rule}, below), &cursor
}

func (c *composer) footer(width int) string {
	if c.hint != "" && (c.hint != stopping || c.session.busy()) {
		return indent + caution(c.hint)
	}
	paints := map[string]func(string) string{rules.ModeDefault: progress.Faint, rules.ModeAutoEdit: good, rules.ModeYolo: bad}
	paint := paints[c.session.state.ApprovalMode]
	if paint == nil {
		paint = accent
	}
	left := indent + paint(c.session.state.ApprovalMode+" mode") + progress.Faint(" (Shift-Tab) · /help")
	right := report.Clip(cmp.Or(c.session.state.Model, "no model"), 30)
	if c.session.tokens > 0 {
		right += " · " + report.Short(c.session.tokens) + " tokens"
	}
	return left + strings.Repeat(" ", max(width-1-ansi.StringWidth(left+right), 2)) + progress.Faint(right)
}
