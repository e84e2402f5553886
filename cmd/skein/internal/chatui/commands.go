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

// allCommands gives a second slash to a workflow or skill whose name is taken.
func (c *chat) allCommands() []choice {
	all := ownCommands()
	for _, command := range c.commands {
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

func (c *chat) loadCommands() {
	c.outbox = append(c.outbox, func() func() {
		supported, err := c.sessions.GetSupportedCommands(c.ctx, &sessionv1.GetSupportedCommandsRequest{SessionId: c.SessionID})
		return func() {
			if err == nil { // else the settings are broken, which the next turn says
				c.commands = supported.AvailableCommands
				if len(c.menu.choices) == 0 {
					c.menu = menu{} // what was typed meanwhile may match now
				}
			}
		}
	})
}

// runCommand reports whether it has dealt with the text.
func (c *chat) runCommand(text string) bool {
	name := strings.Fields(text)[0]
	switch rest := strings.TrimSpace(text[len(name):]); name {
	case "/help":
		c.help()
	case "/mode", "/model":
		c.choose(name, rest)
	case "/plan":
		if c.setMode(rules.ModePlan); rest != "" {
			c.send(rest)
		}
	case "/stop":
		c.stop(rest)
	case "/new", "/clear":
		c.switchTo(Next{Again: true})
	case "/resume":
		c.resume(rest)
	case "/quit":
		c.quit()
	default:
		shadowed := strings.HasPrefix(name, "/") && isOwn(name[1:])
		if shadowed {
			c.send(text[1:])
		}
		return shadowed
	}
	return true
}

func (c *chat) help() {
	c.log.block(choiceRows(c.allCommands(), -1, c.log.width))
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
func (c *chat) values(command string) (values []choice) {
	switch command {
	case "/mode":
		for _, mode := range cli.Modes() {
			values = append(values, choice{mode.ID, "", mode.Description})
		}
	case "/model":
		for _, id := range c.state.AvailableModels {
			values = append(values, choice{text: id})
		}
	case "/stop":
		for _, id := range slices.Sorted(maps.Keys(c.tasks)) {
			values = append(values, choice{id, "", c.tasks[id].Label})
		}
	}
	return values
}

func (c *chat) choose(command, value string) {
	switch {
	case value == "":
		values, current := c.values(command), map[string]string{"/mode": c.state.ApprovalMode, "/model": c.state.Model}[command]
		at := slices.IndexFunc(values, func(v choice) bool { return v.text == current })
		c.log.block(append(choiceRows(values, at, c.log.width), progress.Faint(fmt.Sprintf("  To change it: %s NAME", command))))
	case command == "/mode":
		c.setMode(value)
	default:
		ask(c, c.sessions.SetModel, &sessionv1.SetModelRequest{SessionId: c.SessionID, Model: value}, nil)
	}
}

func (c *chat) setMode(mode string) {
	c.wantedMode = mode
	request := &sessionv1.SetApprovalModeRequest{SessionId: c.SessionID, Mode: mode}
	ask(c, c.sessions.SetApprovalMode, request, func(set *sessionv1.SetApprovalModeResponse) {
		if c.wantedMode == mode && (set.GetMode() != mode || set.GetPrevious() == mode) {
			c.wantedMode = "" // no event will name it
		}
	})
}

func (c *chat) stop(id string) {
	found := false
	for _, task := range c.tasks {
		if task.Id != id && (id != "" || !task.IsBackgrounded) {
			continue
		}
		found = true
		request := &sessionv1.CancelTaskRequest{SessionId: c.SessionID, TaskId: task.Id, Kind: task.Kind}
		ask(c, c.sessions.CancelTask, request, func(reply *sessionv1.CancelTaskResponse) {
			if reply.GetCancelled() {
				c.log.note("Stopped " + report.Clip(task.Label, 60) + ".")
			}
		})
	}
	if !found {
		c.log.note("No such work is running.")
	}
}
