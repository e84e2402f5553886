package api

import (
	"bufio"
	"bytes"
	"context"
	"slices"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
	"github.com/skein/skein/services/workflow-runner/internal/runs"
)

func (s *Server) reporter() runs.Reporter {
	return runs.Reporter{Reader: s.runs.Reader, Changes: s.runs.Changes}
}

// GetFindings gives the findings in a run's result.
func (s *Server) GetFindings(ctx context.Context, req *runnerv1.GetFindingsRequest) (*runnerv1.GetFindingsResponse, error) {
	list, err := s.reporter().Findings(ctx, req.GetId(), req.GetPath())
	return list, toStatus(err)
}

// ReadReport sends a run's report.
func (s *Server) ReadReport(req *runnerv1.ReadReportRequest, stream runnerv1.RunnerService_ReadReportServer) error {
	file := bufio.NewWriterSize(reportSender{stream}, runnerv1.ExportChunkBytes)
	if err := s.reporter().Write(stream.Context(), req, file); err != nil {
		return toStatus(err)
	}
	return file.Flush()
}

type reportSender struct {
	stream runnerv1.RunnerService_ReadReportServer
}

func (r reportSender) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, runnerv1.ExportChunkBytes) {
		if err := r.stream.Send(&runnerv1.ReadReportResponse{Data: bytes.Clone(chunk)}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
