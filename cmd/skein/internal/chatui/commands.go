package chatui

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/rules"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// ownCommands never reach the session.
func ownCommands() []choice {
	return []choice{
		{"/help", "", "Show the commands and keys"},
		{"/mode", "[mode]", "Show or set what may be done unasked"},
		{"/plan", "[prompt]", "Turn plan mode on"},
		{"/model", "[model]", "Show or set the model"},
		{"/stop", "[id]", "Stop background work: one agent or run, or all"},
		{"/new", "", "Start a new session"},
		{"/clear", "", "The same as /new"},
		{"/resume", "[session]", "Go on with another of this project's sessions"},
		{"/quit", "", "Leave"},
	}
}

func isOwn(name string) bool {
	return slices.ContainsFunc(ownCommands(), func(own choice) bool { return own.text == name })
}

// commands runs what the person submits, and completes what they type.
type commands struct {
	session  *session
	composer *composer
	exit     *exit
	log      *transcript
	picker   *sessionPicker
}

func (c *commands) submit(text string) {
	if text = strings.TrimSpace(text); text != "" && !c.run(text) {
		c.send(text)
	}
}

func (c *commands) send(text string) {
	c.exit.warned = false
	c.session.send(text, func() { c.composer.input.restore(text) })
}

func (c *commands) complete(before, word string) menu {
	m := menu{before: before, word: word}
	switch {
	case strings.HasPrefix(word, "@") && !c.exit.onServer:
		m.choices = paths(c.session.workspace, word)
	case strings.HasPrefix(word, "/") && before == "":
		m.choices = matching(c.all(), "/", word)
	case strings.TrimSpace(before) == "/resume":
		m.choices, m.moved = c.picker.choices(word), true // so Enter takes the first
	default:
		m.choices = matching(c.values(strings.TrimSpace(before)), "", word)
	}
	return m
}

// all gives a second slash to a workflow or skill whose name is taken.
func (c *commands) all() []choice {
	all := ownCommands()
	for _, command := range c.session.commands {
		name := "/" + command.Name
		if isOwn(name) && command.Meta.GetSource() == "builtin" {
			continue // the terminal has its own form of it
		} else if isOwn(name) {
			name = "/" + name
		}
		all = append(all, choice{name, command.Input.GetHint(), command.Description})
	}
	return all
}

// run reports whether it has dealt with the text.
func (c *commands) run(text string) bool {
	name := strings.Fields(text)[0]
	switch rest := strings.TrimSpace(text[len(name):]); name {
	case "/help":
		c.help()
	case "/mode", "/model":
		c.choose(name, rest)
	case "/plan":
		if c.session.setMode(rules.ModePlan); rest != "" {
			c.send(rest)
		}
	case "/stop":
		c.stop(rest)
	case "/new", "/clear":
		c.exit.switchTo(Next{Again: true})
	case "/resume":
		c.picker.resume(rest)
	case "/quit":
		c.composer.hint = c.exit.quit()
	default:
		shadowed := strings.HasPrefix(name, "/") && isOwn(name[1:])
		if shadowed {
			c.send(text[1:])
		}
		return shadowed
	}
	return true
}

func (c *commands) help() {
	c.log.block(choiceRows(c.all(), -1, c.log.width))
	c.log.block(choiceRows([]choice{
		{"Enter", "", "Send; during a turn, queue"},
		{"Ctrl-J, Alt-Enter", "", `New line; so do Shift-Enter and \ Enter`},
		{"↑ ↓", "", "Earlier prompts"},
		{"Tab", "", "Complete a /command or an @path"},
		{"!command", "", "Run a shell command; the model sees its output later"},
		{"← →", "", "Turn to another open request"},
		{"Shift-Tab", "", "Switch between default, auto-edit and plan mode"},
		{"Esc", "", "Stop the turn"},
		{"Ctrl-O", "", "Print in full what was folded, the latest first"},
		{"Ctrl-C", "", "Stop the turn, clear the prompt, or (twice) quit"},
	}, -1, c.log.width))
}

// values are what a command takes, where that is a list.
func (c *commands) values(command string) (values []choice) {
	switch command {
	case "/mode":
		for _, mode := range cli.Modes() {
			values = append(values, choice{mode.ID, "", mode.Description})
		}
	case "/model":
		for _, id := range c.session.state.AvailableModels {
			values = append(values, choice{text: id})
		}
	case "/stop":
		for _, id := range slices.Sorted(maps.Keys(c.session.tasks)) {
			values = append(values, choice{id, "", c.session.tasks[id].Label})
		}
	}
	return values
}

func (c *commands) choose(command, value string) {
	switch {
	case value == "":
		values := c.values(command)
		current := map[string]string{"/mode": c.session.state.ApprovalMode, "/model": c.session.state.Model}[command]
		at := slices.IndexFunc(values, func(v choice) bool { return v.text == current })
		c.log.block(append(choiceRows(values, at, c.log.width), progress.Faint(fmt.Sprintf("  To change it: %s NAME", command))))
	case command == "/mode":
		c.session.setMode(value)
	default:
		c.session.setModel(value)
	}
}

func (c *commands) stop(id string) {
	found := false
	for _, task := range c.session.tasks {
		if task.Id != id && (id != "" || !task.IsBackgrounded) {
			continue
		}
		found = true
		request := &sessionv1.CancelTaskRequest{SessionId: c.session.id, TaskId: task.Id, Kind: task.Kind}
		ask(c.session.outbox, c.session.client.CancelTask, request, func(reply *sessionv1.CancelTaskResponse) {
			if reply.GetCancelled() {
				c.log.note("Stopped " + report.Clip(task.Label, 60) + ".")
			}
		})
	}
	if !found {
		c.log.note("No such work is running.")
	}
}
