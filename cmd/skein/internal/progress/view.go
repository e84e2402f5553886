// Package progress shows a run's events: as a tree on a terminal, or as plain lines.
package progress

import (
	"slices"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// View is a run's latest attempt, rebuilt from its events. The zero value is ready.
type View struct {
	// Run is nil until the first event.
	Run    *runnerv1.Run
	phases []*phase
	titled map[string]*phase
	places map[uint32]place
}

type phase struct {
	title   string
	entered bool
	calls   []*runnerv1.Call
}

type place struct {
	phase *phase
	index int
}

// Apply takes in a batch of events. It keeps no log lines: those belong above the tree.
func (v *View) Apply(events []*runnerv1.RunEvent) {
	for _, event := range events {
		run, call := event.GetRun(), event.GetCall()
		if v.places == nil || run.GetAttempt() > v.Run.GetAttempt() {
			*v = View{titled: map[string]*phase{}, places: map[uint32]place{}}
		}
		switch {
		case run != nil:
			v.Run = run
			for _, declared := range run.GetMeta().GetPhases() {
				v.phase(declared.GetTitle())
			}
			for _, entered := range run.GetPhases() {
				v.phase(entered.GetTitle()).entered = true
			}
		case call != nil:
			if at, ok := v.places[call.GetId()]; ok {
				at.phase.calls[at.index] = call
				continue
			}
			p := v.phase(call.GetPhase())
			v.places[call.GetId()] = place{p, len(p.calls)}
			p.entered, p.calls = true, append(p.calls, call)
		}
	}
}

// phase finds or adds a phase. Calls outside any phase come first.
func (v *View) phase(title string) *phase {
	p, ok := v.titled[title]
	if !ok {
		p = &phase{title: title}
		v.titled[title] = p
		at := len(v.phases)
		if title == "" {
			at = 0
		}
		v.phases = slices.Insert(v.phases, at, p)
	}
	return p
}
