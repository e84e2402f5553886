package api

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

const (
	defaultPageSize = 50
	maxPageSize     = 500
)

// GetRun gives a run with its args and result.
func (s *Server) GetRun(ctx context.Context, req *runnerv1.GetRunRequest) (*runnerv1.GetRunResponse, error) {
	at, err := s.locate(ctx, req.GetId())
	if err != nil {
		return nil, toStatus(err)
	}
	definition, err := s.store.Definition(ctx, req.GetId())
	if err != nil {
		return nil, toStatus(err)
	}
	response := &runnerv1.GetRunResponse{Run: s.shown(at), ArgsJson: definition.GetArgsJson()}
	if at.Run.GetStatus() == runnerv1.RunStatus_RUN_STATUS_COMPLETED {
		response.ResultJson, err = s.store.Result(ctx, at.Run)
	}
	return response, err
}

// GetRunSource gives the script that the latest attempt executed.
func (s *Server) GetRunSource(ctx context.Context, req *runnerv1.GetRunSourceRequest) (*runnerv1.GetRunSourceResponse, error) {
	definition, err := s.store.Definition(ctx, req.GetId())
	return &runnerv1.GetRunSourceResponse{Source: definition.GetSource()}, toStatus(err)
}

// ListRuns gives a page of runs, newest first.
func (s *Server) ListRuns(ctx context.Context, req *runnerv1.ListRunsRequest) (*runnerv1.ListRunsResponse, error) {
	if req.GetPageSize() < 0 {
		return nil, status.Error(codes.InvalidArgument, "the page size cannot be negative")
	}
	filter := journal.Filter{Workspace: req.GetWorkspace(), SessionID: req.GetSessionId(), Name: req.GetName()}
	if req.GetBefore() != nil {
		filter.Before = req.GetBefore().AsTime()
	}
	page, next, err := s.store.List(ctx, filter, min(cmp.Or(int(req.GetPageSize()), defaultPageSize), maxPageSize), req.GetPageToken())
	if err != nil {
		return nil, toStatus(err)
	}
	runs, err := s.summaries(ctx, page)
	return &runnerv1.ListRunsResponse{Runs: runs, NextPageToken: next}, err
}

// summaries shows the runs whose process has died as interrupted.
func (s *Server) summaries(ctx context.Context, stored []journal.Stored) ([]*runnerv1.Run, error) {
	runs := make([]*runnerv1.Run, 0, len(stored))
	for _, one := range stored {
		at, err := s.place(ctx, one)
		if errors.Is(err, journal.ErrRunNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		runs = append(runs, s.shown(at))
	}
	return runs, nil
}

// GetRunView gives the latest attempt's calls and logs.
func (s *Server) GetRunView(ctx context.Context, req *runnerv1.GetRunViewRequest) (*runnerv1.GetRunViewResponse, error) {
	at, err := s.locate(ctx, req.GetId())
	if err != nil {
		return nil, toStatus(err)
	}
	view, err := s.store.View(ctx, at.Run)
	if err != nil {
		return nil, err
	}
	response := &runnerv1.GetRunViewResponse{Run: s.shown(at), Calls: view.Calls(), Logs: view.Logs, Cursor: view.Cursor}
	if view.Run.GetCursor() > at.Run.GetCursor() {
		response.Run = view.Run
	} else if at.cutOff {
		abandon(response.GetCalls())
	}
	return response, nil
}

// abandon marks the open calls of a run that was cut off as cancelled, and returns them.
func abandon(calls []*runnerv1.Call) (open []*runnerv1.Call) {
	for _, call := range calls {
		if call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_QUEUED || call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_RUNNING {
			call.Status, call.Activity, call.Waiting = runnerv1.CallStatus_CALL_STATUS_CANCELLED, "", false
			call.EndTime = cmp.Or(call.GetActivityTime(), call.GetStartTime(), call.GetQueueTime())
			open = append(open, call)
		}
	}
	return open
}

// GetCall gives one call with its transcript.
func (s *Server) GetCall(ctx context.Context, req *runnerv1.GetCallRequest) (*runnerv1.GetCallResponse, error) {
	at, err := s.locate(ctx, req.GetId())
	if err != nil {
		return nil, toStatus(err)
	}
	call, err := s.store.Call(ctx, at.Run, req.GetCall())
	if err != nil {
		return nil, toStatus(err)
	}
	if at.cutOff {
		abandon([]*runnerv1.Call{call})
	}
	response, err := s.withTranscript(ctx, req.GetId(), call)
	if err != nil {
		return nil, err
	}
	response.Messages = response.Messages[min(max(0, int(req.GetSkipMessages())), len(response.Messages)):]
	if hasResult(call) {
		var record *journalv1.Record
		record, err = s.store.Record(ctx, req.GetId(), call.GetRecord())
		response.ResultJson = record.GetValueJson()
	}
	return response, err
}

// ReadCalls sends calls with their transcripts. It reads the events and the results once, where each GetCall searches them.
func (s *Server) ReadCalls(req *runnerv1.ReadCallsRequest, stream runnerv1.RunnerService_ReadCallsServer) error {
	ctx := stream.Context()
	view, err := s.GetRunView(ctx, &runnerv1.GetRunViewRequest{Id: req.GetId()})
	if err != nil {
		return err
	}
	calls := slices.DeleteFunc(view.GetCalls(), func(call *runnerv1.Call) bool { return req.Label != nil && call.GetLabel() != req.GetLabel() })
	results := map[int64]string{}
	for _, call := range calls {
		results[call.GetRecord()] = ""
	}
	err = s.store.History(ctx, req.GetId(), func(entry *journalv1.Entry) {
		record := entry.GetRecord()
		if _, wanted := results[record.GetId()]; wanted {
			results[record.GetId()] = record.GetValueJson()
		}
	})
	if err != nil {
		return err
	}
	for _, call := range calls {
		full, err := s.withTranscript(ctx, req.GetId(), call)
		if err != nil {
			return err
		}
		if hasResult(call) {
			full.ResultJson = results[call.GetRecord()]
		}
		if err := stream.Send(&runnerv1.ReadCallsResponse{Call: full}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) withTranscript(ctx context.Context, runID string, call *runnerv1.Call) (*runnerv1.GetCallResponse, error) {
	messages, err := s.store.Transcript(ctx, runID, call.GetRecord())
	full := &runnerv1.GetCallResponse{Call: call, Prompt: call.GetPrompt(), Messages: messages}
	if len(messages) > 0 {
		full.Prompt = messages[0].GetText()
	}
	return full, err
}

func hasResult(call *runnerv1.Call) bool {
	return call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_COMPLETED || call.GetStatus() == runnerv1.CallStatus_CALL_STATUS_CACHED
}
