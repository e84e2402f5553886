package rest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/proto/openapi"
	"github.com/skein/skein/services/gateway/internal/intake"
)

// The streams are routed by hand, so one that is added to the rules alone would come out in another format.
func TestEveryDocumentedStreamIsServerSentEvents(t *testing.T) {
	listener, conn, err := rpc.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	services := rpc.NewServer(zap.NewNop(), grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return nil }))
	defer services.Stop()
	go func() { _ = services.Serve(listener) }()
	handler, err := New(context.Background(), conn, intake.NewQueue())
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()

	var document struct {
		Paths map[string]struct{ Get struct{ Produces []string } }
	}
	if err := json.Unmarshal([]byte(openapi.Document), &document); err != nil {
		t.Fatal(err)
	}
	streams := 0
	for path, routes := range document.Paths {
		if !slices.Contains(routes.Get.Produces, "text/event-stream") {
			continue
		}
		streams++
		response, err := http.Get(server.URL + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x"))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if got := response.Header.Get("Content-Type"); got != "text/event-stream" {
			t.Errorf("%s gave %s: %s", path, got, body)
		}
	}
	if streams == 0 || regexp.MustCompile(`Stream result of`).MatchString(openapi.Document) {
		t.Errorf("%d streams are described as such; each needs an entry in openapi/options.yaml", streams)
	}
}
