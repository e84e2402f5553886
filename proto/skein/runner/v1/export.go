package runnerv1

import (
	"context"
	"errors"
	"fmt"
	"io"
)

const (
	// MaxExportBytes is the size of the largest export's file.
	MaxExportBytes = 512 << 20
	// ExportChunkBytes keeps a message within 32 KiB: gRPC's next size of buffer is 1 MiB.
	ExportChunkBytes = 28 << 10
)

// ErrExportTooLarge is a file beyond MaxExportBytes.
var ErrExportTooLarge = fmt.Errorf("the export is too large: the file is over %d MiB", MaxExportBytes>>20)

// Import sends a file to ImportRun, after a request that has the options.
func Import(ctx context.Context, client RunnerServiceClient, options *ImportRunRequest, file io.Reader) (*ImportRunResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.ImportRun(ctx)
	if err != nil {
		return nil, err
	}
	// Send fails with io.EOF once the server has answered, and a file ends with it.
	for err = stream.Send(options); err == nil; {
		data := make([]byte, ExportChunkBytes)
		var n int
		if n, err = file.Read(data); n > 0 && (err == nil || errors.Is(err, io.EOF)) {
			err = stream.Send(&ImportRunRequest{Data: data[:n]})
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return stream.CloseAndRecv()
}

// Export writes the file that ExportRun sends. It writes nothing if the call is refused.
func Export(ctx context.Context, client RunnerServiceClient, id string, file io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.ExportRun(ctx, &ExportRunRequest{Id: id})
	if err != nil {
		return err
	}
	return receiveFile(stream.Recv, file)
}
