package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/executor/programs"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/definitions"
)

// admitExecutor settles an agent file's executor. One that cannot be used makes the type unusable: the model does not stand in.
func (c *Catalog) admitExecutor(agent *definitions.Agent) {
	if agent.WrittenExecutor == nil {
		return
	}
	executor, err := c.readExecutor(agent.WrittenExecutor)
	switch {
	case err != nil:
		agent.Unsupported = fmt.Sprintf("its executor is not valid: %v", err)
	case agent.Tier == project && !c.settings.Trusted:
		c.settings.AwaitTrust("executor", agent.WrittenExecutor, agent.Path)
		agent.Unsupported = "its executor waits for `skein trust`"
	case agent.Tier == configv1.Tier_TIER_EXTENSION && executor.Command != "":
		agent.Unsupported = "an extension's agent may name an executor, but not give its command"
	default:
		agent.Executor = executor
	}
}

// readExecutor takes an executor's name, or Qwen Code's form: a kind, a command and args.
func (c *Catalog) readExecutor(written any) (*configv1.Executor, error) {
	if name, ok := written.(string); ok {
		return &configv1.Executor{Name: strings.ToLower(strings.TrimSpace(name))}, nil
	}
	fields, _ := written.(map[string]any)
	command, _ := fields["command"].(string)
	usual := func(name string) bool {
		return cmp.Or(command, name) == name && fields["args"] == nil && fields["env"] == nil
	}
	switch kind := fields["kind"]; {
	// That command speaks a protocol of Codex's own, so its adapter runs in its place.
	case kind == "codex" && usual("codex"):
		return &configv1.Executor{Name: programs.Codex}, nil
	case kind == "codex":
		return nil, errors.New("with the kind codex, Skein runs codex-acp; to run another command, use the kind acp")
	case kind != "acp":
		return nil, errors.New("it must be a name, or have the kind acp or codex")
	case command == "":
		return nil, errors.New("it needs a command")
	}
	known := programs.Of(&configv1.Executor{Command: command})
	if usual(known.Command) {
		return &configv1.Executor{Name: known.Name}, nil
	}
	fields = maps.Clone(fields)
	delete(fields, "kind")
	return c.settings.Executor(cmp.Or(known.Name, filepath.Base(command)), fields, c.settings.Root)
}
