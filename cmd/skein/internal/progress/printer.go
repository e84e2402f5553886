package progress

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// Margin is how many rows of the screen a view must leave free for a Printer.
const Margin = 3

// Printer prints above a live view, in order. Bubble Tea garbles the screen when what it prints
// at once does not fit there together with the view, so this prints Margin rows at a time.
type Printer struct {
	queue []string
	busy  bool
}

// Printed is the message on which to call Done.
type Printed struct{}

// Add queues text, which must already be safe for a terminal.
func (p *Printer) Add(text string) { p.queue = append(p.queue, text) }

// Idle reports whether all that was added is on the screen.
func (p *Printer) Idle() bool { return !p.busy && len(p.queue) == 0 }

// Done records that the last Flush has finished.
func (p *Printer) Done() { p.busy = false }

// Flush prints what is queued, unless an earlier Flush is still at work.
func (p *Printer) Flush(width int) tea.Cmd {
	if p.busy || len(p.queue) == 0 {
		return nil
	}
	rows := Wrap(strings.Join(p.queue, "\n"), width)
	p.queue, p.busy = nil, true
	var steps []tea.Cmd
	for chunk := range slices.Chunk(rows, Margin) {
		steps = append(steps, tea.Println(cmp.Or(strings.Join(chunk, "\n"), " "))) // an empty string is not printed
	}
	return tea.Sequence(append(steps, func() tea.Msg { return Printed{} })...)
}

// Wrap breaks text into rows of at most width columns, at spaces where it can.
func Wrap(text string, width int) []string {
	text = strings.ReplaceAll(text, "\t", "    ")
	return strings.Split(ansi.Hardwrap(ansi.Wordwrap(text, width, ""), width, true), "\n")
}
