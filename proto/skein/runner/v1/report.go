package runnerv1

import (
	"context"
	"errors"
	"io"
)

// Report writes the file that ReadReport sends. It writes nothing if the call is refused.
func Report(ctx context.Context, client RunnerServiceClient, req *ReadReportRequest, file io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.ReadReport(ctx, req)
	if err != nil {
		return err
	}
	return receiveFile(stream.Recv, file)
}

func receiveFile[Part interface{ GetData() []byte }](receive func() (Part, error), file io.Writer) error {
	for {
		part, err := receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err := file.Write(part.GetData()); err != nil {
			return err
		}
	}
}

// ReportFile gives the media type and the file name extension of a report's format. Both are empty for an unknown one.
func ReportFile(format string) (mediaType, extension string) {
	switch format {
	case "", "markdown":
		return "text/markdown; charset=utf-8", ".md"
	case "html":
		return "text/html; charset=utf-8", ".html"
	case "sarif":
		return "application/sarif+json", ".sarif"
	}
	return "", ""
}
