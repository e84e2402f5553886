package acp_test

import (
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

type object = map[string]any

// editor steers test/node/acp-client.mjs, which is connected to `skein acp`.
type editor struct {
	t       *testing.T
	site    *site.Site
	process *site.Process
	orders  io.WriteCloser
	session string
	// passed matches the output up to the last event that was expected.
	passed string
}

func connect(t *testing.T, s *site.Site, capabilities object) *editor {
	t.Helper()
	command := s.Node("acp-client.mjs", s.Command().Path, "acp")
	orders, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	e := &editor{t: t, site: s, process: s.Launch(command), orders: orders, passed: "^"}
	e.request("initialize", object{"protocolVersion": 1, "clientCapabilities": capabilities}).then(`result .*"loadSession":true.*"protocolVersion":1`)
	return e
}

func open(t *testing.T, s *site.Site, servers ...any) *editor {
	t.Helper()
	return connect(t, s, object{}).newSession(servers...)
}

func (e *editor) newSession(servers ...any) *editor {
	e.t.Helper()
	e.request("session/new", object{"cwd": e.site.Project, "mcpServers": append([]any{}, servers...)})
	e.session = e.find(`result .*"currentModeId":"default".*"sessionId":"([^"]+)"`)
	return e
}

func (e *editor) order(order object) *editor {
	e.t.Helper()
	if err := json.NewEncoder(e.orders).Encode(order); err != nil {
		e.t.Fatalf("%v\n%s", err, e.process.Output())
	}
	return e
}

func (e *editor) request(method string, params object) *editor {
	e.t.Helper()
	if e.session != "" {
		params["sessionId"] = e.session
	}
	return e.order(object{"request": method, "params": params})
}

func (e *editor) prompt(text string) *editor {
	e.t.Helper()
	return e.request("session/prompt", object{"prompt": []object{{"type": "text", "text": text}}})
}

func (e *editor) choose(option string) *editor {
	e.t.Helper()
	return e.order(object{"reply": object{"outcome": object{"outcome": "selected", "optionId": option}}})
}

// find waits for the next event that matches, and returns its last group.
func (e *editor) find(pattern string) string {
	e.t.Helper()
	match := e.process.Await(e.passed + `(?:.*\n)*?` + pattern + `.*\n`)
	e.passed = "^" + regexp.QuoteMeta(match[0])
	return match[len(match)-1]
}

func (e *editor) then(patterns ...string) *editor {
	e.t.Helper()
	for _, pattern := range patterns {
		e.find(pattern)
	}
	return e
}

// leave checks that the agent exits cleanly, and that the library found no fault with a message.
func (e *editor) leave() string {
	e.t.Helper()
	e.orders.Close()
	result := e.process.Wait().Want(0)
	if strings.TrimSpace(result.Stderr) != "" {
		e.t.Errorf("stderr: %s", result.Stderr)
	}
	return result.Stdout
}
