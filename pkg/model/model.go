// Package model talks to language models over OpenAI's chat completions and Responses API and
// Anthropic's Messages API, and rides out the ways in which endpoints fail.
package model

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/skein/skein/pkg/model/internal/wire"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// Tool is a function that a model may call. Its schema is fitted to the provider on the way.
type Tool = wire.Tool

// Request asks for a model's next turn.
type Request struct {
	System string
	Tools  []Tool
	// Messages must not change once sent. Each call in them is followed by its result.
	Messages []*agentv1.Message
	// Effort is low, medium, high, xhigh, max, or empty for that of the settings.
	Effort string
	// RequireTool forbids a prose answer, where the model supports that.
	RequireTool bool

	// Stall is how long a response may make no progress; 0 is for ever.
	Stall time.Duration
	// Closing Halt ends any wait with ErrHalted. A response under way is read to its end.
	Halt <-chan struct{}
	// Admit, if set, runs before each try. Its error ends the request.
	Admit func(context.Context) error
	// Spent, if set, runs after each try that was admitted. The usage is nil if the try cost nothing.
	Spent func(*agentv1.Usage)
	// Observe, if set, is told of progress, on the caller's goroutine.
	Observe func(Activity)

	search *wire.Search
}

// Activity is what an agent is doing now.
type Activity struct {
	Text string
	// Waiting is set for a queue or a backoff, as opposed to work.
	Waiting        bool
	TextDelta      string
	ReasoningDelta string
	// Discard drops the deltas so far: the request is about to be repeated.
	Discard bool
}

// Turn is a model's answer to a request.
type Turn struct {
	// Message has IsError set if the output limit cut it off.
	Message *agentv1.Message
	// Usage covers the tries that failed midway too, so it may come with an error.
	Usage *agentv1.Usage
	// Warning is about the set-up, and is given once.
	Warning string
}

// ErrHalted reports that a wait was ended by Halt.
var ErrHalted = errors.New("halted")

// Rejection is a request that will not succeed if it is repeated, on an endpoint that otherwise works.
type Rejection struct {
	Reason string
	// Overflow means that the request did not fit the model's context.
	Overflow bool
	// Malformed means that the server could not parse the model's tool call. The model may do better once it is told.
	Malformed bool
	// TooManyTools means that Client.MaxTools has just been lowered.
	TooManyTools bool
}

func (r *Rejection) Error() string { return r.Reason }

// Outage means that no request to the endpoint can succeed until someone acts, or time passes.
type Outage struct {
	Kind OutageKind
	// Cause is what the endpoint said, without any key.
	Cause string
}

// OutageKind says what has to change.
type OutageKind int

// The kinds of outage.
const (
	Down OutageKind = iota
	BadKey
	NoCredit
	UnknownModel
	NoTools
	BadAddress
	Throttled
	// These two are an executor's.
	UsageLimit
	SignedOut
)

// Advice says what to do about the outage.
func (k OutageKind) Advice() string {
	return [...]string{
		Down:         "The endpoint is down: check its address, and that the server is running",
		BadKey:       "Check the API key, and that it may use this model",
		NoCredit:     "The account is out of credit: add some, or use another key",
		UnknownModel: "Check the model's id and the base URL, which usually ends in /v1",
		NoTools: "Use a model trained for tools, and turn tool calling on in its server: " +
			"--jinja for llama.cpp, --enable-auto-tool-choice and --tool-call-parser for vLLM",
		BadAddress: "Check the base URL, which usually ends in /v1",
		Throttled:  "The rate limit has not lifted: try again later, or have it raised",
		UsageLimit: "Resume the run once the limit has lifted",
		SignedOut:  "Sign in with that program itself, then resume the run",
	}[k]
}

func (o *Outage) Error() string { return strings.TrimRight(o.Cause, ".") + ". " + o.Kind.Advice() }
