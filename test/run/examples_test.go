package run_test

import (
	"strings"
	"testing"

	"github.com/skein/skein/test/internal/site"
)

// demoSite is a small repository on a machine with no model, where --demo falls back to the built-in one.
func demoSite(t *testing.T) *site.Site {
	t.Helper()
	s := site.Parallel(t)
	s.Env = site.Environ(s.Root)
	s.Write("tidy.go", "package p\n")
	s.Write("wide.go", "package p\n\n// "+strings.Repeat("w", 200)+"\n")
	s.Commit()
	return s
}

type findings struct {
	Result struct {
		Confirmed []struct {
			File string
			Line int
		}
	}
}

func TestTheAuditExample(t *testing.T) {
	s := demoSite(t)
	var got findings
	s.Run("run", site.Repo("examples", "audit.js"), "--demo", "--json").Want(0, `not an AI`, `2 agents`).Decode(&got)
	if found := got.Result.Confirmed; len(found) != 1 || found[0].File != "wide.go" || found[0].Line != 3 {
		t.Errorf("confirmed = %+v, want the long line", found)
	}
}

func TestTheReviewExample(t *testing.T) {
	s := demoSite(t)
	s.Write("tidy.go", "package p\n// "+strings.Repeat("n", 150)+"\n")
	var got findings
	s.Run("run", site.Repo("examples", "review.js"), "--demo", "--json").Want(0, `5 agents`).Decode(&got)
	if found := got.Result.Confirmed; len(found) != 1 || found[0].File != "tidy.go" || found[0].Line != 2 {
		t.Errorf("confirmed = %+v, want only the changed line", found)
	}
}

func TestTheMigrationExample(t *testing.T) {
	s := demoSite(t)
	id := s.Run("run", site.Repo("examples", "migrate.js"), "--demo", "--approval-mode", "auto-edit").
		Want(4, `Migrate these parts\?`, `skein resume wf_\w+ --demo`).RunID()
	s.Run("answer", id, "yes").Want(0)

	var got struct {
		Result struct {
			Parts []struct{ Name, Status, Worktree string }
		}
	}
	s.Run("resume", id, "--demo", "--json").Want(0).Decode(&got)
	for _, part := range got.Result.Parts {
		if part.Status != "ready" || !s.Exists(part.Worktree+"/"+part.Name+".demo-note") {
			t.Errorf("part = %+v, want it reviewed, with its change in its worktree", part)
		}
	}
	if len(got.Result.Parts) != 2 || s.Git("status", "--porcelain") != "" {
		t.Errorf("want two parts and an untouched checkout; got %+v", got.Result.Parts)
	}
}

func TestTheDemoPrefersTheUsersModel(t *testing.T) {
	s := site.Parallel(t)
	if ran := s.RunScript(`return agent('mine')`, "--demo").Want(0).WantResult(`"mine"`); strings.Contains(ran.Stderr, "demo") {
		t.Errorf("stderr speaks of the demo model:\n%s", ran.Stderr)
	}
}

func TestTheDemoAnswersOtherScripts(t *testing.T) {
	s := demoSite(t)
	s.RunScript(`const schema = { type: 'object', properties: { findings: { enum: ['none'] } }, required: ['findings'] };
		return [/not an AI/.test(await agent('hello')), await agent('look', { schema })]`, "--demo").
		Want(0).WantResult(`[true, {"findings":"none"}]`)
}
