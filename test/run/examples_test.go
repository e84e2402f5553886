package run_test

import (
	"slices"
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

type finding struct {
	File, Severity, Status string
	Line                   int
}

// runExample gives an example's findings, and the labels of the agents that paid for a turn.
func runExample(s *site.Site, name string, flags ...string) (found []finding, paid []string) {
	id := s.Run(append([]string{"run", site.Repo("examples", name), "--demo"}, flags...)...).Want(0, `not an AI`).RunID()
	var run struct {
		Result struct{ Findings []finding }
		Calls  []struct {
			Label string
			Usage struct{ Input int }
		}
	}
	s.Run("show", id, "--json").Want(0).Decode(&run)
	for _, call := range run.Calls {
		if call.Usage.Input > 0 {
			paid = append(paid, call.Label)
		}
	}
	return run.Result.Findings, slices.Sorted(slices.Values(paid))
}

func TestTheAuditExample(t *testing.T) {
	s := demoSite(t)
	s.Run("run", site.Repo("examples", "audit.js"), "--dry-run").Want(0, `Audit: 2 agents would run`)
	want := []finding{{"wide.go", "low", "confirmed", 3}}
	if found, paid := runExample(s, "audit.js"); !slices.Equal(found, want) || len(paid) != 3 {
		t.Errorf("findings = %+v from %q, want the long line from three agents", found, paid)
	}

	s.Write("added.go", "package p\n")
	s.Commit()
	if found, paid := runExample(s, "audit.js", "--reuse"); !slices.Equal(found, want) || !slices.Equal(paid, []string{"audit added.go"}) {
		t.Errorf("findings = %+v, paid for %q; want the same, for the price of the new file", found, paid)
	}
}

func TestTheReviewExample(t *testing.T) {
	s := demoSite(t)
	s.Git("tag", "base")
	s.Write("tidy.go", "package p\n// "+strings.Repeat("n", 150)+"\n")
	s.Run("run", site.Repo("examples", "review.js"), "--dry-run").Want(0, `Review: 1 agent would run`)
	want := []finding{{"tidy.go", "low", "confirmed", 2}}
	if found, paid := runExample(s, "review.js"); !slices.Equal(found, want) || len(paid) != 3 {
		t.Errorf("findings = %+v from %q, want only the changed line, from three agents", found, paid)
	}

	s.Write("a [new] file.go", "package p\n")
	s.Commit()
	// The second time it finds the same change as the last commit.
	for _, next := range []struct {
		args string
		paid []string
	}{{`{"base": "base"}`, []string{"review a [new] file.go"}}, {`{}`, nil}} {
		args, wantPaid := next.args, next.paid
		if found, paid := runExample(s, "review.js", "--reuse", "--args", args); !slices.Equal(found, want) || !slices.Equal(paid, wantPaid) {
			t.Errorf("with %s: findings = %+v, paid for %q; want the same findings, and to pay for %q", args, found, paid, wantPaid)
		}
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

func TestTheDemoStartsAnExampleByItsCommand(t *testing.T) {
	s := demoSite(t)
	s.Write("src/long.go", "// "+strings.Repeat("w", 200)+"\n")
	s.Commit()
	s.Run("chat", "--demo", "-p", `/audit {"dir": "src"}`).Want(0, `src/long\.go`, `Demo finding`)

	s.Write(".qwen/workflows/audit.js", `return 'the project answered'`)
	s.Run("trust", "--yes").Want(0)
	s.Run("chat", "--demo", "-p", "/audit").Want(3, `refused: workflow`)
}
