package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/pkg/model"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/telemetry"
	"github.com/skein/skein/pkg/tools"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

// longestComplaint bounds what a model is told of its provider's words about a malformed call.
const longestComplaint = 600

// Run goes on from any prefix of a transcript until the agent answers. The caller
// has appended the opening user message, and any note.
//
// Whatever Run appends is committed before a request, or a tool that does more than read files, acts on it.
// The start of a write is synced. A write that started is never repeated. The final turn
// is left uncommitted, for the caller to commit with the result. Every message with
// Usage counts toward spend.
//
// The errors are ctx's, ErrHalted, *model.Outage, *Miss, a tool's and the Host's.
func Run(ctx context.Context, spec Spec, history []*agentv1.Message, host Host) (Outcome, error) {
	spec.System = spec.systemIn(spec.Env.Root)
	spec.Env = spec.Project.Limit(spec.Env)
	ctx, span := telemetry.StartAgent(ctx, spec.Identity, spec.ModelID)
	timed, clock := startClock(ctx, spec.MaxTime)
	defer clock.stop()
	a := newAgent(spec, history, host, clock)
	defer a.hooks.atEnd()
	defer a.handOverJobs()
	if a.log.outOfTries(a.spec.Schema != nil) != "" {
		a.append(&agentv1.Message{Role: agentv1.Role_ROLE_RESTART, Text: moreTriesNote})
	}

	outcome, err := a.loop(timed)
	if err != nil && ctx.Err() == nil {
		outcome, err = a.explain(ctx, err)
	}
	outcome.Warnings = slices.Concat(a.warnings, outcome.Warnings, a.hooks.warnings)
	span.End(ending(ctx, outcome, err))
	return outcome, err
}

// ending names how an agent stopped, for its span.
func ending(ctx context.Context, outcome Outcome, err error) string {
	switch {
	case err == nil && outcome.Failure == "":
		return telemetry.OK
	case errors.Is(err, ErrHalted), ctx.Err() != nil:
		return telemetry.Stopped
	}
	return "failed"
}

// agent is the loop: it asks the model, runs its calls, and records both.
type agent struct {
	spec  Spec
	host  Host
	clock *clock

	client       *model.Client
	conversation *model.Conversation
	warnings     []string

	tools  toolbox
	hooks  agentHooks
	stored storedReplies

	// mu guards the rest while tools run side by side.
	mu          sync.Mutex
	log         transcript
	uncommitted bool
	endTurn     bool
	// jobs are the confined commands that the agent has left running.
	jobs []*tools.Job
}

func newAgent(spec Spec, history []*agentv1.Message, host Host, clock *clock) *agent {
	a := &agent{spec: spec, host: host, clock: clock}
	a.tools = toolbox{spec: &a.spec, log: &a.log}
	a.hooks = agentHooks{spec: &a.spec, log: &a.log, logMu: &a.mu, tools: a.tools, note: a.note}
	a.stored = storedReplies{use: spec.Stored, host: host, log: &a.log, tools: a.tools, append: a.append}
	a.stored.digests.folders = slices.Compact(folders{spec.Env.Root, cmp.Or(spec.root, spec.Env.Root)})
	if spec.Stored != nil {
		a.stored.recording = newRecording(spec.Stored.Recording, a.stored.digests.folders)
	}
	for _, m := range history {
		a.log.add(m)
	}
	return a
}

func (a *agent) loop(ctx context.Context) (Outcome, error) {
	if err := a.hooks.atStart(ctx); err != nil {
		return Outcome{}, err
	}
	for {
		outcome, done, err := a.finishTurn(ctx)
		if err != nil {
			return Outcome{}, err
		}
		a.noteBlockedJobs()
		// A recorded agent that failed here may have been resumed, and then have answered.
		if done && (outcome.Failure == "" || a.stored.followRestart() == nil) {
			if sentBack, err := a.hooks.atStop(ctx, &outcome, a.endTurn); err != nil {
				return Outcome{}, err
			} else if !sentBack {
				return outcome, nil
			}
			continue
		}
		if a.spec.BeforeRequest != nil {
			for _, m := range a.spec.BeforeRequest(&a.spec) {
				a.append(m)
			}
		}
		if err := a.nextTurn(ctx); err != nil {
			return Outcome{}, err
		}
	}
}

// finishTurn answers the calls of the model's latest turn, and reports whether the agent has ended.
func (a *agent) finishTurn(ctx context.Context) (outcome Outcome, done bool, err error) {
	if turn := a.log.openTurn(); turn != nil {
		if err := a.runCalls(ctx, turn); err != nil {
			return Outcome{}, false, err
		}
		if outcome, done := a.conclude(turn); done {
			return outcome, true, nil
		}
		a.noteLocalInstructions(turn)
	}
	if reason := a.hooks.stopped(); reason != "" {
		return a.log.failure(hookStopped + reason), true, nil
	}
	if reason := a.log.outOfTries(a.spec.Schema != nil); reason != "" {
		return a.log.resumableFailure(reason), true, nil
	}
	if limit := a.spec.MaxTurns; limit > 0 && a.log.turns >= limit {
		return a.log.failure(fmt.Sprintf("no answer within the limit of %d turns", limit)), true, nil
	}
	return Outcome{}, false, nil
}

