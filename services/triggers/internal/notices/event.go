// Package notices tells people of runs that end, pause or need an answer, through the destinations in skein.notices.
//
// A Watcher turns changes of runs into events, the Outbox stores one notice for each destination that
// wants an event, and a Sender delivers them. Every replica does all three: an event's id keeps it from being stored twice.
package notices

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	triggersv1 "github.com/skein/skein/proto/skein/triggers/v1"
)

// Event is something to tell. It holds nothing that a model wrote or read: no result, question or error, only counts.
type Event struct {
	// key is the same whenever, and wherever, the event is noticed.
	key string
	// subject is "run" or "trigger", and name is a word of a destination's `on`.
	subject, name string
	time          time.Time
	text          string
	page          string
	data          eventData
	// silent counts it as told, and sends nothing.
	silent bool
}

type eventData struct {
	Workspace string  `json:"workspace"`
	Workflow  string  `json:"workflow"`
	Trigger   string  `json:"trigger,omitempty"`
	Owner     string  `json:"owner,omitempty"`
	RunID     string  `json:"runId,omitempty"`
	Attempt   int32   `json:"attempt,omitempty"`
	Status    string  `json:"status,omitempty"`
	RequestID string  `json:"requestId,omitempty"`
	Findings  string  `json:"findings,omitempty"`
	Failures  int32   `json:"failures"`
	Cost      float64 `json:"cost"`
	URL       string  `json:"url,omitempty"`
}

const maxNameRunes = 100

// runEvent gives what there is to tell of a run as it is now, if anything.
func runEvent(run *runnerv1.Run, now time.Time) (Event, bool) {
	workflow, status := plaintext.ClipRunes(plaintext.OneLine(run.GetName()), maxNameRunes), plaintext.EnumWord(run.GetStatus())
	e := Event{subject: "run", time: now, page: "/runs/" + run.GetId(), data: eventData{
		Workspace: run.GetWorkspace(), Workflow: workflow, Trigger: run.GetOrigin().GetTrigger(), Owner: run.GetOwner().GetName(),
		RunID: run.GetId(), Attempt: run.GetAttempt(), Status: status, Failures: run.GetFailureCount(), Cost: run.GetUsage().GetCost(),
	}}
	if run.GetEndTime() != nil {
		e.time = run.GetEndTime().AsTime()
	}
	var what string
	canBeAnswered := run.IsLive() || run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_PAUSED
	switch {
	case len(run.GetRequests()) > 0 && canBeAnswered:
		// Only the oldest request counts, so that a crowd of them makes one notice, and another after each answer.
		e.name, e.data.RequestID, what = "waiting", run.GetRequests()[0].GetId(), "needs an answer"
	case run.IsLive():
		return Event{}, false
	default:
		e.name, what = status, endingInWords(run)
	}
	e.key = runKey(run, e.name, e.data.RequestID)
	e.text = fmt.Sprintf("%s %s (%s)", workflow, what, run.GetId())
	return e, true
}

func runKey(run *runnerv1.Run, name, requestID string) string {
	return fmt.Sprintln(run.GetId(), run.GetAttempt(), name, requestID)
}

// pauseToldAsQuestion stands for the pause of a run that waits at a checkpoint. Without
// it, the moment between the answer and the resume would be told as a pause of its own.
func pauseToldAsQuestion(run *runnerv1.Run, question Event) Event {
	question.key, question.name, question.silent = runKey(run, "paused", ""), "paused", true
	return question
}

func endingInWords(run *runnerv1.Run) string {
	switch status, failures := run.GetStatus(), run.GetFailureCount(); {
	case status == runnerv1.RunStatus_RUN_STATUS_COMPLETED && failures == 1:
		return "completed with 1 failure"
	case status == runnerv1.RunStatus_RUN_STATUS_COMPLETED && failures > 1:
		return fmt.Sprintf("completed with %d failures", failures)
	case status == runnerv1.RunStatus_RUN_STATUS_CANCELLED, status == runnerv1.RunStatus_RUN_STATUS_INTERRUPTED:
		return "was " + plaintext.EnumWord(status)
	default:
		return plaintext.EnumWord(status)
	}
}

// Blocked is the event of a firing that waits for an admin.
func Blocked(t *triggersv1.Trigger, firingID string) Event {
	return triggerEvent(t, firingID, "waiting", "waits for an admin before it can run")
}

// NotStarted is the event of a firing whose run was refused.
func NotStarted(t *triggersv1.Trigger, firingID string) Event {
	return triggerEvent(t, firingID, "failed", "could not start its run")
}

func triggerEvent(t *triggersv1.Trigger, firingID, name, what string) Event {
	spec := t.GetSpec()
	return Event{
		key: fmt.Sprintln(t.GetId(), firingID, name), subject: "trigger", name: name, time: time.Now(),
		text: "The trigger " + spec.GetName() + " " + what, page: "/triggers",
		data: eventData{Workspace: t.GetWorkspace(), Workflow: spec.GetWorkflow(), Trigger: spec.GetName(), Owner: t.GetOwner().GetName()},
	}
}

func (e Event) id() string { return "msg_" + files.Digest([]byte(e.key))[:32] }

func (e Event) isFor(to *configv1.NoticeDestination) bool {
	events, triggers := to.GetEvents(), to.GetTriggers()
	// Whoever asks for failures wants to hear of a partial result too.
	isPartial := e.name == "completed" && e.data.Failures > 0
	wantsEvent := len(events) == 0 || slices.Contains(events, e.name) || isPartial && slices.Contains(events, "failed")
	namesTrigger := e.data.Trigger != "" && (slices.Contains(triggers, e.data.Trigger) || slices.Contains(triggers, "*"))
	return wantsEvent && (len(triggers) == 0 || namesTrigger)
}

// chatText keeps a workflow's name, which a model may have chosen, from acting in a chat. In Slack, <!channel> is a mention, and
// even a bare host name is a link that it may fetch for a preview. Its relatives also take @channel, and Markdown's links and images.
func chatText(text string) string {
	return strings.NewReplacer(
		"&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", ".", ".\u200b", ":", ":\u200b", "]", "]\u200b",
	).Replace(text)
}

// body is a Standard Webhooks payload, with the `text` that Slack and its like show.
func (e Event) body(publicURL string) []byte {
	text := chatText(e.text)
	if e.data.Findings != "" {
		text += "\n" + e.data.Findings
	}
	if publicURL != "" {
		e.data.URL = publicURL + e.page + "?workspace=" + url.QueryEscape(e.data.Workspace)
		text += "\n" + e.data.URL
	}
	return []byte(plaintext.JSON(map[string]any{
		"type": e.subject + "." + e.name, "timestamp": e.time.UTC().Format(time.RFC3339), "text": text, "data": e.data,
	}))
}
