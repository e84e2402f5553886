package chatui

import (
	"cmp"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/skein/skein/cmd/skein/internal/report"
	"github.com/skein/skein/pkg/sessionevent"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

// inbox holds the open requests, and knows which is in front.
type inbox struct {
	log      *transcript
	requests []*request
	// turnedTo is the request that the person brought to the front, and lastDrawn the one that was there last.
	turnedTo, lastDrawn *request
}

func (in *inbox) apply(payload sessionevent.Payload) {
	switch p := payload.(type) {
	case sessionevent.RequestOpened:
		in.post(p.Request)
	case sessionevent.RequestResolved:
		in.settle(p)
	}
}

func (in *inbox) post(asked *sessionv1.Interaction) {
	if !slices.ContainsFunc(in.requests, func(r *request) bool { return r.RequestId == asked.RequestId }) {
		in.requests = append(in.requests, &request{Interaction: asked, writing: asked.AcceptsText})
	}
}

// unanswered gives the requests that have no answer on its way, the oldest first.
func (in *inbox) unanswered() []*request {
	return slices.DeleteFunc(slices.Clone(in.requests), func(r *request) bool { return r.answered })
}

// asking is the request in front: the one that the person turned to, or else the oldest.
func (in *inbox) asking() *request {
	open := in.unanswered()
	if slices.Contains(open, in.turnedTo) {
		return in.turnedTo
	}
	if len(open) == 0 {
		return nil
	}
	return open[0]
}

// turn brings the next request to the front, or with -1 the one before.
func (in *inbox) turn(step int) {
	open := in.unanswered()
	in.turnedTo = open[(slices.Index(open, in.asking())+step+len(open))%len(open)]
}

func (in *inbox) queueOf(front *request) queue {
	open := in.unanswered()
	q := queue{position: slices.Index(open, front) + 1, open: len(open)}
	for _, r := range open {
		if r != front && r.Deadline > 0 {
			q.soonest = min(cmp.Or(q.soonest, r.Deadline), r.Deadline)
		}
	}
	return q
}

// settle leaves a line for each answer that no tool call of the conversation's will tell of.
func (in *inbox) settle(resolved sessionevent.RequestResolved) {
	i := slices.IndexFunc(in.requests, func(r *request) bool { return r.RequestId == resolved.RequestID })
	if i < 0 {
		return
	}
	r, outcome := in.requests[i], resolved.Outcome
	in.requests = slices.Delete(in.requests, i, i+1)
	if r.TaskId == "" && (r.Kind != sessionevent.RequestPlan || resolved.Reason != "") {
		return
	}
	verdict := cmp.Or(resolved.Reason, outcome.GetText(), "Refuse")
	if i := slices.IndexFunc(r.Options, func(o *sessionv1.PermissionOption) bool { return o.OptionId == outcome.GetOptionId() }); i >= 0 {
		verdict = r.Options[i].Name
		if outcome.Text != "" && r.AcceptsText {
			verdict = outcome.Text
		} else if outcome.Text != "" {
			verdict += ": " + outcome.Text
		}
	}
	in.log.note(report.Clip(r.Action.Title, in.log.width) + " → " + verdict)
}

// rows draws a request that is in front.
func (in *inbox) rows(r *request, width, height int, now time.Time) ([]string, *tea.Position) {
	if r != in.lastDrawn {
		r.shown = time.Time{} // one that comes to the front again is read anew
	}
	in.lastDrawn = r
	return r.rows(width, height, in.queueOf(r), now)
}
