package runcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/progress"
	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/plaintext"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// armAfter keeps a key that was meant for the last request from answering the next one unread.
const armAfter = 300 * time.Millisecond

// prompt asks for one approval or one checkpoint's answer. A nil prompt ignores input.
type prompt struct {
	request *runnerv1.Request
	shown   time.Time
	armed   bool
	typed   string
	// misfit is set when the last thing entered was none of the choices.
	misfit bool
}

func (p *prompt) paste(text string) {
	if p != nil && p.armed {
		p.typed += plaintext.Valid(text)
	}
}

// press returns the answer once there is one.
func (p *prompt) press(key tea.KeyPressMsg) *runnerv1.AnswerRequestRequest {
	switch {
	case p == nil || !p.armed:
		return nil
	case p.request.GetAction() != nil:
		return p.approve(strings.ToLower(key.String()))
	}
	switch key.String() {
	case "enter":
		text, ok := matchChoice(p.request.GetChoices(), strings.TrimSpace(p.typed))
		if p.typed, p.misfit = "", !ok; ok {
			return &runnerv1.AnswerRequestRequest{RequestId: p.request.GetId(), Answer: text}
		}
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(p.typed)
		p.typed = p.typed[:len(p.typed)-size]
	case "ctrl+u":
		p.typed = ""
	default:
		p.typed += key.Text
	}
	return nil
}

func (p *prompt) approve(key string) *runnerv1.AnswerRequestRequest {
	offered := map[string]runnerv1.Approval{"y": runnerv1.Approval_APPROVAL_ONCE, "n": runnerv1.Approval_APPROVAL_DENY}
	if p.request.GetAllowRule() != "" {
		offered["r"], offered["a"] = runnerv1.Approval_APPROVAL_RUN, runnerv1.Approval_APPROVAL_ALWAYS
	}
	if approval, ok := offered[key]; ok {
		return &runnerv1.AnswerRequestRequest{RequestId: p.request.GetId(), Approval: approval}
	}
	return nil
}

// matchChoice accepts a choice by its text, in any letter case, or by its number. With no choices any text will do.
func matchChoice(choices []string, text string) (string, bool) {
	if len(choices) == 0 || slices.Contains(choices, text) {
		return text, text != ""
	}
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
		return choices[i], true
	}
	if n, err := strconv.Atoi(text); err == nil && n >= 1 && n <= len(choices) {
		return choices[n-1], true
	}
	return "", false
}

// body is all that there is to read before answering.
func (p *prompt) body() string {
	action := p.request.GetAction()
	if action == nil {
		text := p.request.GetQuestion()
		for i, choice := range p.request.GetChoices() {
			text += fmt.Sprintf("\n  %d. %s", i+1, cli.Line(choice))
		}
		return cli.Text(text)
	}
	text := cmp.Or(action.GetCommand(), action.GetSummary())
	if detail := action.GetDetail(); detail != "" && detail != text {
		text += "\n" + detail
	}
	return strings.TrimRight(cli.Text(text), "\n")
}

func (p *prompt) draw(width, height, open int, now time.Time) string {
	p.armed = now.Sub(p.shown) >= armAfter
	title := "Checkpoint"
	if action := p.request.GetAction(); action != nil {
		title = fmt.Sprintf("%s asks to use %s", report.Clip(cmp.Or(p.request.GetLabel(), "An agent"), 30), cli.Line(action.GetTool()))
	}
	title = progress.Bold(title)
	if open > 1 {
		title += progress.Faint(fmt.Sprintf(" (1 of %d)", open))
	}
	if deadline := p.request.GetDeadline(); deadline != nil && deadline.AsTime().Sub(now) < time.Minute {
		title += progress.Faint(fmt.Sprintf(" · refused in %.0fs", max(deadline.AsTime().Sub(now).Seconds(), 0)))
	}

	keys, body := progress.Wrap(p.keys(width), width), progress.Wrap(p.body(), max(width-2, 10))
	if room := max(height-len(keys)-2, 1); len(body) > room+1 {
		body = append(body[:room], progress.Bold(fmt.Sprintf("… %d more lines: Ctrl-O prints them all", len(body)-room)))
	}
	if !p.armed {
		clear(keys)
	}
	return title + "\n│ " + strings.Join(body, "\n│ ") + "\n" + strings.Join(keys, "\n")
}

func (p *prompt) keys(width int) string {
	if p.request.GetAction() == nil {
		lead := "Your answer: "
		if p.misfit && len(p.request.GetChoices()) > 0 {
			lead = "Your answer (a choice or its number): "
		}
		typed := strings.ReplaceAll(cli.Text(p.typed), "\n", "↵")
		return lead + ansi.TruncateLeft(typed, max(ansi.StringWidth(typed)+len(lead)+4-width, 0), "…") + "▏"
	}
	keys := "[y] allow once  [n] refuse"
	if rule := p.request.GetAllowRule(); rule != "" {
		keys += "\n[r] for this run, or [a] always, allow " + report.Clip(rule, 3*width)
	}
	return keys
}
