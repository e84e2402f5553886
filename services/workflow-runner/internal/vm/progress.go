package vm

import (
	"strings"

	"github.com/dop251/goja"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// The runner stores every event, so a script may not send them without end.
const (
	maxEvents     = 100_000
	maxEventBytes = 32 << 20
)

// allowance counts the events of one kind.
type allowance struct {
	events, bytes int
	warned        bool
}

// quota keeps failures apart, so that a flood of logs cannot hide one.
type quota struct{ progress, failures allowance }

func (l *loop) emitWithin(a *allowance, what string, event *scriptv1.Event) {
	switch {
	case a.events < maxEvents && a.bytes < maxEventBytes:
		a.events++
		a.bytes += l.link.emit(event)
	case !a.warned:
		a.warned = true
		l.link.emit(warningEvent("the script has sent too many " + what + ": the rest are dropped"))
	}
}

func logEvent(text string, warning bool) *scriptv1.Event {
	return &scriptv1.Event{Kind: &scriptv1.Event_Log{Log: &scriptv1.Log{Text: clip(text, maxMessageText), Warning: warning}}}
}

// warningEvent is a warning of Skein's own, which the run lists beside its result.
func warningEvent(text string) *scriptv1.Event {
	event := logEvent(text, true)
	event.GetLog().System = true
	return event
}

// warn says each text once, however many nested workflows have cause to.
func (l *loop) warn(text string) {
	if !l.warned[text] {
		l.warned[text] = true
		l.link.emit(warningEvent(text))
	}
}

func (l *loop) log(text string, warning bool) {
	l.emitWithin(&l.quota.progress, "log lines and phases", logEvent(text, warning))
}

func (l *loop) reportFailure(label string, f *failure) {
	event := &scriptv1.Event{Kind: &scriptv1.Event_LaneFailure{LaneFailure: &scriptv1.LaneFailure{Label: label, Problem: f.problem}}}
	l.emitWithin(&l.quota.failures, "failures", event)
}

func (g *globals) logger(name string, warning bool) *goja.Object {
	return g.procedure(name, func(c goja.FunctionCall) {
		words := make([]string, len(c.Arguments))
		for i, argument := range c.Arguments {
			words[i] = clip(g.display(argument), maxMessageText)
		}
		g.log(strings.Join(words, " "), warning)
		// At once: the last line before a hang or a crash is the one that its author needs.
		g.link.flush()
	})
}

func (g *globals) phase(c goja.FunctionCall) {
	title := clip(g.display(c.Argument(0)), maxTitle)
	g.lanes.active().phase = title
	g.emitWithin(&g.quota.progress, "log lines and phases", &scriptv1.Event{Kind: &scriptv1.Event_Phase{Phase: title}})
}
