//go:build full

package ci_test

import (
	"regexp"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/skein/skein/test/internal/site"
)

func TestActionlintAndShellCheck(t *testing.T) {
	s := site.Parallel(t)
	source := read(t, "deploy", "github-action", "action.yml")
	s.Write("action/action.yml", source)
	// With the action in the same repository, actionlint checks its metadata and the guide's inputs.
	published := regexp.MustCompile(`\S+/deploy/github-action@\S+`)
	s.Write(".github/workflows/guide.yml", published.ReplaceAllString(guide(t, "yaml"), "./action"))

	// It does not look at an action's steps, so it gets them as a workflow's.
	type object = map[string]any
	inputs := object{}
	for name := range decode[action](t, source).Inputs {
		inputs[name] = object{"type": "string"}
	}
	steps := decode[struct{ Runs object }](t, source).Runs["steps"]
	workflow, err := yaml.Marshal(object{
		"on":   object{"workflow_call": object{"inputs": inputs}},
		"jobs": object{"steps": object{"runs-on": "ubuntu-latest", "steps": steps}},
	})
	site.Must(t, err)
	s.Write(".github/workflows/steps.yml", string(workflow))
	s.Commit()
	bash(s, `shellcheck "$SCRIPT" && actionlint -verbose`, "SCRIPT="+site.Repo("deploy", "skein-ci")).Wait().Want(0, `0 errors in 2 files`)
}
