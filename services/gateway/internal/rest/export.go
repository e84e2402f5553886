package rest

import (
	"io"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// importPath is served apart from the other routes, which hold a whole body in memory.
const importPath = "/v1/runs/import"

// exportRun answers with the file itself.
func exportRun(runs runnerv1.RunnerServiceClient) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, fields map[string]string) {
		download(w, fields["id"]+".skein", ExportType, func(file io.Writer) error {
			return runnerv1.Export(r.Context(), runs, fields["id"], file)
		})
	}
}

// ExportType is the media type of an export, which is compressed already.
const ExportType = "application/vnd.skein.export"

// importRun takes the file as the body, and the options from the query.
func importRun(runs runnerv1.RunnerServiceClient, w http.ResponseWriter, r *http.Request) {
	if r.ContentLength > runnerv1.MaxExportBytes {
		Refuse(w, http.StatusRequestEntityTooLarge, "body_too_large", runnerv1.ErrExportTooLarge.Error())
		return
	}
	options := &runnerv1.ImportRunRequest{}
	if err := populate(options, r, nil); err != nil {
		WriteError(w, status.Error(codes.InvalidArgument, err.Error()))
		return
	}
	imported, err := runnerv1.Import(r.Context(), runs, options, r.Body)
	var body []byte
	if err == nil {
		body, err = canonicalCodec().Marshal(imported)
	}
	if err != nil {
		WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body)
}
