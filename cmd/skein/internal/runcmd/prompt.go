package runcmd

import (
	"cmp"
	"fmt"
	"math"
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
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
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
	// refusing is set while the words that go with a refusal are being typed.
	refusing bool

	rows      []string
	rowsWidth int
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
	case p.request.GetAction() != nil && !p.refusing:
		p.typed, p.refusing = "", key.String() == "tab"
		return p.approve(strings.ToLower(key.String()))
	}
	switch key.String() {
	case "esc":
		p.refusing = false
	case "enter":
		if p.refusing {
			return &runnerv1.AnswerRequestRequest{
				RequestId: p.request.GetId(), Approval: runnerv1.Approval_APPROVAL_DENY, Answer: strings.TrimSpace(p.typed),
			}
		}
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
	text = strings.TrimRight(cli.Text(text), "\n")
	sentence, hunks, isDiff := strings.Cut(text, "\n@@")
	if !isDiff || action.GetKind() != agentv1.ActionKind_ACTION_KIND_EDIT {
		return text
	}
	lines := []string{sentence}
	for line := range strings.SplitSeq("@@"+hunks, "\n") {
		lines = append(lines, progress.DiffPaint(line)(line))
	}
	return strings.Join(lines, "\n")
}

// listedRequests is how many of the other open requests are named under the one in front.
const listedRequests = 3

// draw shows the request in about height rows, with what else is open.
func (p *prompt) draw(width, height int, open []*prompt, now time.Time) string {
	p.armed = now.Sub(p.shown) >= armAfter
	title := progress.Bold(p.title())
	if len(open) > 1 {
		title += progress.Faint(fmt.Sprintf(" (%d of %d)", slices.Index(open, p)+1, len(open)))
	}
	if left := p.timeLeft(now); left != "" {
		title += progress.Faint(" · " + left)
	}
	if p.rowsWidth != width { // a diff may be a megabyte long
		p.rows, p.rowsWidth = progress.Wrap(p.body(), max(width-2, 10)), width
	}

	keys, others, body := progress.Wrap(p.keys(width), width), p.others(width, open, now), p.rows
	if room := max(height-len(keys)-len(others)-2, 1); len(body) > room+1 {
		more := fmt.Sprintf("… %d more lines: Ctrl-O prints them all", len(body)-room)
		body = append(body[:room:room], ansi.ResetStyle+progress.Bold(more))
	}
	if !p.armed {
		clear(keys)
	}
	return title + "\n│ " + strings.Join(body, "\n│ ") + "\n" + strings.Join(append(keys, others...), "\n")
}

func (p *prompt) title() string {
	action := p.request.GetAction()
	if action == nil {
		return "Checkpoint"
	}
	return fmt.Sprintf("%s asks to use %s", report.Clip(cmp.Or(p.request.GetLabel(), "An agent"), 30), cli.Line(action.GetTool()))
}

// timeLeft is empty for a request that waits for ever.
func (p *prompt) timeLeft(now time.Time) string {
	if p.request.GetDeadline() == nil {
		return ""
	}
	return fmt.Sprintf("refused in %s", max(p.request.GetDeadline().AsTime().Sub(now), 0).Round(time.Second))
}

// others names the other open requests, those that expire soonest first.
func (p *prompt) others(width int, open []*prompt, now time.Time) (rows []string) {
	others := slices.DeleteFunc(slices.Clone(open), func(other *prompt) bool { return other == p })
	expiry := func(p *prompt) int64 { return cmp.Or(p.request.GetDeadline().GetSeconds(), math.MaxInt64) }
	slices.SortStableFunc(others, func(a, b *prompt) int { return cmp.Compare(expiry(a), expiry(b)) })
	if len(others) > 0 {
		rows = append(rows, progress.Faint(fmt.Sprintf("[←→] %d more waiting:", len(others))))
	}
	for _, other := range others[:min(len(others), listedRequests)] {
		left := cmp.Or(other.timeLeft(now), "no deadline")
		subject := cmp.Or(other.request.GetAction().GetSummary(), other.request.GetQuestion())
		rows = append(rows, progress.Faint("  "+report.Clip(left+" · "+other.request.GetLabel()+": "+subject, max(width-3, 10))))
	}
	return rows
}

func (p *prompt) keys(width int) string {
	switch {
	case p.refusing:
		return p.input("Refuse, and tell it (Esc goes back): ", width)
	case p.request.GetAction() != nil:
	case p.misfit && len(p.request.GetChoices()) > 0:
		return p.input("Your answer (a choice or its number): ", width)
	default:
		return p.input("Your answer: ", width)
	}
	keys := "[y] allow once  [n] refuse  [Tab] refuse with words"
	if rule := p.request.GetAllowRule(); rule != "" {
		keys += "\n[r] for this run, or [a] always, allow " + report.Clip(rule, 3*width)
	}
	return keys
}

// input shows the end of what has been typed.
func (p *prompt) input(lead string, width int) string {
	typed := strings.ReplaceAll(cli.Text(p.typed), "\n", "↵")
	return lead + ansi.TruncateLeft(typed, max(ansi.StringWidth(typed)+len(lead)+4-width, 0), "…") + "▏"
}
