// Package ci_test runs the steps of the GitHub Action and of the GitLab recipe, as the manual sets them up.
package ci_test

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dop251/goja"
	"go.yaml.in/yaml/v3"

	"github.com/skein/skein/test/internal/site"
)

type step struct {
	ID, If, Uses, Run string
	Env, With         map[string]string
}

type action struct {
	Inputs map[string]struct{ Default string }
	Runs   struct{ Steps []step }
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(site.Repo(path...))
	site.Must(t, err)
	return string(text)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	site.Must(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

// guide gives the manual's first block in a language.
func guide(t *testing.T, language string) string {
	t.Helper()
	return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(read(t, "docs", "ci.md"))[1]
}

// bash starts a script as GitHub's runner does.
func bash(s *site.Site, script string, env ...string) *site.Process {
	command := exec.Command("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
	command.Dir, command.Env = s.Project, slices.Concat(s.Env, env)
	return s.Launch(command)
}

// github stands in for GitHub: it evaluates the action's conditions, runs its scripts, and keeps its cache between jobs.
type github struct {
	t    *testing.T
	site *site.Site
	// event and headRepository say what started the next job, and with overrides the inputs in the manual.
	event, headRepository string
	with                  map[string]string
	// whileRunning, if set, gets the process of the step that runs the workflow.
	whileRunning func(*site.Process)
	// cache is the folder that was saved last.
	cache string
}

// job is what came of one job.
type job struct {
	code         int
	log, summary string
	// sarif is what was sent to code scanning.
	sarif string
}

var (
	expression = regexp.MustCompile(`\$\{\{(.*?)\}\}`)
	property   = regexp.MustCompile(`\b(?:github|inputs|steps|runner)\.[\w.-]+`)
)

// evaluate reads an expression as JavaScript, which has the same operators.
func (g *github) evaluate(source string, context map[string]string) goja.Value {
	vm := goja.New()
	site.Must(g.t, vm.Set("get", func(name string) string { return context[name] }))
	value, err := vm.RunString("const always = () => true;" + property.ReplaceAllString(source, `get("$0")`))
	site.Must(g.t, err)
	return value
}

func (g *github) expand(text string, context map[string]string) string {
	return expression.ReplaceAllStringFunc(text, func(match string) string { return g.evaluate(match[3:len(match)-2], context).String() })
}

func (g *github) context(spec action) map[string]string {
	context := map[string]string{
		"github.event_name": cmp.Or(g.event, "pull_request"), "github.repository": "acme/app",
		"github.event.pull_request.head.repo.full_name": cmp.Or(g.headRepository, "acme/app"),
		"github.event.pull_request.base.sha":            strings.TrimSpace(g.site.Git("rev-parse", "base")),
		"runner.environment":                            "self-hosted",
	}
	with := decode[struct {
		Jobs map[string]struct{ Steps []step }
	}](g.t, guide(g.t, "yaml")).Jobs["review"].Steps[1].With
	maps.Copy(with, g.with)
	for name, input := range spec.Inputs {
		context["inputs."+name] = input.Default
	}
	for name, value := range with {
		if _, known := spec.Inputs[name]; !known {
			g.t.Fatalf("the action has no input %s", name)
		}
		context["inputs."+name] = g.expand(value, context)
	}
	return context
}

func (g *github) run() (done job) {
	spec, temp := decode[action](g.t, read(g.t, "deploy", "github-action", "action.yml")), g.t.TempDir()
	context, summary := g.context(spec), g.site.Write(filepath.Join(temp, "summary"), "")
	for _, step := range spec.Runs.Steps {
		skipped := done.code != 0 && !strings.Contains(step.If, "always()")
		if skipped || !g.evaluate(cmp.Or(step.If, "true"), context).ToBoolean() {
			continue
		}
		if step.Uses != "" {
			g.use(step, context, &done)
			continue
		}
		outputs := g.site.Write(filepath.Join(temp, "outputs"), "")
		env := []string{
			"RUNNER_TEMP=" + temp, "GITHUB_OUTPUT=" + outputs, "GITHUB_STEP_SUMMARY=" + summary,
			"GITHUB_EVENT_NAME=" + context["github.event_name"], "GITHUB_ACTION_PATH=" + site.Repo("deploy", "github-action"),
		}
		for name, value := range step.Env {
			env = append(env, name+"="+g.expand(value, context))
		}
		if expression.MatchString(step.Run) {
			g.t.Fatalf("an expression would become code in:\n%s", step.Run)
		}
		process := bash(g.site, step.Run, env...)
		if g.whileRunning != nil && step.Env["WORKFLOW"] != "" {
			g.whileRunning(process)
		}
		result := process.Wait()
		done.code, done.log = cmp.Or(done.code, result.Code), done.log+result.Stdout+result.Stderr
		for line := range strings.Lines(g.site.Read(outputs)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			context["steps."+step.ID+".outputs."+name] = value
		}
	}
	done.summary = g.site.Read(summary)
	return done
}

// use does what GitHub's own actions do.
func (g *github) use(step step, context map[string]string, done *job) {
	path := g.expand(step.With["path"], context)
	switch name, _, _ := strings.Cut(step.Uses, "@"); name {
	case "actions/cache/restore":
		if g.cache != "" {
			site.Must(g.t, os.CopyFS(path, os.DirFS(g.cache)))
		}
	case "actions/cache/save":
		g.cache = g.t.TempDir()
		site.Must(g.t, os.CopyFS(g.cache, os.DirFS(path)))
	case "actions/upload-artifact":
		for file := range strings.Lines(path) {
			g.site.Read(strings.TrimSpace(file))
		}
	case "github/codeql-action/upload-sarif":
		done.sarif = g.site.Read(g.expand(step.With["sarif_file"], context))
	default:
		g.t.Fatalf("no stand-in for %s", step.Uses)
	}
}