// nextTurn gets the model's next turn, making room for it if need be.
func (a *agent) nextTurn(ctx context.Context) error {
	if a.client != a.spec.Model {
		a.client, a.conversation = a.spec.Model, a.spec.Model.Begin()
	}
	for compactions := 0; ; {
		request := a.request(a.spec.System, a.log.messages())
		request.Tools, request.Effort = a.tools.definitions(), a.spec.Effort
		request.RequireTool = a.spec.Schema != nil && a.log.lastWasProse
		digest := a.stored.digests.request(&a.spec, request)

		stored, err := a.stored.reuse(ctx, digest)
		switch role := stored.GetRole(); {
		case role == agentv1.Role_ROLE_SUMMARY, role == agentv1.Role_ROLE_RESTART:
			continue // it has changed the history, and is no turn
		case stored != nil, err != nil:
			return err
		}

		size := a.log.size()
		mayCompact := size > 0 && compactions < maxCompactions && (compactions == 0 || size > 2*shortestSummary)
		if !mayCompact || size < worthCompacting || !a.conversation.Crowded(request) {
			turn, err := a.ask(ctx, a.conversation, request)
			rejection, _ := errors.AsType[*model.Rejection](err)
			switch {
			case err == nil:
				a.stored.appendReply(turn.Message, digest)
				return nil
			case rejection == nil:
				return err
			case rejection.Malformed:
				text := malformedNote + plaintext.OneLine(clip(rejection.Reason, longestComplaint))
				a.stored.appendReply(&agentv1.Message{Role: agentv1.Role_ROLE_NOTE, Text: text, IsError: true}, digest)
				return nil
			case rejection.TooManyTools && len(a.tools.definitions()) < len(request.Tools):
				continue
			case !rejection.Overflow || !mayCompact:
				return err
			}
		}
		summary, err := a.compact(ctx)
		if err != nil {
			return err
		}
		a.stored.appendReply(summary, digest)
		compactions++
	}
}

func (a *agent) request(system string, messages []*agentv1.Message) *model.Request {
	return &model.Request{System: system, Messages: messages, Stall: a.spec.Stall, Halt: a.spec.Halt, Observe: a.observe}
}

// meter has the host admit each try of a request. Only a Meter needs the estimate.
func (a *agent) meter(request *model.Request, estimate func() *agentv1.Usage) {
	request.Admit = a.host.Admit
	if meter, ok := a.host.(Meter); ok {
		input := estimate()
		request.Admit, request.Spent = func(ctx context.Context) error { return meter.Reserve(ctx, input) }, meter.Spent
	}
}

func (a *agent) ask(ctx context.Context, conversation *model.Conversation, request *model.Request) (model.Turn, error) {
	if err := a.commit(ctx, false); err != nil {
		return model.Turn{}, err
	}
	a.meter(request, func() *agentv1.Usage { return conversation.Estimate(request) })
	admit := request.Admit
	request.Admit = func(ctx context.Context) error {
		a.clock.setWaiting(true)
		defer a.clock.setWaiting(false)
		return admit(ctx)
	}
	turn, err := conversation.Ask(ctx, request)
	if turn.Warning != "" {
		a.warnings = append(a.warnings, turn.Warning)
	}
	if err != nil && turn.Usage != nil {
		const text = "A reply ended before it was complete, and was dropped."
		a.append(&agentv1.Message{Role: agentv1.Role_ROLE_NOTE, Text: text, Usage: turn.Usage})
	}
	return turn, err
}

func (a *agent) observe(activity Activity) {
	a.clock.setWaiting(activity.Waiting)
	a.host.Observe(activity)
}

// explain tells the agent's own faults apart from what stops its caller.
func (a *agent) explain(ctx context.Context, err error) (Outcome, error) {
	_, rejected := errors.AsType[*model.Rejection](err)
	outage, _ := errors.AsType[*model.Outage](err)
	switch {
	case a.clock.ranOut():
		return a.log.failure(fmt.Sprintf("no answer within the time limit of %s", a.spec.MaxTime)), nil
	case rejected, outage != nil && a.spec.guessedModel && (outage.Kind == model.UnknownModel || outage.Kind == model.NoTools):
		outcome := a.log.failure(err.Error())
		if isOverflow(err) {
			outcome.Failure = "the task does not fit the model's context: " + outcome.Failure
		}
		outcome.AtEndpoint = true
		return outcome, nil
	case errors.Is(err, ErrHalted):
		if err := a.commit(ctx, false); err != nil {
			return Outcome{}, err
		}
	}
	return Outcome{}, err
}

func isOverflow(err error) bool {
	rejection, ok := errors.AsType[*model.Rejection](err)
	return ok && rejection.Overflow
}

func (a *agent) note(text string) {
	a.append(&agentv1.Message{Role: agentv1.Role_ROLE_NOTE, Text: text})
}

func (a *agent) append(m *agentv1.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if m.Time == nil {
		m.Time = timestamppb.Now()
	}
	a.log.add(m)
	a.host.Append(m)
	a.uncommitted = true
}

func (a *agent) commit(ctx context.Context, sync bool) error {
	a.mu.Lock()
	// Stored replies are free to take again, so they can wait for a later commit.
	needed := sync || a.uncommitted && !a.stored.following()
	a.uncommitted = a.uncommitted && !needed
	a.mu.Unlock()
	if !needed {
		return nil
	}
	return a.host.Commit(ctx, sync)
}
