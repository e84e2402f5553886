package rest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// MaxBodyBytes leaves room for the largest args and script, both escaped as JSON strings.
const MaxBodyBytes = 48 << 20

// readBody reads a body ahead of the generated handlers, which would call one that is too large malformed.
func readBody(w http.ResponseWriter, r *http.Request) bool {
	var body []byte
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= MaxBodyBytes {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		Refuse(w, http.StatusRequestEntityTooLarge, "body_too_large", fmt.Sprintf("a request's body may hold %d MiB at most", MaxBodyBytes>>20))
	} else if err != nil {
		Refuse(w, http.StatusBadRequest, "invalid_argument", "the body was cut short: "+err.Error())
	}
	r.Body = heldBody{io.NopCloser(bytes.NewReader(nil)), body}
	return err == nil
}

// heldBody hands the bytes to the decoder without another copy.
type heldBody struct {
	io.ReadCloser
	bytes []byte
}
