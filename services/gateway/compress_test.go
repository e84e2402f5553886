package gateway

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestTheShellsCodeIsCompressedHarderThanReplies(t *testing.T) {
	code, err := os.ReadFile("web/src/gen/skein/session/v1/session_pb.d.ts")
	if err != nil {
		t.Fatal(err)
	}
	handler, err := compress(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(code) }))
	if err != nil {
		t.Fatal(err)
	}
	sentSize := func(path string) int {
		request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", "gzip")
		handler(reply, request)
		size := reply.Body.Len()
		reader, err := gzip.NewReader(reply.Body)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, code) {
			t.Fatalf("%s does not unpack to what was written: %v", path, err)
		}
		return size
	}
	if asset, reply := sentSize("/assets/index.js"), sentSize("/v1/runs"); asset >= reply {
		t.Errorf("an asset took %d bytes and a reply %d; want the asset smaller", asset, reply)
	}
}
