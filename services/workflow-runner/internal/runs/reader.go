package runs

import (
	"context"
	"slices"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// Reader answers questions about runs from the store, whichever process owns them.
type Reader struct {
	store   *journal.Store
	locator *Locator
}

// Run gives a run with its args and result.
func (r *Reader) Run(ctx context.Context, id string) (*runnerv1.GetRunResponse, error) {
	at, err := r.locator.locate(ctx, id)
	if err != nil {
		return nil, err
	}
	definition, err := r.store.Definition(ctx, id)
	if err != nil {
		return nil, err
	}
	response := &runnerv1.GetRunResponse{Run: at.shown(), ArgsJson: definition.GetArgsJson()}
	if at.Run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		response.ResultJson, err = r.store.Result(ctx, at.Run)
	}
	return response, err
}

// List gives a page of runs, newest first, and the token of the next page if there is one.
func (r *Reader) List(ctx context.Context, filter journal.Filter, size int, token string) (_ []*runnerv1.Run, next string, err error) {
	page, next, err := r.store.List(ctx, filter, size, token)
	if err != nil {
		return nil, "", err
	}
	runs, err := r.locator.summaries(ctx, page)
	return runs, next, err
}

// View gives the latest attempt's calls and logs.
func (r *Reader) View(ctx context.Context, id string) (*runnerv1.GetRunViewResponse, error) {
	at, err := r.locator.locate(ctx, id)
	if err != nil {
		return nil, err
	}
	view, err := r.store.View(ctx, at.Run)
	if err != nil {
		return nil, err
	}
	response := &runnerv1.GetRunViewResponse{Run: at.shown(), Calls: view.Calls(), Logs: view.Logs, Cursor: view.Cursor}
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
	call, err := r.store.Call(ctx, at.Run, req.GetCall())
	if err != nil {
		return nil, err
	}
	if at.cutOff {
		cancelOpenCalls([]*runnerv1.Call{call})
	}
	response, err := r.withTranscript(ctx, req.GetId(), call)
	if err != nil {
		return nil, err
	}
	response.Messages = response.Messages[min(max(0, int(req.GetSkipMessages())), len(response.Messages)):]
	if hasResult(call) {
		var record *journalv1.Record
		record, err = r.store.Record(ctx, req.GetId(), call.GetRecord())
		response.ResultJson = record.GetValueJson()
	}
	return response, err
}

// Calls sends calls with their transcripts. It reads the events and the results once, where each Call searches them.
func (r *Reader) Calls(ctx context.Context, req *runnerv1.ReadCallsRequest, send func(*runnerv1.GetCallResponse) error) error {
	view, err := r.View(ctx, req.GetId())
	if err != nil {
		return err
	}
	calls := slices.DeleteFunc(view.GetCalls(), func(call *runnerv1.Call) bool { return req.Label != nil && call.GetLabel() != req.GetLabel() })
	results := map[int64]string{}
	for _, call := range calls {
		results[call.GetRecord()] = ""
	}
	err = r.store.History(ctx, req.GetId(), func(entry *journalv1.Entry) {
		record := entry.GetRecord()
		if _, wanted := results[record.GetId()]; wanted {
			results[record.GetId()] = record.GetValueJson()
		}
	})
	if err != nil {
		return err
	}
	for _, call := range calls {
		full, err := r.withTranscript(ctx, req.GetId(), call)
		if err != nil {
			return err
		}
		if hasResult(call) {
			full.ResultJson = results[call.GetRecord()]
		}
		if err := send(full); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) withTranscript(ctx context.Context, runID string, call *runnerv1.Call) (*runnerv1.GetCallResponse, error) {
	messages, err := r.store.Transcript(ctx, runID, call.GetRecord())
	full := &runnerv1.GetCallResponse{Call: call, Prompt: call.GetPrompt(), Messages: messages}
	if len(messages) > 0 {
		full.Prompt = messages[0].GetText()
	}
	return full, err
}

func hasResult(call *runnerv1.Call) bool {
	return call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_COMPLETED || call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_CACHED
}
