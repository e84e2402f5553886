package run_test

import (
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestReuseShowsItsSavingAndItsCause(t *testing.T) {
	s := site.Parallel(t)
	for _, file := range []string{"api.go", "db.go"} {
		s.Write(file, "sound")
		turns := []scripted.Reply{scripted.Use("read_file", map[string]string{"file_path": file}), scripted.Say("fine")}
		for i := range turns {
			turns[i].Usage = &scripted.Usage{Input: 4000}
		}
		s.Model.On("audit "+file, turns...)
	}
	s.Save("audit", `return parallel(['api.go', 'db.go'].map((f) => () => agent('audit ' + f, { label: f })))`)
	first := s.Run("run", "audit").Want(0).RunID()
	s.Run("run", "audit").Want(0, `--reuse would have saved about 16\.0k tokens`)

	s.Write("db.go", "changed")
	ran := s.Run("run", "audit", "--reuse", "--json").Want(0, `api\.go .*2 turns reused`, `paid: db\.go changed; 1 of 2 turns reused`)
	var outcome struct {
		Tokens int
		Reused struct{ Turns, Tokens int }
	}
	if ran.Decode(&outcome); outcome.Tokens != 4000 || outcome.Reused.Turns != 3 || outcome.Reused.Tokens != 12_000 {
		t.Errorf("outcome = %+v", outcome)
	}
	s.Run("show", ran.RunID()).Want(0, `db\.go: paid: db\.go changed`, `3 turns reused \(12\.0k tokens\)`)
	s.Run("show", ran.RunID(), "db.go").Want(0, `calls read_file \(reused\)`)
	s.Run("run", "audit", "--reuse", "--fresh", "api.go", "--json").Want(0, `"tokens": 8000,`)

	s.Run("run", "audit", "--replay", first).Want(1, `no reply for db\.go, at its turn 2: db\.go changed`, `- .*sound\n\+ .*changed`)
	s.Run("run", "audit", "--replay", first, "--reuse").Want(2, "no --reuse")
}

func TestCancelStopsOneAgent(t *testing.T) {
	s := site.Parallel(t)
	s.Model.On("stuck", scripted.Reply{Hang: true})
	run := s.StartScript(`return parallel(['twin', 'twin', 'only'].map((label) => () => agent('stuck', { label })))`, "--json")
	id := run.RunID()
	s.Model.Wait("stuck", 3)
	s.Run("cancel", id, "nobody").Want(1, "no call has the number or label")
	s.Run("cancel", id, "twin").Want(2, "2 open calls have the label")
	s.Run("cancel", id, "only").Want(0, "#3 only was stopped")
	s.Run("cancel", id, "1").Want(0, "#1 twin was stopped")
	s.Run("cancel", id, "twin").Want(0, "#2 twin was stopped")
	run.Wait().Want(3, "stopped on request").WantResult(`[null,null,null]`)
}

func TestCheckAndTheRunSayThatThereIsNoWebSearch(t *testing.T) {
	s := site.Parallel(t)
	s.Save("research", "const how = 'Use WebSearch.'\nreturn agent('Find the news. ' + how)")
	s.Run("check", "research").Want(0, `research\.js:1:1.*no web_search tool`)
	s.Run("run", "research", "--json").Want(0, "Agents are meant to search the web")
}
