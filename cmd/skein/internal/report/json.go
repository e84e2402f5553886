package report

import (
	"cmp"
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/script"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// Outcome is what `run --json` prints. Every key but the last is always there.
type Outcome struct {
	RunID    *string         `json:"runId"`
	Status   string          `json:"status"`
	Result   json.RawMessage `json:"result"`
	Error    *string         `json:"error"`
	Agents   Counts          `json:"agents"`
	Failures []Failure       `json:"failures"`
	Tokens   int64           `json:"tokens"`
	Reused   Saving          `json:"reused"`
	Warnings []string        `json:"warnings"`
	// HeldCommands is there only if the run paused at some.
	HeldCommands []HeldCommand `json:"heldCommands,omitempty"`
}

// HeldCommand is an exec() that a resume does not run again unasked.
type HeldCommand struct {
	Call    uint32 `json:"call"`
	Label   string `json:"label"`
	Command string `json:"command"`
	Reason  string `json:"reason"`
}

// Counts says how agents ended.
type Counts struct {
	Dispatched int32 `json:"dispatched"`
	Completed  int32 `json:"completed"`
	Cached     int32 `json:"cached"`
	Failed     int32 `json:"failed"`
	Cancelled  int32 `json:"cancelled"`
}

// Failure is a failed agent, a suspect answer, a refused tool call, a call that was never awaited, or a thunk or stage that threw.
type Failure struct {
	Kind      string `json:"kind"`
	Call      uint32 `json:"call,omitempty"`
	Label     string `json:"label"`
	Error     string `json:"error"`
	AllowRule string `json:"allowRule,omitempty"`
}

// NewOutcome describes a run and its result.
func NewOutcome(run *runnerv1.Run, resultJSON string) Outcome {
	outcome := Outcome{
		RunID: orNull(run.GetId()), Status: plaintext.EnumWord(run.GetStatus()), Result: json.RawMessage(cmp.Or(resultJSON, "null")),
		Error: orNull(Cause(run)), Agents: newCounts(run.GetAgents()), Failures: []Failure{}, Tokens: model.TotalTokens(run.GetUsage()),
		Reused: newSaving(run.GetReused()), Warnings: append([]string{}, run.GetWarnings()...),
	}
	for _, held := range run.GetHeldCommands() {
		command := HeldCommand{held.GetCall(), held.GetLabel(), held.GetCommand(), held.GetReason()}
		outcome.HeldCommands = append(outcome.HeldCommands, command)
	}
	for _, f := range run.GetFailures() {
		failure := Failure{plaintext.EnumWord(f.GetKind()), f.GetCall(), f.GetLabel(), f.GetError(), f.GetAllowRule()}
		outcome.Failures = append(outcome.Failures, failure)
	}
	return outcome
}

// Cause says why a run did not complete, with the place if its script failed.
func Cause(run *runnerv1.Run) string {
	if run.GetProblem() != nil {
		return script.Describe(run.GetProblem())
	}
	return run.GetError()
}

// Run is an Outcome with what `runs`, `show` and dry runs add to it.
type Run struct {
	Outcome
	// Result hides the Outcome's, so that a listing, which reads no results, does not claim null.
	Result         json.RawMessage `json:"result,omitempty"`
	Name           string          `json:"name"`
	ResumeName     string          `json:"resumeName,omitempty"`
	Workspace      string          `json:"workspace"`
	ScriptPath     string          `json:"scriptPath,omitempty"`
	Args           json.RawMessage `json:"args,omitempty"`
	Attempt        int32           `json:"attempt"`
	ApprovalMode   string          `json:"approvalMode"`
	Model          string          `json:"model"`
	StartedBy      string          `json:"startedBy,omitempty"`
	StartTime      time.Time       `json:"startTime,omitzero"`
	EndTime        time.Time       `json:"endTime,omitzero"`
	Usage          Usage           `json:"usage"`
	FailureCount   int32           `json:"failureCount"`
	Phases         []Phase         `json:"phases,omitempty"`
	Requests       []Request       `json:"requests,omitempty"`
	Calls          []Call          `json:"calls,omitempty"`
	Logs           []string        `json:"logs,omitempty"`
	OutsideChanges []string        `json:"outsideChanges,omitempty"`
	// EarlierResult is that of EarlierAttempt, while no later one has completed.
	EarlierAttempt int32           `json:"earlierAttempt,omitempty"`
	EarlierResult  json.RawMessage `json:"earlierResult,omitempty"`
}

// Usage counts tokens. Input includes the cached ones.
type Usage struct {
	Input     int64   `json:"input"`
	Cached    int64   `json:"cached"`
	Output    int64   `json:"output"`
	Estimated bool    `json:"estimated,omitempty"`
	Cost      float64 `json:"cost,omitempty"`
}

// Phase sums up the agents of one phase.
type Phase struct {
	Title  string `json:"title"`
	Agents Counts `json:"agents"`
	Usage  Usage  `json:"usage"`
}

// Request is an approval or a checkpoint that waits for an answer.
type Request struct {
	ID        string   `json:"id"`
	Label     string   `json:"label,omitempty"`
	Tool      string   `json:"tool,omitempty"`
	Action    string   `json:"action,omitempty"`
	AllowRule string   `json:"allowRule,omitempty"`
	Question  string   `json:"question,omitempty"`
	Choices   []string `json:"choices,omitempty"`
}

// NewRun describes a run with the calls and logs that the caller has read.
func NewRun(run *runnerv1.Run, calls []*runnerv1.Call, logs []*runnerv1.LogLine) Run {
	r := Run{
		Outcome: NewOutcome(run, ""), Name: run.GetName(), ResumeName: run.GetResumeName(), Workspace: run.GetWorkspace(),
		ScriptPath: run.GetScriptPath(), Attempt: run.GetAttempt(), ApprovalMode: run.GetApprovalMode(), Model: run.GetModel(),
		StartedBy: run.GetOrigin().GetActor(), StartTime: asTime(run.GetCreateTime()), EndTime: asTime(run.GetEndTime()),
		Usage: newUsage(run.GetUsage()), FailureCount: run.GetFailureCount(), OutsideChanges: run.GetOutsideChanges().GetFiles(),
	}
	for _, phase := range run.GetPhases() {
		r.Phases = append(r.Phases, Phase{phase.GetTitle(), newCounts(phase.GetAgents()), newUsage(phase.GetUsage())})
	}
	for _, q := range run.GetRequests() {
		r.Requests = append(r.Requests, Request{
			q.GetId(), q.GetLabel(), q.GetAction().GetTool(), q.GetAction().GetSummary(), q.GetAllowRule(), q.GetQuestion(), q.GetChoices(),
		})
	}
	for _, call := range calls {
		r.Calls = append(r.Calls, NewCall(call))
	}
	for _, line := range logs {
		r.Logs = append(r.Logs, line.GetText())
	}
	return r
}

// Call is one agent(), exec() or checkpoint(). Only a transcript has the whole prompt, the result and the messages.
type Call struct {
	ID             uint32          `json:"id"`
	Kind           string          `json:"kind"`
	Status         string          `json:"status"`
	Label          string          `json:"label,omitempty"`
	Phase          string          `json:"phase,omitempty"`
	Prompt         string          `json:"prompt"`
	DependsOn      []uint32        `json:"dependsOn,omitempty"`
	Model          string          `json:"model,omitempty"`
	AgentType      string          `json:"agentType,omitempty"`
	StartTime      time.Time       `json:"startTime,omitzero"`
	EndTime        time.Time       `json:"endTime,omitzero"`
	Activity       string          `json:"activity,omitempty"`
	Usage          Usage           `json:"usage"`
	Turns          int32           `json:"turns"`
	Reused         Saving          `json:"reused,omitzero"`
	MissCause      string          `json:"missCause,omitempty"`
	Error          string          `json:"error,omitempty"`
	Repaired       bool            `json:"repaired,omitempty"`
	Wrote          bool            `json:"wrote,omitempty"`
	Worktree       *Worktree       `json:"worktree,omitempty"`
	LiveReason     string          `json:"liveReason,omitempty"`
	LiveDetail     string          `json:"liveDetail,omitempty"`
	Result         json.RawMessage `json:"result,omitempty"`
	Rechecked      bool            `json:"rechecked,omitempty"`
	PreviousResult json.RawMessage `json:"previousResult,omitempty"`
	System         string          `json:"system,omitempty"`
	// Messages is an array of Message, which is written as it is read.
	Messages json.RawMessage `json:"messages,omitempty"`
}

// Worktree holds an agent's changes.
type Worktree struct {
	Path   string `json:"path"`
	Branch string `json:"branch"`
}

// Message is one entry of a transcript.
type Message struct {
	Role       string     `json:"role"`
	Text       string     `json:"text,omitempty"`
	Reasoning  string     `json:"reasoning,omitempty"`
	ToolCalls  []ToolCall `json:"toolCalls,omitempty"`
	ToolCallID string     `json:"toolCallId,omitempty"`
	IsError    bool       `json:"isError,omitempty"`
	Reused     bool       `json:"reused,omitempty"`
}

// ToolCall keeps its arguments as the text that the model sent, which need not be valid JSON.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// NewCall describes a call without its transcript.
func NewCall(call *runnerv1.Call) Call {
	c := Call{
		ID: call.GetId(), Kind: plaintext.EnumWord(call.GetKind()), Status: plaintext.EnumWord(call.GetStatus()),
		Label: call.GetLabel(), Phase: call.GetPhase(),
		Prompt: call.GetPrompt(), DependsOn: call.GetDependsOn(), Model: call.GetModel(), AgentType: call.GetAgentType(),
		StartTime: asTime(call.GetStartTime()), EndTime: asTime(call.GetEndTime()), Activity: call.GetActivity(),
		Usage: newUsage(call.GetUsage()), Turns: call.GetTurns(), Error: call.GetError(), Repaired: call.GetRepaired(),
		Wrote: call.GetWrote(), LiveReason: plaintext.EnumWord(call.GetLiveReason()), LiveDetail: call.GetLiveDetail(),
		Reused: newSaving(call.GetReused()), MissCause: call.GetMissCause(), Rechecked: call.GetRechecked(),
	}
	if tree := call.GetWorktree(); tree != nil && !tree.GetGone() {
		c.Worktree = &Worktree{tree.GetPath(), tree.GetBranch()}
	}
	return c
}

// NewTranscript describes a call in full, but for its Messages.
func NewTranscript(full *runnerv1.GetCallResponse) Call {
	c := NewCall(full.GetCall())
	c.Prompt, c.Result = full.GetPrompt(), json.RawMessage(full.GetResultJson())
	c.PreviousResult, c.System = json.RawMessage(full.GetPreviousResultJson()), full.GetSystem()
	return c
}

// NewMessage describes one entry of a transcript.
func NewMessage(m *agentv1.Message) Message {
	message := Message{
		Role: plaintext.EnumWord(m.GetRole()), Text: m.GetText(), Reasoning: m.GetReasoning(),
		ToolCallID: m.GetToolCallId(), IsError: m.GetIsError(),
	}
	message.Reused = m.GetReused() != nil
	for _, call := range m.GetToolCalls() {
		message.ToolCalls = append(message.ToolCalls, ToolCall{call.GetId(), call.GetName(), call.GetArgumentsJson()})
	}
	return message
}

func newCounts(c *runnerv1.AgentCounts) Counts {
	return Counts{c.GetDispatched(), c.GetCompleted(), c.GetCached(), c.GetFailed(), c.GetCancelled()}
}

func newUsage(u *agentv1.Usage) Usage {
	return Usage{u.GetInputTokens(), u.GetCachedTokens(), u.GetOutputTokens(), u.GetEstimated(), u.GetCost()}
}

func asTime(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
