package ci_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

var reviewedFile = regexp.MustCompile(`(?m)^- (\S+\.go)$`)

func finds(findings ...any) scripted.Reply {
	return scripted.Structured(map[string]any{"findings": append([]any{}, findings...)})
}

// project follows the start of the guide, and then opens a pull request that adds a.go and b.go.
func project(t *testing.T) *site.Site {
	t.Helper()
	s := site.Parallel(t)
	binary, err := site.Binary()
	site.Must(t, err)
	site.Must(t, os.Symlink(binary, filepath.Join(s.Home, "skein")))
	s.Setenv("PATH", strings.Join([]string{s.Home, site.Repo("deploy"), os.Getenv("PATH")}, ":"))
	s.Model.On("claims this about b.go", scripted.Structured(map[string]any{"reason": "It does.", "holds": true}))
	s.Model.On("package bug", finds(map[string]any{
		"file": "b.go", "line": 1, "severity": "high", "title": "A wrong name", "detail": "Always.", "fix": "Rename it.",
	}))
	s.Model.On("package broken", scripted.Fail(400))
	s.Model.On("Review the", finds()) // the longest pattern wins
	s.Write("README.md", "# App\n")
	s.Commit()
	bash(s, guide(t, "sh"), "SKEIN_SOURCE="+site.Repo()).Wait().Want(0, `review completed: 1 agent`)

	s.Git("tag", "base")
	push(s, "a.go", "package a\n")
	push(s, "b.go", "package b\n")
	s.Model.Forget()
	return s
}

func push(s *site.Site, file, text string) {
	s.Write(file, text)
	s.Commit()
}

// wantPaid checks which files were sent for review since it was last called.
func wantPaid(t *testing.T, s *site.Site, want ...string) {
	t.Helper()
	var got []string
	for _, prompt := range s.Model.Prompts() {
		if match := reviewedFile.FindStringSubmatch(prompt); match != nil {
			got = append(got, match[1])
		}
	}
	if s.Model.Forget(); !slices.Equal(got, want) {
		t.Fatalf("paid for %q, want %q", got, want)
	}
}

func (j job) want(t *testing.T, code int, summary string, uploaded bool) job {
	t.Helper()
	if j.code != code || !strings.Contains(j.summary, summary) || (j.sarif != "") != uploaded {
		t.Fatalf("want exit code %d, %q and upload = %v; got %d and %v:\n%s\n%s",
			code, summary, uploaded, j.code, j.sarif != "", j.summary, j.log)
	}
	return j
}

func cached(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.skein"))
	site.Must(t, err)
	return files
}

func TestEachPushPaysForWhatItChanged(t *testing.T) {
	s := project(t)
	g := &github{t: t, site: s}
	g.run().want(t, 0, "No findings", true)
	wantPaid(t, s, "a.go", "b.go")

	push(s, "b.go", "package bug\n")
	if done := g.run().want(t, 5, "A wrong name", true); !strings.Contains(done.sarif, `"uri": "b.go"`) {
		t.Errorf("the SARIF lacks the finding:\n%s", done.sarif)
	}
	wantPaid(t, s, "b.go")

	files := cached(t, g.cache)
	if len(files) != 1 {
		t.Fatalf("the cache holds %q, want the latest run alone", files)
	}
	s.Write(files[0], "damaged")
	g.run().want(t, 5, "A wrong name", true)
	wantPaid(t, s, "a.go", "b.go")
}

func TestACancelledJobIsSaved(t *testing.T) {
	for name, cancel := range map[string]func(*site.Process){
		"interrupted": func(p *site.Process) { p.Signal(syscall.SIGINT) },
		"killed":      func(p *site.Process) { p.SignalGroup(syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			s := project(t)
			s.Save("review", `for (const file of args) await agent('Look at\n- ' + file); return { findings: [] }`)
			g := &github{t: t, site: s, with: map[string]string{"args": `["z.go"]`}}
			g.run().want(t, 0, "No findings", true)

			s.Model.Once("- slow.go", scripted.Reply{Hold: make(chan struct{})})
			g.with["args"] = `["new.go", "slow.go", "z.go"]`
			g.whileRunning = func(p *site.Process) {
				s.Model.Wait("- slow.go", 1)
				cancel(p)
			}
			if done := g.run(); done.code == 0 || done.sarif != "" || !strings.Contains(done.summary, "Incomplete") {
				t.Fatalf("the cancelled job: %+v", done)
			}
			wantPaid(t, s, "new.go", "slow.go", "z.go")

			// The cancelled run never got to z.go, whose reply is in the export before its own.
			g.whileRunning = nil
			g.run().want(t, 0, "No findings", true)
			wantPaid(t, s, "slow.go")
		})
	}
}

