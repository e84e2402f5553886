package api

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

const (
	defaultPageSize = 50
	maxPageSize     = 500
)

// GetRun gives a run with its args and result.
func (s *Server) GetRun(ctx context.Context, req *runnerv1.GetRunRequest) (*runnerv1.GetRunResponse, error) {
	if req.GetResultOffset() < 0 {
		return nil, status.Error(codes.InvalidArgument, "the result's offset cannot be negative")
	}
	response, err := s.runs.Reader.Run(ctx, req)
	return response, toStatus(err)
}

// GetRunSource gives the script that the latest attempt executed.
func (s *Server) GetRunSource(ctx context.Context, req *runnerv1.GetRunSourceRequest) (*runnerv1.GetRunSourceResponse, error) {
	definition, err := s.runs.Store.Definitions.Latest(ctx, req.GetId())
	return &runnerv1.GetRunSourceResponse{Source: definition.GetSource()}, toStatus(err)
}

// ListRuns gives a page of runs, newest first.
func (s *Server) ListRuns(ctx context.Context, req *runnerv1.ListRunsRequest) (*runnerv1.ListRunsResponse, error) {
	if req.GetPageSize() < 0 {
		return nil, status.Error(codes.InvalidArgument, "the page size cannot be negative")
	}
	if len(req.GetIds()) > maxPageSize {
		return nil, status.Errorf(codes.InvalidArgument, "give at most %d ids", maxPageSize)
	}
	filter := journal.Filter{
		Workspace: req.GetWorkspace(), SessionID: req.GetSessionId(), Name: req.GetName(), IDs: req.GetIds(), Paused: req.GetPaused(),
	}
	if req.GetBefore() != nil {
		filter.Before = req.GetBefore().AsTime()
	}
	size := min(cmp.Or(int(req.GetPageSize()), defaultPageSize), maxPageSize)
	page, next, err := s.runs.Reader.List(ctx, filter, size, req.GetPageToken())
	return &runnerv1.ListRunsResponse{Runs: page, NextPageToken: next}, toStatus(err)
}

// GetRunView gives the latest attempt's calls and logs.
func (s *Server) GetRunView(ctx context.Context, req *runnerv1.GetRunViewRequest) (*runnerv1.GetRunViewResponse, error) {
	response, err := s.runs.Reader.View(ctx, req.GetId(), req.GetAttempt())
	return response, toStatus(err)
}

// GetCallDigests gives the digests of each call's request and result.
func (s *Server) GetCallDigests(ctx context.Context, req *runnerv1.GetCallDigestsRequest) (*runnerv1.GetCallDigestsResponse, error) {
	records, err := s.runs.Reader.Digests(ctx, req.GetId())
	return &runnerv1.GetCallDigestsResponse{Records: records}, toStatus(err)
}

// GetCall gives one call with its transcript.
func (s *Server) GetCall(ctx context.Context, req *runnerv1.GetCallRequest) (*runnerv1.GetCallResponse, error) {
	response, err := s.runs.Reader.Call(ctx, req)
	return response, toStatus(err)
}

// ReadCalls sends calls with their transcripts.
func (s *Server) ReadCalls(req *runnerv1.ReadCallsRequest, stream runnerv1.RunnerService_ReadCallsServer) error {
	return toStatus(s.runs.Reader.Calls(stream.Context(), req, stream.Send))
}

// WatchRun sends the latest attempt's events until the run is not live.
func (s *Server) WatchRun(req *runnerv1.WatchRunRequest, stream runnerv1.RunnerService_WatchRunServer) error {
	return toStatus(s.runs.Watcher.Watch(stream.Context(), req.GetId(), req.GetAfter(), stream.Send))
}

// WatchRuns sends the live runs, then each summary that changes.
func (s *Server) WatchRuns(req *runnerv1.WatchRunsRequest, stream runnerv1.RunnerService_WatchRunsServer) error {
	return toStatus(s.runs.Feed.Watch(stream.Context(), req, stream.Send))
}
