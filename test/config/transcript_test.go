package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
)

// copyTranscript is a hook that leaves its transcript's path and text in the home folder.
const copyTranscript = `path=$(grep -o '"transcript_path":"[^"]*' | cut -d'"' -f4); printf %s "$path" > ~/path; cp "$path" ~/copy`

func TestAHookReadsItsAgentsTranscript(t *testing.T) {
	s := trustedWith(t, hooks(map[string]string{"PostToolUse": copyTranscript, "SubagentStop": copyTranscript}))
	s.Write("a.txt", "apple")
	read := scripted.NewCall("read_file", map[string]any{"file_path": "a.txt"})
	s.Model.On("work", scripted.Reply{Calls: []scripted.Call{read, read, read}}, scripted.Say("done"))
	s.RunScript(`return agent('work')`).Want(0)
	transcript := s.Read(s.Home + "/copy")
	mentions(t, transcript, `"name":"Read"`, "apple", `"text":"done"`)
	if lines := strings.Count(transcript, "\n"); lines != 6 {
		t.Errorf("want the prompt, the turn, three results and the answer, got:\n%s", transcript)
	}
	if path := s.Read(s.Home + "/path"); s.Exists(filepath.Dir(path)) {
		t.Errorf("%s was left behind", path)
	}
}

func TestAPromptHookReadsTheSessionsEarlierTurns(t *testing.T) {
	s := trustedWith(t, hooks(map[string]string{"UserPromptSubmit": copyTranscript}))
	s.Model.On("hello", scripted.Say("greetings"))
	s.Run("chat", "-p", "hello").Want(0)
	s.Run("chat", "--continue", "-p", "again").Want(0)
	mentions(t, s.Read(s.Home+"/copy"), `"content":"hello"`, `"text":"greetings"`)
	if path := s.Read(s.Home + "/path"); s.Exists(path) {
		t.Errorf("%s was left behind", path)
	}
}
