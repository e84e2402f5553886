// Package qwenhost_test drives the gateway with Qwen Code's own client library.
package qwenhost_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestDaemonClientTakesASessionThroughTheOrdinaryCalls(t *testing.T) {
	s := site.New(t)
	s.Model.On("thanks", scripted.Say("Any time."))
	write := scripted.Use("write_file", map[string]any{"file_path": "note.txt", "content": "a\nb\n"})
	s.Model.On("write the note", write, scripted.Say("Written."))
	server := s.Serve()
	if output, err := s.Node("qwen-host.mjs", server.URL, server.Token).CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	if got := s.Read("note.txt"); got != "a\nb\n" {
		t.Errorf("note.txt holds %q", got)
	}
}
