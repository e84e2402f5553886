package settings

import (
	"path/filepath"
	"slices"

	"github.com/skein/skein/services/config/internal/jsonc"
)

// noteClaudeRules warns of restrictions that are only in Claude Code's settings, which Skein does not apply.
func (s *Settings) noteClaudeRules() {
	inForce := slices.Concat(s.List("permissions.deny"), s.List("permissions.ask"))
	for _, path := range unique([]string{
		filepath.Join(s.Home, ".claude/settings.json"), filepath.Join(s.Workspace, ".claude/settings.json"), filepath.Join(s.Workspace, ".claude/settings.local.json"),
	}) {
		document, _ := jsonc.Load(path) // the file's faults are Claude Code's to report
		for _, name := range []string{"permissions.deny", "permissions.ask"} {
			written, _ := toList(layer{members: document.Members}.find(name))
			missing := slices.DeleteFunc(written, func(rule string) bool { return validateRule(rule) != nil || slices.Contains(inForce, rule) })
			if len(missing) > 0 {
				s.drop(drop{key: name, written: missing, source: path, reason: "Skein does not read Claude Code's settings; copy the rules with `skein config add`"})
			}
		}
	}
}
