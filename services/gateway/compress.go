package gateway

import (
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"github.com/skein/skein/services/gateway/internal/rest"
)

// compress gzips replies for the callers that accept it.
func compress(next http.Handler) (http.HandlerFunc, error) {
	// Streams are left plain, since a proxy may hold a compressed one back.
	plain := gzhttp.ExceptContentTypes([]string{"text/event-stream", "font/woff2", "image/png", rest.ExportType})
	quickly, err := gzhttp.NewWrapper(gzhttp.EnableZstd(false), plain)
	if err != nil {
		return nil, err
	}
	// A browser fetches the web shell's code once and keeps it, so its size matters more than the time to compress it.
	tightly, err := gzhttp.NewWrapper(gzhttp.EnableZstd(false), plain, gzhttp.CompressionLevel(gzip.BestCompression))
	if err != nil {
		return nil, err
	}
	replies, assets := quickly(next), tightly(next)
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/assets/") {
			assets(w, r)
		} else {
			replies(w, r)
		}
	}, nil
}
