package rest

import (
	"io"
	"mime"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// reportOfRun answers with the report itself.
func reportOfRun(runs runnerv1.RunnerServiceClient) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, fields map[string]string) {
		request := &runnerv1.ReadReportRequest{}
		if err := populate(request, r, fields); err != nil {
			WriteError(w, status.Error(codes.InvalidArgument, err.Error()))
			return
		}
		mediaType, extension := runnerv1.ReportFile(request.GetFormat())
		download(w, request.GetId()+extension, mediaType, func(file io.Writer) error {
			return runnerv1.Report(r.Context(), runs, request, file)
		})
	}
}

// download answers with the file that write makes, where a generated handler would send its pieces as JSON.
func download(w http.ResponseWriter, name, mediaType string, write func(io.Writer) error) {
	file := &attachment{w: w, name: name, mediaType: mediaType}
	switch err := write(file); {
	case err == nil:
	case file.begun:
		panic(http.ErrAbortHandler) // the only way left to say that the download is not whole
	default:
		WriteError(w, err)
	}
}

// attachment sets a download's headers with its first bytes, so that an error before them is still JSON.
type attachment struct {
	w               http.ResponseWriter
	name, mediaType string
	begun           bool
}

func (a *attachment) Write(data []byte) (int, error) {
	if !a.begun {
		setDownloadHeaders(a.w, a.name, a.mediaType)
	}
	a.begun = true
	return a.w.Write(data)
}

// setDownloadHeaders make a file a download, with no origin and no scripts if it is opened all the same.
func setDownloadHeaders(w http.ResponseWriter, name, mediaType string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; frame-ancestors 'none'")
}
