package chatui

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/skein/skein/pkg/rules"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

const (
	stopping    = "Stopping. Press Ctrl-C again to quit."
	confirmQuit = "Press Ctrl-C again to quit."
	confirmStop = "Quitting stops the background work. Quit again to go ahead."
)

func (c *chat) press(key tea.KeyPressMsg) {
	name, hint, asking := key.String(), c.hint, c.asking()
	c.hint = ""
	switch {
	case name == "ctrl+o":
		c.unfold()
	case name == "ctrl+c" && c.busy() && hint != stopping:
		c.hint = stopping
		c.interrupt()
	case name == "ctrl+c" && asking == nil && !c.input.empty():
		c.input.take()
	case name == "ctrl+c" && hint == "":
		c.hint = confirmQuit
	case name == "ctrl+c", name == "ctrl+d" && asking == nil && c.input.empty():
		c.quit()
	case asking != nil && asking.armed && (name == "left" || name == "right") && (!asking.writing || asking.words.empty()):
		c.turn(map[string]int{"left": -1, "right": +1}[name])
	case asking != nil && asking.armed:
		c.answer(asking, asking.press(key, c.log.width))
	case asking != nil && (name == "enter" || name == "esc"):
	case name == "shift+tab":
		c.setMode(nextMode(cmp.Or(c.wantedMode, c.state.ApprovalMode)))
	case c.menu.press(name, &c.input, c.suggestions()):
	case name == "esc" && c.busy():
		c.interrupt()
	case name == "enter" && !c.input.continueLine():
		c.submit()
	case name != "enter":
		c.typingInto().press(key, c.log.width)
	}
}

// typingInto is the editor that text goes to. A request does not take keys from someone who is still typing.
func (c *chat) typingInto() *editor {
	if r := c.asking(); r != nil && r.writing && r.armed {
		return &r.words
	} else if r != nil && !r.armed {
		r.shown = time.Now()
	}
	return &c.input
}

// nextMode never leads to yolo, which takes /mode.
func nextMode(mode string) string {
	switch mode {
	case rules.ModeDefault:
		return rules.ModeAutoEdit
	case rules.ModeAutoEdit:
		return rules.ModePlan
	}
	return rules.ModeDefault
}

func (c *chat) submit() {
	text := strings.TrimSpace(c.input.take())
	if text != "" && !c.runCommand(text) {
		c.send(text)
	}
}

func (c *chat) quit() {
	if c.leaving = c.warned || !c.wouldStopWork(); !c.leaving {
		c.hint, c.warned = confirmStop, true
	}
}

func (c *chat) wouldStopWork() bool {
	return !c.OnServer && slices.ContainsFunc(slices.Collect(maps.Values(c.tasks)), (*sessionv1.Task).GetIsBackgrounded)
}

func (c *chat) unfold() {
	if r := c.asking(); r != nil {
		c.log.block(r.body(c.log.width))
	} else if !c.log.unfold() {
		c.hint = "Nothing is folded."
	}
}
