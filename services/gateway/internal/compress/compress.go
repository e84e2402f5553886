// Package compress gzips replies. The libraries that do this link zstd too,
// whose start-up every command would pay for.
package compress

import (
	"compress/gzip"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

// minBytes is the size below which a reply fits a packet anyway.
const minBytes = 1400

// Negotiate reports whether the client takes gzip, and tells caches that it matters.
func Negotiate(w http.ResponseWriter, r *http.Request) bool {
	w.Header().Add("Vary", "Accept-Encoding")
	for offer := range strings.SplitSeq(strings.ToLower(r.Header.Get("Accept-Encoding")), ",") {
		name, parameter, _ := strings.Cut(strings.ReplaceAll(offer, " ", ""), ";q=")
		if name == "gzip" {
			quality, err := strconv.ParseFloat(parameter, 64)
			return err != nil || quality > 0
		}
	}
	return false
}

// JSON gzips large successful JSON replies, which must come in one Write and without WriteHeader.
func JSON(next http.Handler) http.Handler {
	compressors := &sync.Pool{New: func() any {
		compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
		return compressor
	}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if Negotiate(w, r) {
			w = &writer{ResponseWriter: w, compressors: compressors}
		}
		next.ServeHTTP(w, r)
	})
}

type writer struct {
	http.ResponseWriter
	compressors *sync.Pool
	headerSent  bool
}

func (w *writer) WriteHeader(status int) {
	w.headerSent = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(body []byte) (int, error) {
	if w.headerSent || len(body) < minBytes || w.Header().Get("Content-Type") != "application/json" {
		w.headerSent = true
		return w.ResponseWriter.Write(body)
	}
	w.Header().Set("Content-Encoding", "gzip")
	compressor := w.compressors.Get().(*gzip.Writer)
	defer w.compressors.Put(compressor)
	compressor.Reset(w.ResponseWriter)
	if n, err := compressor.Write(body); err != nil {
		return n, err
	}
	return len(body), compressor.Close()
}

// Unwrap lets http.ResponseController flush and set deadlines.
func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
