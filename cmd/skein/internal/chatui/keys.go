package chatui

import (
	"cmp"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/skein/skein/pkg/rules"
)

const (
	stopping    = "Stopping. Press Ctrl-C again to quit."
	confirmQuit = "Press Ctrl-C again to quit."
	confirmStop = "Quitting stops the background work. Quit again to go ahead."
)

// keyboard sends each key to the request in front, the menu or the editor.
type keyboard struct {
	session  *session
	inbox    *inbox
	composer *composer
	commands *commands
	exit     *exit
	log      *transcript
}

func (k keyboard) press(key tea.KeyPressMsg) {
	name, hint, asking := key.String(), k.composer.hint, k.inbox.asking()
	k.composer.hint = ""
	switch {
	case name == "ctrl+o":
		k.unfold()
	case name == "ctrl+c" && k.session.busy() && hint != stopping:
		k.composer.hint = stopping
		k.interrupt()
	case name == "ctrl+c" && asking == nil && !k.composer.input.empty():
		k.composer.input.take()
	case name == "ctrl+c" && hint == "":
		k.composer.hint = confirmQuit
	case name == "ctrl+c", name == "ctrl+d" && asking == nil && k.composer.input.empty():
		k.composer.hint = k.exit.quit()
	case asking != nil && asking.armed && (name == "left" || name == "right") && (!asking.writing || asking.words.empty()):
		k.inbox.turn(map[string]int{"left": -1, "right": +1}[name])
	case asking != nil && asking.armed:
		k.session.answer(asking, asking.press(key, k.log.width))
	case asking != nil && (name == "enter" || name == "esc"):
	case name == "shift+tab":
		k.session.setMode(nextMode(cmp.Or(k.session.wantedMode, k.session.state.ApprovalMode)))
	case k.composer.menu.press(name, &k.composer.input, k.composer.suggestions()):
	case name == "esc" && k.session.busy():
		k.interrupt()
	case name == "enter" && !k.composer.input.continueLine():
		k.commands.submit(k.composer.input.take())
	case name != "enter":
		k.typingInto().press(key, k.log.width)
	}
}

// typingInto is the editor that text goes to. A request does not take keys from someone who is still typing.
func (k keyboard) typingInto() *editor {
	if r := k.inbox.asking(); r != nil && r.writing && r.armed {
		return &r.words
	} else if r != nil && !r.armed {
		r.shown = time.Now()
	}
	return &k.composer.input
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

func (k keyboard) unfold() {
	if r := k.inbox.asking(); r != nil {
		k.log.block(r.body(k.log.width))
	} else if !k.log.unfold() {
		k.composer.hint = "Nothing is folded."
	}
}

// interrupt stops the turn. The prompts behind it come back to be edited.
func (k keyboard) interrupt() {
	for _, text := range slices.Backward(k.session.interrupt()) {
		k.composer.input.restore(text)
	}
}
