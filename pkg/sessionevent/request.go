package sessionevent

import sessionv1 "github.com/skein/skein/proto/skein/session/v1"

// The values of Interaction.Kind.
const (
	// RequestTool and RequestWorkflow come from the conversation or one of its subagents.
	RequestTool     = "tool"
	RequestWorkflow = "workflow"
	RequestPlan     = "plan"
	// RequestRunTool and RequestCheckpoint come from a run.
	RequestRunTool    = "run_tool"
	RequestCheckpoint = "checkpoint"
)

// The ids of a request's options.
const (
	OptionOnce    = "proceed_once"
	OptionSession = "proceed_session"
	OptionRun     = "proceed_run"
	OptionAlways  = "proceed_always"
	// OptionRestoreMode approves a plan, to be carried out in the mode that the person had chosen.
	OptionRestoreMode = "restore_previous"
	// OptionAnswer answers a checkpoint that has no choices, with Outcome.Text.
	OptionAnswer = "answer"
	// OptionRefuse is always the last.
	OptionRefuse = "cancel"
)

// RequestOpened is a request that now waits for a person.
type RequestOpened struct{ Request *sessionv1.Interaction }

func (p RequestOpened) encode() *sessionv1.Event {
	r := p.Request
	return event(KindRequestOpened, &sessionv1.EventData{
		RequestId: r.RequestId, Kind: r.Kind, ToolCall: r.Action, Options: r.Options, Deadline: r.Deadline,
		TaskId: r.TaskId, AcceptsText: r.AcceptsText, PlanExecutionMode: r.PlanExecutionMode,
	})
}

func decodeRequest(data *sessionv1.EventData) RequestOpened {
	return RequestOpened{&sessionv1.Interaction{
		RequestId: data.GetRequestId(), Kind: data.GetKind(), Action: data.GetToolCall(), Options: data.GetOptions(),
		Deadline: data.GetDeadline(), TaskId: data.GetTaskId(), AcceptsText: data.GetAcceptsText(),
		PlanExecutionMode: data.GetPlanExecutionMode(),
	}}
}

// RequestResolved is the end of a request.
type RequestResolved struct {
	RequestID string
	Outcome   *sessionv1.Outcome
	// Reason is set if no person answered this very request.
	Reason string
}

func (p RequestResolved) encode() *sessionv1.Event {
	return event(KindRequestResolved, &sessionv1.EventData{RequestId: p.RequestID, Outcome: p.Outcome, Message: p.Reason})
}

// The values of Outcome.Outcome.
const (
	OutcomeSelected  = "selected"
	OutcomeCancelled = "cancelled"
)

// Selected is the outcome of choosing an option.
func Selected(optionID, text string) *sessionv1.Outcome {
	return &sessionv1.Outcome{Outcome: OutcomeSelected, OptionId: optionID, Text: text}
}

// Dismissed is the outcome of a request that ended with no option chosen.
func Dismissed() *sessionv1.Outcome { return &sessionv1.Outcome{Outcome: OutcomeCancelled} }

// Refuses reports whether a request ended in a no, or was dismissed.
func Refuses(outcome *sessionv1.Outcome) bool {
	return outcome.GetOutcome() != OutcomeSelected || outcome.GetOptionId() == OptionRefuse
}
