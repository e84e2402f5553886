// Package ops_test reads the logs, metrics, traces and audit record of the real binary, as an operator does.
package ops_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/test/internal/site"
)

const token = "the-server-token"

type server struct {
	*site.Server
	t *testing.T
}

func serve(t *testing.T, s *site.Site, args ...string) *server {
	t.Helper()
	s.Setenv("QWEN_SERVER_TOKEN", token)
	return &server{s.Serve(args...), t}
}

func (v *server) stop() *site.Result {
	v.t.Helper()
	v.Signal(syscall.SIGTERM)
	return v.Wait().Want(0)
}

// fetch takes headers' names and values in turn.
func fetch(t *testing.T, method, url, body string, headers ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	site.Must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	site.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	site.Must(t, err)
	return response.StatusCode, string(text)
}

// call makes a request that must succeed. A route reads "METHOD /path".
func (v *server) call(route, body string, headers ...string) string {
	v.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	code, text := fetch(v.t, method, v.URL+path, body, append(headers, "Authorization", "Bearer "+token, "Content-Type", "application/json")...)
	if code >= 300 {
		v.t.Fatalf("%s: %d %s", route, code, text)
	}
	return text
}

// await gets a path until its body holds the text, and returns the body.
func (v *server) await(path, text string) string {
	v.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		body := v.call("GET "+path, "")
		if strings.Contains(body, text) {
			return body
		}
		if time.Now().After(deadline) {
			v.t.Fatalf("%s never held %s:\n%s", path, text, body)
		}
	}
}

// start takes the request's other members, each with a leading comma.
func (v *server) start(source, members string, headers ...string) (id string) {
	v.t.Helper()
	var reply struct{ Run struct{ ID string } }
	site.Must(v.t, json.Unmarshal([]byte(v.call("POST /v1/runs", `{"script": {"source": `+plaintext.Quote(source)+`}`+members+`}`, headers...)), &reply))
	return reply.Run.ID
}

const attended = `, "policy": {"attended": true}`
