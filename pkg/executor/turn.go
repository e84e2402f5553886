package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/agent"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const (
	// toolSilence is the least that a program may be silent for while one of its tools runs.
	toolSilence = 30 * time.Minute
	// interruptTime is what a program gets to save its session and report its usage, once it is told to stop.
	interruptTime = 5 * time.Second
)

// reply is how a prompt ended.
type reply struct {
	text, stopReason string
	// refusal is that of the last tool call, if it was refused.
	refusal *agentv1.Refusal
}

// turn follows the program from a prompt to its response.
type turn struct {
	*work
	refusal *agentv1.Refusal
}

// prompt sends the parts of one message, and records all that comes of it.
func (w *work) prompt(ctx context.Context, parts []string) (reply, error) {
	t := &turn{work: w}
	if err := t.checkpoint(ctx); err != nil {
		return reply{}, err
	}
	blocks := make([]object, len(parts))
	for i, text := range parts {
		blocks[i] = object{"type": "text", "text": text}
		w.recorder.meter.sent += len(text)
	}
	w.host.Observe(agent.Activity{Text: "waiting for " + w.Name})
	answered := w.send(ctx, acp.AgentMethodSessionPrompt, object{"sessionId": w.id, "prompt": blocks})
	result, err := t.follow(ctx, answered)
	if _, stopsRun := errors.AsType[hostError](err); stopsRun && ctx.Err() == nil {
		result = t.windDown(ctx, answered)
	}
	for _, call := range slices.Clone(w.recorder.open) {
		// A call that was still to be asked about is asked about again when the session goes on.
		if call.granted || err == nil && call.began {
			err = errors.Join(err, t.finish(ctx, call))
		}
	}
	w.recorder.open = nil
	text := w.recorder.endPrompt(result, err == nil)
	return reply{text: text, stopReason: first(result, "stopReason"), refusal: t.refusal}, err
}

// checkpoint comes before the program is let go on to another request. It commits the transcript, and applies the limits.
func (t *turn) checkpoint(ctx context.Context) error {
	if err := t.host.Commit(ctx, false); err != nil {
		return hostError{err}
	}
	if err := t.host.Admit(ctx); err != nil {
		return hostError{err}
	}
	if t.maxTurns > 0 && t.recorder.turns >= t.maxTurns {
		return fmt.Errorf("gave no answer within the limit of %d turns", t.maxTurns)
	}
	return nil
}

func (t *turn) follow(ctx context.Context, answered <-chan response) (gjson.Result, error) {
	for {
		var stalled, timeUp <-chan time.Time
		patience := t.stall
		if patience > 0 && len(t.recorder.open) > 0 {
			patience = max(patience, toolSilence)
		}
		if patience > 0 {
			stalled = time.After(patience)
		}
		if !t.deadline.IsZero() {
			timeUp = time.After(time.Until(t.deadline))
		}
		select {
		case r := <-answered:
			return r.result, r.err
		case e := <-t.events:
			if err := t.handle(ctx, e); err != nil {
				return gjson.Result{}, err
			}
		case <-t.process.broken:
			// A program may answer and exit at once.
			select {
			case r := <-answered:
				return r.result, r.err
			case <-time.After(exitGrace / 10):
				return gjson.Result{}, t.process.fault
			}
		case <-stalled:
			return gjson.Result{}, fmt.Errorf("was silent for %s", patience)
		case <-timeUp:
			return gjson.Result{}, fmt.Errorf("gave no answer within the time limit of %s", t.maxTime)
		case <-ctx.Done():
			return gjson.Result{}, ctx.Err()
		}
	}
}

// windDown ends a turn for a pause or a cap. It gives the response, for its usage, if one comes.
func (t *turn) windDown(ctx context.Context, answered <-chan response) gjson.Result {
	t.interrupt(ctx)
	for timeout := time.After(interruptTime); ; {
		select {
		case r := <-answered:
			return r.result
		case e := <-t.events:
			e.decline()
			t.recorder.meter.update(e.params.Get("update"))
			continue
		case <-t.process.broken:
		case <-timeout:
		case <-ctx.Done():
		}
		return gjson.Result{}
	}
}

func (t *turn) handle(ctx context.Context, e event) error {
	if e.params.Get("sessionId").String() != t.id {
		e.decline()
		return nil
	}
	if e.answer != nil {
		option, err := t.decide(ctx, e.params)
		e.answer <- option
		return err
	}
	r, update := &t.recorder, e.params.Get("update")
	r.meter.update(update)
	switch kind := update.Get("sessionUpdate").Str; kind {
	case "agent_message_chunk":
		return r.chunk(&r.text, update, "answering")
	case "agent_thought_chunk":
		return r.chunk(&r.reasoning, update, "thinking")
	case "plan":
		r.endParagraph()
	case "tool_call":
		return t.progress(ctx, r.describe(update, true))
	case "tool_call_update":
		// More output of a command from before the session was loaded is no new call, and must not cut the answer in two.
		if isStray := r.calls[first(update, "toolCallId")] == nil && first(update, "status") == ""; !isStray {
			return t.progress(ctx, r.describe(update, false))
		}
	case "current_mode_update":
		if mode := first(update, "currentModeId", "modeId"); t.askingMode != "" && mode != t.askingMode && mode != "plan" {
			return violation{fmt.Errorf("left the mode in which it asks, for %.40q", mode)}
		}
	}
	return nil
}

func (t *turn) progress(ctx context.Context, call *toolCall) error {
	switch {
	case call.ended:
	case call.finished():
		if err := t.finish(ctx, call); err != nil || len(t.recorder.open) > 0 {
			return err
		}
		return t.checkpoint(ctx)
	case call.began && call.turn != nil:
		t.recorder.announce(call)
	}
	return nil
}

// decide answers a request for permission with the id of an option, or "".
func (t *turn) decide(ctx context.Context, request gjson.Result) (option string, err error) {
	// "Always" would have the program stop asking, and write that into its own settings.
	allow := first(request, `options.#(kind=="allow_once").optionId`)
	reject := first(request, `options.#(kind=="reject_once").optionId`)
	call := t.recorder.describe(request.Get("toolCall"), true)
	t.recorder.announce(call)
	if allow == "" {
		return reject, errors.New("asked for permission, and offered no way to give it just once")
	}

	asked := time.Now()
	grant, err := t.guard.authorize(ctx, call)
	if !t.deadline.IsZero() {
		t.deadline = t.deadline.Add(time.Since(asked))
	}
	if err != nil {
		return "", err
	}
	if t.refusal = grant.Refusal; grant.Refusal != nil {
		t.recorder.end(call, grant.Refusal)
		return reject, t.checkpoint(ctx)
	}
	call.granted = true
	t.recorder.start(call, grant.Writes)
	if err := t.host.Commit(ctx, grant.Writes); err != nil {
		return "", hostError{err}
	}
	t.host.Observe(agent.Activity{Text: call.action.Tool + " " + call.action.Summary})
	return allow, nil
}

// finish records a call's result. One that the program did not ask about is judged now.
func (t *turn) finish(ctx context.Context, call *toolCall) (err error) {
	var grant agent.Grant
	if !call.granted {
		t.recorder.announce(call)
		if grant, err = t.guard.review(ctx, call); grant.Refusal == nil {
			t.recorder.start(call, grant.Writes)
		}
	}
	if _, brokeRule := errors.AsType[violation](err); brokeRule {
		call.status, call.output = "failed", gjson.Parse(`"The call went against a rule, so its result is not kept."`)
	}
	t.refusal = grant.Refusal
	t.recorder.end(call, grant.Refusal)
	return err
}
