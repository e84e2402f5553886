package mcptools_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skein/skein/pkg/mcptools"
	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// TestMain doubles as the server on standard input and output.
func TestMain(m *testing.M) {
	if os.Getenv("SERVE_MCP") == "" {
		os.Exit(m.Run())
	}
	fmt.Println("Starting up...\n" + `{"level":"info"}`)
	_ = newServer().Run(context.Background(), &mcp.StdioTransport{})
}

const longName = "a_name_that_goes_on_for_far_longer_than_any_provider_accepts"

func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	type input struct {
		Text string `json:"text,omitempty"`
	}
	add := func(name string, run func(context.Context, string) (string, error)) {
		tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "echo"}}
		mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			text, err := run(ctx, in.Text)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	}
	add("echo", func(_ context.Context, text string) (string, error) { return text, nil })
	add("pid", func(context.Context, string) (string, error) { return strconv.Itoa(os.Getpid()), nil })
	add("get.env", func(_ context.Context, name string) (string, error) { return "=" + os.Getenv(name), nil })
	add(longName, func(context.Context, string) (string, error) { return "", fmt.Errorf("no such row") })
	add("die", func(context.Context, string) (string, error) { os.Exit(1); return "", nil })
	add("hang", func(ctx context.Context, _ string) (string, error) { <-ctx.Done(); return "", ctx.Err() })
	return server
}

func stdio(t *testing.T) *configv1.McpServer {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return &configv1.McpServer{Name: "local", Command: self, Env: map[string]string{"SERVE_MCP": "1"}}
}

func newSet(t *testing.T, servers ...*configv1.McpServer) *mcptools.Set {
	set := mcptools.New(&configv1.Snapshot{Workspace: t.TempDir(), CommandEnv: []string{"GIVEN=yes"}, McpServers: servers})
	t.Cleanup(set.Close)
	return set
}

func call(t *testing.T, set *mcptools.Set, name, text string) tools.Result {
	t.Helper()
	all, warnings := set.Tools(t.Context())
	selected, err := tools.Select(all, []string{name}, nil)
	if err != nil {
		t.Error(err, warnings)
		return tools.Result{}
	}
	prepared, _ := selected[0].Prepare(&tools.Env{}, fmt.Sprintf(`{"text": %q}`, text))
	if prepared.Action.ReadOnly != strings.HasSuffix(name, "echo") || len(prepared.Action.Tool) > 64 {
		t.Errorf("action = %v", prepared.Action)
	}
	result, err := prepared.Run(t.Context())
	if err != nil {
		t.Error(err)
	}
	return result
}

func TestOneProcessServesAllAgentsAndEndsWithTheSet(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "private")
	set := newSet(t, stdio(t))
	pids := make([]string, 8)
	var agents sync.WaitGroup
	for i := range pids {
		agents.Go(func() { pids[i] = call(t, set, "mcp__local__pid", "").Text })
	}
	agents.Wait()
	pid, err := strconv.Atoi(pids[0])
	if err != nil || len(slices.Compact(pids)) != 1 {
		t.Fatalf("served by %v", pids)
	}
	if got := call(t, set, "mcp__local__get.env", "GIVEN").Text + call(t, set, "mcp__local__get_env", "OPENAI_API_KEY").Text; got != "=yes=" {
		t.Errorf("environment = %q", got)
	}
	if got := call(t, set, "mcp__local__"+longName, ""); !got.IsError || got.Text != "no such row" {
		t.Errorf("a tool's error = %+v", got)
	}
	if got := call(t, set, "mcp__local__echo", strings.Repeat("x", 1<<20)); got.IsError || len(got.Text) > tools.MaxOutput+100 {
		t.Errorf("a long answer gave %d bytes: %.100s", len(got.Text), got.Text)
	}
	if set.Close(); syscall.Kill(pid, 0) == nil {
		t.Error("the server outlived the set")
	}
}

func TestAServerThatDiesFailsTheCallAndIsStartedAgain(t *testing.T) {
	set := newSet(t, stdio(t))
	if got := call(t, set, "mcp__local__die", ""); !got.IsError || !strings.Contains(got.Text, "may still have had its effect") {
		t.Errorf("result = %+v", got)
	}
	if got := call(t, set, "mcp__local__echo", "back"); got.Text != "back" {
		t.Errorf("result = %+v", got)
	}
}

func TestAServerThatHangsFailsTheCall(t *testing.T) {
	config := stdio(t)
	config.TimeoutMs = 50
	if got := call(t, newSet(t, config), "mcp__local__hang", ""); !got.IsError || !strings.Contains(got.Text, "no answer within 50ms") {
		t.Errorf("result = %+v", got)
	}
}

func TestAFrozenServerHoldsUpNeitherACallNorTheEnd(t *testing.T) {
	set := newSet(t, stdio(t))
	pid, err := strconv.Atoi(call(t, set, "mcp__local__pid", "").Text)
	if err != nil {
		t.Fatal(err)
	}
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	all, _ := set.Tools(t.Context())
	prepared, _ := all[0].Prepare(&tools.Env{}, fmt.Sprintf(`{"text": %q}`, strings.Repeat("x", 1<<20)))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := prepared.Run(ctx); err == nil {
		t.Error("the call did not end with its agent")
	}
	if set.Close(); syscall.Kill(pid, 0) == nil {
		t.Error("the server outlived the set")
	}
}

func TestAServerThatNeverShakesHandsHoldsUpNeitherAnAgentNorTheEnd(t *testing.T) {
	set := newSet(t, &configv1.McpServer{Name: "mute", Command: "/bin/sleep", Args: []string{"600"}})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	early, _ := set.Tools(ctx)
	set.Close()
	if _, warnings := set.Tools(t.Context()); len(early) > 0 || len(warnings) != 1 {
		t.Errorf("%d tools, warnings %q", len(early), warnings)
	}
}

func TestHTTPAndBrokenServers(t *testing.T) {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return newServer() }, nil)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer token" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(site.Close)
	elsewhere := httptest.NewServer(http.RedirectHandler(site.URL, http.StatusTemporaryRedirect))
	t.Cleanup(elsewhere.Close)
	headers := map[string]string{"Authorization": "Bearer token"}

	set := newSet(t,
		&configv1.McpServer{Name: "remote", Url: site.URL, Headers: headers, IncludeTools: []string{"echo", "die"}, ExcludeTools: []string{"die"}},
		&configv1.McpServer{Name: "anonymous", Url: site.URL + "/?key=secret"},
		&configv1.McpServer{Name: "moved", Url: elsewhere.URL, Headers: headers},
		&configv1.McpServer{Name: "missing", Command: "no-such-server"},
	)
	all, warnings := set.Tools(t.Context())
	if len(all) != 1 || len(warnings) != 3 {
		t.Fatalf("%d tools, warnings %q", len(all), warnings)
	}
	for i, want := range []string{"Unauthorized", "another site", "not found"} {
		if !strings.Contains(warnings[i], want) || strings.Contains(warnings[i], "secret") {
			t.Errorf("warning %q should say %q", warnings[i], want)
		}
	}
	if got := call(t, set, "mcp__remote__echo", "hello"); got.Text != "hello" {
		t.Errorf("result = %+v", got)
	}
}
