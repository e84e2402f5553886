package docs_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func TestTheGuideToANightlyAudit(t *testing.T) {
	s, chat := site.Parallel(t), site.NewInbox(t)
	s.Setenv("SLACK_WEBHOOK", chat.URL)
	s.Model.On("", scripted.Structured(map[string]any{"findings": []any{}}))
	audit := read(t, site.Repo("examples", "audit.js"))
	s.Save("audit", audit)
	s.Write("src/main.go", "package main\n")
	s.Commit()
	s.Serve()

	steps := blocks(t, site.Repo("docs", "triggers.md"), "sh")
	run := follow(t, s, steps[0]).Want(0, `clean checkout of main`, `nightly +audit +0 3 \* \* \* Europe/Berlin .* completed wf_`).RunID()
	if notice := chat.Await("run.completed", run); notice.Data.Trigger != "nightly" || !strings.Contains(notice.Text, "findings") {
		t.Errorf("notice = %s, want it to name the trigger and count the findings", notice.Body)
	}

	s.Save("audit", audit+"// An edit.\n")
	s.Run("triggers", "run", "nightly").Want(1, "script has changed")
	follow(t, s, steps[1]).Want(0, `\+// An edit`)
	s.Model.Forget()
	s.Run("triggers", "run", "nightly").Want(0)
	if asked := s.Model.Prompts(); len(asked) > 0 {
		t.Errorf("the second night asked %q, though no file had changed", asked)
	}
}
