package vm

import (
	"maps"
	"slices"

	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

const (
	// The calls that a probe leads to succeed at first. Then they give null, as failed agents do, and at last they throw.
	// One of the three ends most loops.
	nullAfter, throwAfter = 5, 10
	// A probe gives up after this many calls.
	maxFollowUps = 1000
	// It also gives up after this many other steps, as in an endless chain of promises.
	maxPostponed = 20 * maxFollowUps

	scriptHasReturned = "the script has returned"
)

// prober tries out the calls that are open when the script has returned. No more of the script can run in earnest after it.
type prober struct {
	*loop
	races *races
	// lastFollowUp is the id beyond which no call gets a result, so that endless loops cannot add up.
	lastFollowUp uint32
}

// unawaited gives the calls that a script returned without, less the losers of races and the timers that lead to no other call.
func (p *prober) unawaited() (ids []uint32) {
	outcome := p.outcome
	p.outcome, p.link.muted = nil, true
	defer func() { p.outcome = outcome }()

	var calls, timers []*call
	for _, id := range slices.Sorted(maps.Keys(p.calls)) {
		if c := p.calls[id]; c.timer != nil {
			timers = append(timers, c)
		} else {
			calls = append(calls, c)
		}
	}
	p.lastFollowUp = p.lastCall + maxOpenCalls + throwAfter*uint32(len(calls))
	for _, c := range calls {
		if p.races.beginProbeOf(c); p.races.begun {
			p.playOut(c)
		}
	}
	// Timers go last, so that a timeout does not end the work which a call's probe has yet to go through.
	verdicts := map[uint32]*strand{}
	for _, c := range timers {
		requested, probe := p.requested, p.races.beginProbeOf(c)
		if p.playOut(c); p.requested > requested {
			verdicts[c.id] = probe
		}
	}

	maps.Copy(verdicts, p.races.probes)
	maps.DeleteFunc(verdicts, func(_ uint32, probe *strand) bool { return probe.lost })
	return slices.Sorted(maps.Keys(verdicts))
}

// playOut settles a call with a made-up result, and then the calls that this leads to.
func (p *prober) playOut(first *call) {
	if p.aborted {
		return
	}
	next := p.lastCall + 1
	p.settleMadeUp(first, 0)
	for count, steps := 0, 0; count < maxFollowUps && steps < maxPostponed && !p.aborted; {
		switch {
		case len(p.nested.waiting) > 0:
			p.nested.waiting[0].answer = &scriptv1.NestedSource{Rejection: scriptHasReturned}
			p.turn(p.nested.startNext)
			count++
		case next <= min(p.lastCall, p.lastFollowUp):
			if c := p.calls[next]; c != nil {
				p.settleMadeUp(c, count)
			}
			next, count = next+1, count+1
		case len(p.races.postponed) > 0:
			p.turn(p.races.takePostponed())
			steps++
		default:
			return
		}
	}
}

// settleMadeUp is told how many calls the probe has led to so far.
func (p *prober) settleMadeUp(c *call, followUps int) {
	settlement := &scriptv1.Settlement{Call: c.id, ValueJson: c.sample}
	switch c.complete = nil; {
	case c.timer != nil:
	case followUps >= throwAfter:
		settlement.Rejection = scriptHasReturned
	case followUps >= nullAfter:
		settlement.ValueJson = "null"
	}
	p.turn(func() { p.settle(settlement) })
}

// sampleResult lets a probe take the path that a success would, as through `answer.trim()` or `if (answer)`.
func sampleResult(request *scriptv1.Call) string {
	switch {
	case request.GetExec() != nil:
		return `{"exitCode":0,"stdout":"","stderr":""}`
	case request.GetWorktree() != nil, request.GetAgent().GetSchemaJson() != "":
		return `{}`
	}
	return `"made up"`
}
