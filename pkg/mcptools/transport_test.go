package mcptools

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func FuzzMessagesOnly(f *testing.F) {
	f.Add("Starting up...\r\n{")
	f.Add(`{"level":30,"request":{"jsonrpc":"2.0","id":1}}`)
	f.Add(`{"level":30,"stack":"` + strings.Repeat("x", 5000) + `"}`)
	f.Fuzz(func(t *testing.T, noise string) {
		const message = `{"jsonrpc":"2.0","id":1,"result":{}}` + "\n"
		passed, err := io.ReadAll(newMessagesOnly(io.NopCloser(strings.NewReader(noise + "\n" + message))))
		if err != nil || !strings.HasSuffix(string(passed), message) {
			t.Fatalf("the message was lost: %q, %v", passed, err)
		}
		for line := range strings.Lines(string(passed)) {
			if _, err := jsonrpc.DecodeMessage([]byte(line)); err != nil {
				t.Errorf("%q passed: %v", line, err)
			}
		}
	})
}

func TestErrorsHideTheAddressHoweverItIsSpelled(t *testing.T) {
	s := &server{config: &configv1.McpServer{Url: "https://me:word@example.com/mcp?key=secret"}}
	if got := s.explain(errors.New(`Post "https://me:***@example.com/mcp?key=secret": EOF`), 0).Error(); got != `Post "its address": EOF` {
		t.Error(got)
	}
}
