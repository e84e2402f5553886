package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

// ProtectedNames lists the files and folders that decide what may run.
func ProtectedNames() []string { return []string{".git", ".qwen", ".claude", ".agents", ".mcp.json"} }

// protectedLinks finds the project's protected names that are symbolic links. What they lead to is
// read in their place, so it is protected as they are.
func protectedLinks(workspace string) (links []file) {
	inside := []string{
		".qwen/.env", ".qwen/settings.json", ".qwen/agents", ".qwen/hooks",
		".claude/settings.json", ".claude/settings.local.json", ".claude/agents", ".claude/hooks",
	}
	for _, name := range slices.Concat(ProtectedNames(), []string{".env"}, inside) {
		if f := locate(filepath.Join(workspace, name)); f.real != f.given && fspath.Inside(workspace, f.real) && f.real != workspace {
			links = append(links, f)
		}
	}
	return links
}

// protection asks about secrets, and about edits to files that decide what may run. Only an allow
// rule that spells out the protected name lifts it.
func (j *judge) protection(tool string, how access, f file) Decision {
	name := j.protectedName(how, f.real)
	isScript := how == editing && (j.isConfiguredScript(f.real) || f.given != f.real && j.isConfiguredScript(f.given))
	if name == "" && (isScript || j.protectedByLink(how, f)) {
		name = strings.ToLower(escape(filepath.Base(f.real)))
	}
	if j.member && (name != "" || j.holdsServerSecrets(f.real)) {
		return ask("", "%s is protected", j.shown(f.real))
	}
	if name == "" || j.allowed(func(r *rule) bool { return strings.Contains(strings.ToLower(r.spec), name) && j.grants(r, tool, f) }) {
		return Decision{}
	}
	return ask(j.pathRule(how, f.real, ""), "%s is protected", j.shown(f.real))
}

func (j *judge) isConfiguredScript(path string) bool {
	return !j.scripts.Empty() && j.scripts.Holds(j.twin(path))
}

func (j *judge) leadsToScript(path string) bool {
	return !j.scripts.Empty() && j.scripts.LeadsTo(j.twin(path))
}

func (j *judge) protectedByLink(how access, f file) bool {
	return f.given != f.real && j.protectedName(how, f.given) != "" || slices.ContainsFunc(j.links, func(link file) bool {
		below, ok := fspath.Within(link.real, j.twin(f.real))
		return ok && j.protectedName(how, filepath.Join(link.given, below)) != ""
	})
}

func (j *judge) protectedName(how access, path string) string {
	if isEnvFile(filepath.Base(path)) {
		return ".env"
	}
	// Started in the home folder or above it, a run has the user's keys and start-up files in its project.
	if fspath.Inside(j.root, j.home) {
		below, _ := fspath.Within(j.home, path)
		if name, _, _ := strings.Cut(below, "/"); len(name) > 1 && name[0] == '.' && (how == editing || !j.isForAgents(path)) {
			return strings.ToLower(name)
		}
	}
	if how == editing {
		for name := range strings.SplitSeq(strings.ToLower(j.shown(path)), "/") {
			if slices.Contains(ProtectedNames(), name) {
				return name
			}
		}
	}
	return ""
}

func templateExtensions() []string { return []string{".example", ".sample", ".template", ".dist"} }

// isEnvFile is true for .env and its variants, but not for the templates that projects commit.
func isEnvFile(name string) bool {
	if len(name) < 4 || !strings.EqualFold(name[:4], ".env") || len(name) > 4 && name[4] != '.' {
		return false
	}
	return !slices.Contains(templateExtensions(), strings.ToLower(filepath.Ext(name)))
}
