package executor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/telemetry"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const maxAnswerTries = 5

// work is one call's use of a program. It belongs to that call's goroutine.
type work struct {
	*session
	host     agent.Host
	guard    guard
	recorder recorder
	// deadline is for maxTime, and moves on by the time spent waiting for people.
	deadline time.Time
}

// hostError is an error of the host's, which is no fault of the program's and goes to the caller as it is.
type hostError struct{ error }

func (e hostError) Unwrap() error { return e.error }

// run keeps the contract of agent.Run. It learns of a pause from the host, between tool calls.
func run(ctx context.Context, programs *pool, s *spec, task agent.Task, host agent.Host) (agent.Outcome, error) {
	if task.Stored.GetOffline() {
		return agent.Outcome{}, &agent.Miss{Cause: fmt.Sprintf("the executor %s does its work, and its requests are not stored", s.Name)}
	}
	ctx, span := telemetry.StartAgent(ctx, telemetry.Identity{Name: s.role.Type.GetName(), Call: task.Call.GetId()}, s.label())
	ending := "failed"
	defer func() { span.End(ending) }()
	if err := host.Admit(ctx); err != nil {
		return agent.Outcome{}, err
	}
	host.Observe(agent.Activity{Text: "starting " + s.Name})
	process, err := programs.take(ctx, s)
	if err != nil {
		return agent.Outcome{Failure: fmt.Sprintf("the executor %s could not be started: %v", s.Name, err), AtEndpoint: true}, ctx.Err()
	}
	process.output.take() // an earlier call's
	events, stopListening := process.listen()
	w := &work{
		session: &session{spec: s, process: process, events: events}, host: host,
		guard:    guard{spec: s, host: host, callID: task.Call.GetId()},
		recorder: recorder{spec: s, host: host, meter: meter{spec: s}, calls: map[string]*toolCall{}},
	}

	outcome, err := w.answer(ctx, task)
	// A worktree that was made for this call is about to be committed or removed.
	hasOwnWorktree := task.Root != "" && task.Call.GetAgent().GetWorkingDir() == ""
	keep := err == nil && !hasOwnWorktree && w.close(ctx)
	stopListening()
	programs.release(process, keep)

	if err != nil {
		outcome, err = w.explain(ctx, err)
	}
	if err != nil {
		ending = telemetry.Stopped
	} else if outcome.Failure == "" {
		ending = telemetry.OK
	}
	outcome.Warnings = append(w.guard.warnings, w.recorder.notices...)
	return outcome, err
}

// explain tells the program's own faults apart from what stops the run.
func (w *work) explain(ctx context.Context, err error) (agent.Outcome, error) {
	if ctx.Err() != nil {
		return agent.Outcome{}, ctx.Err()
	}
	if fromHost, ok := errors.AsType[hostError](err); ok {
		return agent.Outcome{}, fromHost.error
	}
	if outage := w.outage(err); outage != nil {
		return agent.Outcome{}, outage
	}
	_, brokeRule := errors.AsType[violation](err)
	return agent.Outcome{Failure: w.describeFault(err), AtEndpoint: !brokeRule}, nil
}

// answer prompts the program until it has given an answer in the form asked for.
func (w *work) answer(ctx context.Context, task agent.Task) (agent.Outcome, error) {
	parts, err := w.begin(ctx, task)
	if err != nil {
		return agent.Outcome{}, err
	}
	var rejected rejections
	for silences := 0; ; {
		reply, err := w.prompt(ctx, parts)
		var next string
		switch {
		case err != nil:
			return agent.Outcome{}, err
		case reply.text == "" && reply.refusal != nil:
			// Most programs end their turn at a no, to hear what the person wants instead.
			next = describeRefusal(reply.refusal) + refusedNote
		case reply.stopReason != "end_turn":
			failure := fmt.Sprintf("the executor %s stopped before it had answered: %.80s", w.Name, reply.stopReason)
			return agent.Outcome{Failure: failure, Text: reply.text, AtEndpoint: true}, nil
		case reply.text == "":
			if next, silences = silenceNote, silences+1; silences > 1 {
				return agent.Outcome{Failure: fmt.Sprintf("the executor %s gave no answer, even when it was asked again", w.Name)}, nil
			}
		case w.schema == nil:
			return agent.Outcome{Text: reply.text}, nil
		default:
			value, err := structuredAnswer(w.schema, reply.text)
			if err == nil {
				return agent.Outcome{JSON: value, Repaired: rejected.count > 0, Doubt: rejected.doubtAbout(value)}, nil
			}
			rejected.add(reply.text, err)
			if next = fmt.Sprintf(repairNote, err); rejected.count == maxAnswerTries {
				failure := fmt.Sprintf("no valid structured answer in %d tries: the answer %v", rejected.count, err)
				return agent.Outcome{Failure: failure, Text: reply.text, AtEndpoint: true}, nil
			}
		}
		w.recorder.append(&agentv1.Message{Role: agentv1.Role_ROLE_NOTE, Text: plaintext.Valid(next)})
		parts = []string{next}
	}
}

// rejections are the answers that did not fit the schema.
type rejections struct {
	count, longest int
	heldJSON       bool
	lastReason     string
}

func (r *rejections) add(answer string, reason error) {
	r.count, r.longest = r.count+1, max(r.longest, len(answer))
	r.heldJSON = r.heldJSON || !errors.Is(reason, errNotOneValue)
	r.lastReason, _, _ = strings.Cut(reason.Error(), "\n")
}

func (r *rejections) doubtAbout(answer string) string {
	// One reply in prose is often the reasoning behind a short verdict.
	if r.count <= 1 && !r.heldJSON {
		return ""
	}
	return agent.StubDoubt(answer, r.longest, "it "+r.lastReason)
}

// begin opens the session, records its id, and gives the first prompt.
func (w *work) begin(ctx context.Context, task agent.Task) ([]string, error) {
	loaded, err := w.open(ctx, sessionOf(task.History))
	if err != nil {
		return nil, err
	}
	if w.maxTime > 0 {
		w.deadline = time.Now().Add(w.maxTime)
	}
	how := "a new session"
	if loaded {
		how = "its earlier session"
	}
	id := plaintext.Valid(w.id)
	text := fmt.Sprintf("The executor %s works in %s, %s.", w.Name, how, id)
	w.recorder.append(&agentv1.Message{Role: agentv1.Role_ROLE_NOTE, Text: text, ExecutorSession: id})
	return w.firstPrompt(task, loaded), nil
}
