package settings

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/rules"
)

// translate gives the rules that mean in the workspace what a rule means in its own file, which may be
// Claude Code's or lie further up the repository. A rule that restricts keeps every meaning that its author may have had.
func (s *Site) translate(l layer, list string, restricts bool) (translated []string) {
	if !l.isClaude() && s.Root == s.Workspace {
		return []string{list}
	}
	for _, rule := range rules.Split(list) {
		name, spec, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
		tool, _ := rules.CanonicalTool(strings.TrimSpace(name))
		specs := []string{strings.TrimSpace(spec)}
		switch {
		case specs[0] == "":
			translated = append(translated, rule)
			continue
		case slices.Contains([]string{rules.ToolRead, rules.ToolGlob, rules.ToolGrep, rules.ToolEdit, rules.ToolWrite}, tool):
			specs = s.translatePath(l, specs[0], restricts)
		case tool == rules.ToolShell && l.isClaude() && !restricts && !strings.Contains(spec, "*"):
			// With no wildcard, Claude Code allows that very command, where Skein's rule would allow any arguments after it.
			specs[0] = "exact:" + strings.NewReplacer(`\(`, "(", `\)`, ")", `\\`, `\`).Replace(specs[0])
		}
		for _, spec := range specs {
			translated = append(translated, name+"("+spec+")")
		}
	}
	return translated
}

func (s *Site) translatePath(l layer, spec string, restricts bool) (specs []string) {
	if strings.HasPrefix(spec, "//") || spec == "~" || strings.HasPrefix(spec, "~/") {
		return []string{spec}
	}
	base := cmp.Or(l.project, s.Workspace)
	// One name, perhaps with a slash or /** after it, as in `secrets/**`.
	name := strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(spec, "./"), "/**"), "/")
	isOneName := !strings.Contains(name, "/") && name != "." && name != ".."
	atAnyDepth := strings.HasPrefix(spec, "**/") || isOneName && name == strings.TrimSuffix(spec, "/")
	fromFile := strings.HasPrefix(spec, "/")
	if fromFile && l.isClaude() && l.project == "" {
		base = filepath.Dir(l.path) // in the user's file, /notes is ~/.claude/notes
	}
	switch {
	case atAnyDepth, base == s.Workspace:
		specs = []string{spec}
	case fromFile && restricts:
		specs = []string{below(base, spec), "/" + spec}
	default:
		specs = []string{below(base, spec)}
	}
	if !restricts || atAnyDepth || fromFile && (l.isClaude() || l.project != "") {
		return specs
	}
	// The user's own restrictions are not lost by starting in a subfolder.
	if l.project == "" && s.Root != s.Workspace {
		base = s.Root
		specs = append(specs, below(base, spec))
	}
	switch {
	case !l.isClaude():
	case isOneName && base == s.Workspace:
		specs = append(specs, "./**/"+name)
	case isOneName:
		specs = append(specs, below(base, "**/"+name))
	default:
		specs = append(specs, spec) // Claude Code starts a relative path where it was started
	}
	return specs
}

// below spells a pattern that starts at a folder.
func below(dir, pattern string) string {
	return "/" + rules.Literal(strings.TrimSuffix(dir, "/")) + "/" + strings.TrimPrefix(strings.TrimPrefix(pattern, "./"), "/")
}
