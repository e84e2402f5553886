//go:build live

// Package live_test runs the real binary against the model that the variables
// OPENAI_* or ANTHROPIC_* name. It spends a few thousand tokens.
package live_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

func liveSite(t *testing.T) *site.Site {
	s := site.New(t)
	s.Env = site.Environ(s.Root)
	if os.Getenv("OPENAI_MODEL")+os.Getenv("ANTHROPIC_MODEL") == "" {
		t.Fatal("these tests need a real model: set OPENAI_BASE_URL and OPENAI_MODEL, or ANTHROPIC_MODEL")
	}
	for _, name := range []string{
		"OPENAI_BASE_URL", "OPENAI_MODEL", "OPENAI_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN",
		"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE",
	} {
		if value, ok := os.LookupEnv(name); ok {
			s.Setenv(name, value)
		}
	}
	s.Setenv("QWEN_CODE_WORKFLOW_AGENT_MAX_TURNS", "8")
	return s
}

// run decodes a script's result, and logs its agent's transcript for whoever reads a failure.
func run(t *testing.T, s *site.Site, script string, result any) {
	t.Helper()
	ran := s.RunScript(script)
	t.Log(s.Run("show", ran.RunID(), "--transcripts").Stdout)
	outcome := ran.Want(0).Outcome()
	if err := json.Unmarshal(outcome.Result, result); err != nil || outcome.Tokens == 0 {
		t.Fatalf("result %s, %d tokens: %v", outcome.Result, outcome.Tokens, err)
	}
}

func TestText(t *testing.T) {
	var answer string
	run(t, liveSite(t), `return agent("What is the capital of France?")`, &answer)
	if !strings.Contains(answer, "Paris") {
		t.Errorf("answer = %q, want Paris in it", answer)
	}
}

func TestToolCall(t *testing.T) {
	s := liveSite(t)
	s.Write("notes.txt", "The ship is called Marigold.\n")
	var answer string
	run(t, s, `return agent("Read the file notes.txt. What is the ship called?", { tools: ["read_file"] })`, &answer)
	if !strings.Contains(answer, "Marigold") {
		t.Errorf("answer = %q, want the name that only the file holds", answer)
	}
}

func TestStructuredAnswer(t *testing.T) {
	var answer struct{ City string }
	run(t, liveSite(t), `return agent("What is the capital of France?", {
		tools: ["read_file"], disallowedTools: ["read_file"],
		schema: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
	})`, &answer)
	if !strings.Contains(answer.City, "Paris") {
		t.Errorf("city = %q, want Paris", answer.City)
	}
}
