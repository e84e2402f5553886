package runs

import (
	"context"
	"math"
	"runtime"

	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// Reader answers questions about runs from the store, whichever process owns them.
type Reader struct {
	store   *journal.Store
	locator *Locator
}

// resultPartBytes is how much of a result one answer carries, for a client that takes it in parts.
const resultPartBytes = 1 << 20

// Run gives a run with its args and result.
func (r *Reader) Run(ctx context.Context, req *runnerv1.GetRunRequest) (*runnerv1.GetRunResponse, error) {
	at, err := r.locator.locate(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	response := &runnerv1.GetRunResponse{Run: at.shown()}
	if req.GetResultOffset() == 0 {
		definition, err := r.store.Definitions.Latest(ctx, req.GetId())
		if err != nil {
			return nil, err
		}
		response.ArgsJson = definition.GetArgsJson()
	}
	if at.Run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		limit := int64(math.MaxInt64)
		if req.ResultOffset != nil {
			limit = resultPartBytes
		}
		var result journal.ResultPart
		result, err = r.store.Results.Part(ctx, at.Run, req.GetResultOffset(), limit)
		response.ResultJson, response.ResultPart, response.ResultSize = result.Whole, result.Bytes, result.Size
	} else if at.Run.GetAttempt() > 1 && !at.Run.IsLive() {
		response.EarlierAttempt, response.EarlierResultJson, err = r.store.Results.Earlier(ctx, req.GetId())
	}
	return response, err
}

// List gives a page of runs, newest first, and the token of the next page if there is one.
func (r *Reader) List(ctx context.Context, filter journal.Filter, size int, token string) (_ []*runnerv1.Run, next string, err error) {
	page, next, err := r.store.Runs.List(ctx, filter, size, token)
	if err != nil {
		return nil, "", err
	}
	runs, err := r.locator.summaries(ctx, page)
	return runs, next, err
}

// View gives an attempt's calls and logs; with 0, the latest's.
func (r *Reader) View(ctx context.Context, id string, attempt int32) (*runnerv1.GetRunViewResponse, error) {
	at, err := r.locator.locate(ctx, id)
	if err != nil {
		return nil, err
	}
	if earlier, err := earlierAttempt(at.Run, attempt); err != nil {
		return nil, err
	} else if earlier {
		return r.earlierView(ctx, id, attempt)
	}
	view, err := r.store.Events.View(ctx, at.Run)
	if err != nil {
		return nil, err
	}
	response := &runnerv1.GetRunViewResponse{Run: at.shown(), Calls: view.Calls(), Logs: view.Logs, Cursor: view.Cursor}
	markGoneWorktrees(response.GetCalls())
	if view.Run.GetCursor() > at.Run.GetCursor() {
		response.Run = view.Run
	} else if at.cutOff {
		cancelOpenCalls(response.GetCalls())
	}
	return response, nil
}

// Call gives one call with its transcript.
func (r *Reader) Call(ctx context.Context, req *runnerv1.GetCallRequest) (*runnerv1.GetCallResponse, error) {
	at, err := r.locator.locate(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	call, value, err := r.findCall(ctx, at, req.GetCall(), req.GetAttempt())
	if err != nil {
		return nil, err
	}
	full := &runnerv1.GetCallResponse{Call: call, Prompt: call.GetPrompt(), ResultJson: value}
	if req.GetSkipMessages() == 0 {
		if err := r.addBackground(ctx, req.GetId(), full); err != nil {
			return nil, err
		}
	}
	err = r.store.Transcripts.Each(ctx, req.GetId(), call.GetRecord(), func(message *agentv1.Message) error {
		if output := commandOutput(call, value, message); output != nil {
			message.Text = join(output)
		}
		addMessage(full, message)
		return nil
	})
	full.Messages = full.Messages[min(max(0, int(req.GetSkipMessages())), len(full.Messages)):]
	return full, err
}

// hugeValue is the size from which a call's value is worth a garbage collection.
const hugeValue = 4 << 20

// Calls sends calls with their transcripts. It reads the events and the results once, where each Call searches them.
func (r *Reader) Calls(ctx context.Context, req *runnerv1.ReadCallsRequest, send func(*runnerv1.ReadCallsResponse) error) error {
	view, err := r.View(ctx, req.GetId(), req.GetAttempt())
	if err != nil {
		return err
	}
	values, err := r.store.History.Values(ctx, req.GetId())
	if err != nil {
		return err
	}
	for _, call := range view.GetCalls() {
		if req.Label != nil && call.GetLabel() != req.GetLabel() {
			continue
		}
		full := &runnerv1.GetCallResponse{Call: call, Prompt: call.GetPrompt()}
		switch {
		case !hasResult(call):
		case req.GetAttempt() == 0:
			full.ResultJson, err = values.JSON(ctx, call.GetRecord())
		default:
			full.ResultJson, err = r.store.History.ValueBefore(ctx, req.GetId(), call.GetRecord(), journal.AttemptStart(req.GetAttempt()+1))
		}
		if err == nil && req.Label != nil {
			err = r.addBackground(ctx, req.GetId(), full)
		}
		if err != nil {
			return err
		}
		sender := newCallSender(req, full, send)
		if err := r.store.Transcripts.Each(ctx, req.GetId(), call.GetRecord(), sender.add); err != nil {
			return err
		}
		huge := len(sender.value) > hugeValue
		if err := sender.flush(); err != nil {
			return err
		}
		if huge {
			runtime.GC() // or several such values would pile up before the next collection
		}
	}
	return nil
}

// addMessage extends a call's transcript. Its first message is the prompt, which the call itself has only the start of.
func addMessage(full *runnerv1.GetCallResponse, message *agentv1.Message) {
	if len(full.GetMessages()) == 0 {
		full.Prompt = message.GetText()
	}
	full.Messages = append(full.Messages, message)
}

func hasResult(call *runnerv1.Call) bool {
	return call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_COMPLETED || call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_CACHED
}
