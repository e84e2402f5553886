// Package run_test drives `skein run` and its neighbours from outside.
// The scripted model echoes any prompt for which a test has set no reply.
package run_test

import (
	"slices"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

// throws is a script's helper that gives the message of a rejection, or false.
const throws = "const throws = async (f) => { try { await f(); return false } catch (e) { return e.message } };\n"

// shell is an agent that runs one command and answers with what the tool returned.
func shell(command string) []scripted.Reply {
	return []scripted.Reply{scripted.Use("run_shell_command", map[string]string{"command": command}), scripted.Say("{tool}")}
}

// wantPrompts checks exactly which agents have reached the model.
func wantPrompts(t *testing.T, s *site.Site, want ...string) {
	t.Helper()
	if got := s.Model.Prompts(); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("the model was asked %q, want %q", got, want)
	}
}

// held makes the agents with this prompt wait until the returned function is called.
func held(s *site.Site, prompt string, reply scripted.Reply, later ...scripted.Reply) (release func()) {
	hold := make(chan struct{})
	reply.Hold = hold
	s.Model.On(prompt, append([]scripted.Reply{reply}, later...)...)
	return func() { close(hold) }
}
