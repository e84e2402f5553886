package api

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// ExportRun sends a run as a file.
func (s *Server) ExportRun(req *runnerv1.ExportRunRequest, stream runnerv1.RunnerService_ExportRunServer) error {
	file := bufio.NewWriterSize(&download{stream: stream}, runnerv1.ExportChunkBytes)
	if err := s.runs.Reader.Export(stream.Context(), req.GetId(), file); err != nil {
		return toStatus(err)
	}
	return file.Flush()
}

type download struct {
	stream runnerv1.RunnerService_ExportRunServer
	sent   int
}

func (d *download) Write(data []byte) (int, error) {
	if d.sent += len(data); d.sent > runnerv1.MaxExportBytes {
		return 0, status.Error(codes.FailedPrecondition, runnerv1.ErrExportTooLarge.Error())
	}
	return len(data), d.stream.Send(&runnerv1.ExportRunResponse{Data: bytes.Clone(data)})
}

// ImportRun stores the run in a file.
func (s *Server) ImportRun(stream runnerv1.RunnerService_ImportRunServer) error {
	first, err := stream.Recv()
	if errors.Is(err, io.EOF) {
		return status.Error(codes.InvalidArgument, "no file was sent")
	} else if err != nil {
		return err
	}
	response, err := s.runs.Importer.Import(stream.Context(), first, &upload{stream: stream, rest: first.GetData()})
	if err != nil {
		return toStatus(err)
	}
	return stream.SendAndClose(response)
}

type upload struct {
	stream runnerv1.RunnerService_ImportRunServer
	rest   []byte
}

func (u *upload) Read(into []byte) (int, error) {
	for len(u.rest) == 0 {
		next, err := u.stream.Recv()
		if err != nil {
			return 0, err
		}
		u.rest = next.GetData()
	}
	n := copy(into, u.rest)
	u.rest = u.rest[n:]
	return n, nil
}