func TestAJobThatIsNotWholeFails(t *testing.T) {
	s := project(t)
	g := &github{t: t, site: s, with: map[string]string{"max-total-tokens": "1"}}
	g.run().want(t, 4, "Incomplete", false)

	s.Model.Forget()
	push(s, "c.go", "package broken\n")
	g.with = nil
	g.run().want(t, 3, "Incomplete", false)

	// The store then holds imported runs, and none of them is this job's.
	g.with = map[string]string{"workflow": "$(touch injected)"}
	if g.run().want(t, 1, "did not start", false); s.Exists("injected") {
		t.Error("an input ran as a command")
	}
}

func TestAStrangersCodeIsNotRun(t *testing.T) {
	s := project(t)
	(&github{t: t, site: s, event: "pull_request_target"}).run().want(t, 1, "", false)
	fork := &github{t: t, site: s, headRepository: "stranger/app"}
	fork.run().want(t, 1, "Not reviewed", false)
	fork.with = map[string]string{"fail-on": ""}
	if fork.run().want(t, 0, "Not reviewed", false); fork.cache != "" {
		t.Error("a fork's job saved a cache")
	}
	wantPaid(t, s)
}

func TestAChangeCannotLoosenTheJob(t *testing.T) {
	s := project(t)
	s.Write(".qwen/settings.json", `{"tools": {"approvalMode": "yolo"}, "permissions": {"allow": ["Bash"]}}`)
	s.Save("review", `log('##[error]forged');
		for (const file of ['allowed', 'unruled']) await exec('touch ' + file).catch(() => {});
		return { findings: [] }`)
	s.Commit()
	g := &github{t: t, site: s, with: map[string]string{"allow": "Bash(ls)\n\nBash(touch allowed)\n"}}
	done := g.run().want(t, 3, "refused", false)
	if !s.Exists("allowed") || s.Exists("unruled") {
		t.Error("want only the command that the job allows to have run")
	}
	fenced := regexp.MustCompile(`(?s)::stop-commands::(\w{32})\n.*forged.*\n::(\w{32})::\n`).FindStringSubmatch(done.log)
	if fenced == nil || fenced[1] != fenced[2] {
		t.Errorf("the runner would obey the script's log:\n%s", done.log)
	}
}

func TestTheGitLabRecipe(t *testing.T) {
	s := project(t)
	recipe := decode[map[string]struct {
		Script           []string
		AfterScript      []string `yaml:"after_script"`
		Cache, Artifacts struct{ Paths []string }
	}](t, read(t, "deploy", "gitlab-ci.yml"))["skein-review"]
	run := func(code int) (summary string) {
		t.Helper()
		s.Git("clean", "-fdx", "--exclude", recipe.Cache.Paths[0])
		env := []string{
			"SKEIN_HOME=" + t.TempDir(), "CI_PROJECT_DIR=" + s.Project,
			"CI_MERGE_REQUEST_DIFF_BASE_SHA=" + strings.TrimSpace(s.Git("rev-parse", "base")),
		}
		bash(s, strings.Join(recipe.Script, "\n"), env...).Wait().Want(code)
		bash(s, strings.Join(recipe.AfterScript, "\n"), env...).Wait().Want(0)
		s.Read(recipe.Artifacts.Paths[1])
		return s.Read(recipe.Artifacts.Paths[0])
	}
	if summary := run(0); !strings.Contains(summary, "No findings") || len(s.Model.Prompts()) != 2 {
		t.Fatalf("asked %q, and reported:\n%s", s.Model.Prompts(), summary)
	}
	wantPaid(t, s, "a.go", "b.go")
	push(s, "b.go", "package bug\n")
	if summary := run(5); !strings.Contains(summary, "A wrong name") {
		t.Fatal(summary)
	}
	wantPaid(t, s, "b.go")

	s.Git("add", "--force", recipe.Cache.Paths[0])
	bash(s, strings.Join(recipe.Script, "\n"), "CI_PROJECT_DIR="+s.Project).Wait().Want(1, "for the cache alone")
}
