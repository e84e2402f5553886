package rest

import (
	"bytes"
	"errors"
	"io"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"

	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
	"github.com/skein/skein/services/gateway/internal/intake"
)

// bodyReader reads a body ahead of the generated handlers, which would call one that is too large malformed.
type bodyReader struct {
	queue    *intake.Queue
	sessions sessionv1.SessionServiceClient
}

func (b bodyReader) before(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, path map[string]string) {
		var body bytes.Buffer
		size, source := r.ContentLength, http.MaxBytesReader(w, r.Body, intake.MaxBytes)
		if size < 0 {
			// A body of unknown length counts as the largest, unless it ends while it is still small.
			if size, _ = io.CopyN(&body, source, intake.SmallBytes+1); size > intake.SmallBytes {
				size = intake.MaxBytes
			}
		}
		if id := path["session_id"]; id != "" && size > intake.SmallBytes {
			if _, err := b.sessions.GetStatus(r.Context(), &sessionv1.GetStatusRequest{SessionId: id}); err != nil {
				w.Header().Set("Connection", "close")
				WriteError(w, err)
				return
			}
		}
		done, err := b.queue.Admit(r.Context(), size)
		if err == nil {
			defer done()
			body.Grow(int(size) + bytes.MinRead)
			_, err = body.ReadFrom(source)
		}
		_, overLimit := errors.AsType[*http.MaxBytesError](err)
		switch {
		case overLimit, errors.Is(err, intake.ErrTooLarge):
			Refuse(w, http.StatusRequestEntityTooLarge, "body_too_large", intake.ErrTooLarge.Error())
		case err != nil:
			Refuse(w, http.StatusBadRequest, "invalid_argument", "the body was cut short: "+err.Error())
		default:
			r.Body = &heldBody{http.NoBody, body.Bytes()}
			next(w, r, path)
		}
	}
}

// heldBody hands the bytes to the decoder without another copy.
type heldBody struct {
	io.ReadCloser
	bytes []byte
}

// take lets go of the bytes, so that they are not kept for as long as the call runs.
func (h *heldBody) take() (body []byte) {
	body, h.bytes = h.bytes, nil
	return body
}
