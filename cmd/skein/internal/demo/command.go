package demo

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/skein/skein/examples"
	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/launch"
	"github.com/skein/skein/pkg/rules"
)

// runCommand plays a workflow's slash command, which a session with no one watching leaves to the model.
// It reports false for any other prompt.
func runCommand(request *scripted.Request) (scripted.Reply, bool) {
	invocation := regexp.MustCompile(`(?m)^Invoke: Workflow\(\{ name: ("[^"]*")(?:, args: (.*))? \}\)$`).FindStringSubmatch(request.Prompt)
	if invocation == nil || !request.Offers(rules.ToolWorkflow) {
		return scripted.Reply{}, false
	}
	if outcomes := results(request)[rules.ToolWorkflow]; outcomes != nil {
		outcome, _, _ := strings.Cut(outcomes[0], launch.TrailerHeading)
		return scripted.Say(strings.TrimSpace(outcome)), true
	}
	call := object{"name": json.RawMessage(invocation[1])}
	if args := invocation[2]; json.Valid([]byte(args)) {
		call["args"] = json.RawMessage(args)
	}
	return scripted.Use(rules.ToolWorkflow, call), true
}

// ExampleRules allow the built-in examples to start. Each pins the script's bytes, so a project's own script of that name still asks.
func ExampleRules() (allow []string, _ error) {
	scripts, err := examples.Scripts.ReadDir(".")
	if err != nil {
		return nil, err
	}
	for _, script := range scripts {
		source, err := examples.Scripts.ReadFile(script.Name())
		if err != nil {
			return nil, err
		}
		allow = append(allow, fmt.Sprintf("Workflow(name:%s,sha256:%s)", strings.TrimSuffix(script.Name(), ".js"), files.Digest(source)))
	}
	return allow, nil
}
