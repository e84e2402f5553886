package tools

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
)

var builtin = sync.OnceValue(func() []Tool {
	return []Tool{readFileTool(), writeFileTool(), editTool(), globTool(), grepTool(), shellTool(), fetchTool(), skillTool()}
})

// Builtin gives the built-in tools. Their definitions never vary, so that providers' prompt caches hit.
func Builtin(withSkills bool) []Tool {
	all := builtin()
	if !withSkills {
		all = all[:len(all)-1]
	}
	return slices.Clone(all)
}

// Select narrows all to the tools in allow (any, if it is empty) that are not in deny. Names may be
// Qwen Code's or Claude Code's. A misspelt name is an error, since a deny that missed would fail open.
func Select(all []Tool, allow, deny []string) ([]Tool, error) {
	for i, name := range slices.Concat(allow, deny) {
		canonical, known := rules.CanonicalTool(strings.TrimSpace(name))
		offered := slices.ContainsFunc(all, func(t Tool) bool { return rules.NamesTool(canonical, t.Definition().Name) })
		// A server that is down has no tools to deny.
		if wantsMCP := i < len(allow) && strings.HasPrefix(canonical, rules.MCPPrefix); !offered && (!known || wantsMCP) {
			names := make([]string, len(all))
			for i, t := range all {
				names[i] = t.Definition().Name
			}
			return nil, fmt.Errorf("unknown tool %q; the tools are %s", name, plaintext.ClipBytes(strings.Join(names, ", "), 1000))
		}
	}
	return SelectKnown(all, allow, deny), nil
}

// SelectKnown is Select for agent files, which may name tools that only another product has. There
// Bash(git *) stands for its tool; the policy, not the list, judges each call.
func SelectKnown(all []Tool, allow, deny []string) []Tool {
	listed := func(names []string, t Tool) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			name, _, _ = strings.Cut(name, "(")
			canonical, _ := rules.CanonicalTool(strings.TrimSpace(name))
			return rules.NamesTool(canonical, t.Definition().Name)
		})
	}
	return slices.DeleteFunc(slices.Clone(all), func(t Tool) bool { return len(allow) > 0 && !listed(allow, t) || listed(deny, t) })
}
