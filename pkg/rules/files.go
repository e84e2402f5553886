package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/skein/skein/pkg/fspath"
)

// access is named as in rules.
type access string

const (
	reading access = "Read"
	editing access = "Edit"
)

// file is a path as it was given and as it really is.
type file struct{ given, real string }

func locate(path string) file { return file{filepath.Clean(path), fspath.Real(path)} }

func (j *judge) files(tool string, how access, paths []string) Decision {
	d := j.restricted(func(r *rule) bool { return r.bare() && r.covers(tool) })
	for _, path := range paths {
		f := locate(fspath.Abs(j.root, path))
		d = d.and(j.fileRules(tool, how, f)).and(j.fileDefault(tool, how, f))
	}
	return d
}

// fileRules applies what holds in every mode.
func (j *judge) fileRules(tool string, how access, f file) Decision {
	d := j.restricted(func(r *rule) bool { return j.restricts(r, tool, how, f) })
	if how == editing {
		return d.and(j.isolation(f))
	}
	return d
}

// isolation keeps an agent in a worktree from changing the main checkout.
func (j *judge) isolation(f file) Decision {
	if relative, ok := fspath.Within(j.workspace, f.real); ok && !fspath.Inside(j.root, f.real) {
		return deny("%s is in the main checkout, and this agent works in a worktree: use %s", f.given, filepath.Join(j.root, relative))
	}
	return Decision{}
}

// guards reports whether a deny or ask rule bears on this kind of access. Editing tells what a
// file holds, so the file tools may not edit what they may not read.
func (r *rule) guards(tool string, how access) bool {
	return r.covers(tool) || how == editing && !r.bare() && (r.tool == ToolWrite || r.tool == ToolRead && tool != commandWrites)
}

func (j *judge) restricts(r *rule, tool string, how access, f file) bool {
	if !r.guards(tool, how) {
		return false
	}
	return r.bare() || j.reaches(&r.path, f.real) || f.given != f.real && j.reaches(&r.path, f.given)
}

func (j *judge) reaches(p *pathPattern, path string) bool {
	twin := j.twin(path)
	if p.floating != "" && !fspath.Inside(j.workspace, twin) {
		return matchesBelow(p.floating, strings.ToLower(path[1:]))
	}
	path, twin = strings.ToLower(path), strings.ToLower(twin)
	return slices.ContainsFunc(p.wide, func(a anchored) bool { return a.matches(twin) || path != twin && a.matches(path) })
}

// twin gives the path in the workspace that a path in a worktree mirrors, so that rules hold in both.
func (j *judge) twin(path string) string {
	if j.root != j.workspace {
		if relative, ok := fspath.Within(j.root, path); ok {
			return filepath.Join(j.workspace, relative)
		}
		// Started in a subfolder, the agent's root is that subfolder of the worktree, and the repository's rules reach above it.
		top, isSubfolder := strings.CutSuffix(j.root, j.subfolder)
		if relative, ok := fspath.Within(top, path); ok && isSubfolder && !fspath.Inside(top, j.workspace) {
			return filepath.Join(strings.TrimSuffix(j.workspace, j.subfolder), relative)
		}
	}
	return path
}

// fileDefault applies the mode and the allow rules.
func (j *judge) fileDefault(tool string, how access, f file) Decision {
	if d := j.protection(tool, how, f); d.Verdict != Allow {
		return d
	}
	inside := fspath.Inside(j.root, f.real)
	switch {
	case inside && (how == reading || j.mode == ModeAutoEdit):
		return Decision{}
	case (inside || !j.member) && j.allowed(func(r *rule) bool { return j.grants(r, tool, f) }):
		return Decision{}
	case inside:
		return ask("Edit(./**)", "editing files needs approval")
	case how == reading && j.isForAgents(f.real):
		return Decision{}
	}
	return ask(j.suggestOutside(how, f.real), "%s is outside the project", f.real)
}

func (j *judge) isForAgents(path string) bool {
	return slices.ContainsFunc(j.readable, func(dir string) bool { return fspath.Inside(fspath.Real(dir), path) })
}

// grants reports whether an allow rule covers the file. A bare one covers only the project.
func (j *judge) grants(r *rule, tool string, f file) bool {
	switch {
	case !r.covers(tool):
		return false
	case r.bare():
		return fspath.Inside(j.root, f.real)
	}
	return r.path.narrow.matches(j.twin(f.real))
}

// shown gives a path relative to the agent's root if it lies there.
func (j *judge) shown(path string) string {
	if relative, ok := fspath.Within(j.root, path); ok {
		return relative
	}
	return path
}

// suggestOutside offers a file's folder for reading, unless that is a wide or hidden one.
func (j *judge) suggestOutside(how access, path string) string {
	dir := filepath.Dir(path)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return j.pathRule(how, path, "/**")
	}
	isWide := strings.Count(dir, "/") < 2 || fspath.Inside(dir, j.home) || fspath.Inside(dir, j.workspace)
	if how == editing || isWide || strings.Contains(dir, "/.") {
		return j.pathRule(how, path, "")
	}
	return j.pathRule(how, dir, "/**")
}

func (j *judge) pathRule(how access, path, suffix string) string {
	if !utf8.ValidString(path) || path == "/" || strings.TrimSpace(path) != path {
		return ""
	}
	spec := "/" + path
	if relative, ok := fspath.Within(j.root, path); ok {
		spec = "./" + relative
	}
	return string(how) + "(" + escape(spec) + suffix + ")"
}

// SearchFilter tells which paths a search may show, once the search of base has been allowed: those
// that would not ask by themselves. It takes real paths below base, and touches no file.
func (p *Policy) SearchFilter(tool, root, base string) func(path string) bool {
	j := p.judge(root)
	// An ask rule on base itself has had its answer.
	j.ask = slices.DeleteFunc(slices.Clone(j.ask), func(r *rule) bool { return j.restricts(r, tool, reading, file{base, base}) })
	return func(path string) bool {
		f := file{path, path}
		return j.fileRules(tool, reading, f).Verdict == Allow && j.protection(tool, reading, f).Verdict == Allow
	}
}
