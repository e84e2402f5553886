package rules

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules/internal/pathexpr"
)

// This file says in Expressions what protection does.

// inOutpost starts an expression for a name at any depth: of the outpost, or else of the whole machine.
func (t *translation) inOutpost() string {
	if t.outpost == "" {
		return "/"
	}
	return "^" + pathexpr.AnyCase(t.outpost) + pathexpr.AnyFolders + "/"
}

func anyOf(names []string) string {
	alternatives := make([]string, len(names))
	for i, name := range names {
		alternatives[i] = pathexpr.AnyCase(name)
	}
	return "(" + strings.Join(alternatives, "|") + ")"
}

func (t *translation) addEnvFiles(to *[]PathSet, tool string, how access) {
	except := append(t.exceptions(tool, how, ".env"), anyOf(templateExtensions())+"$")
	t.add(to, t.inOutpost()+pathexpr.AnyCase(".env")+`(\.[^/]*)?$`, except...)
}

// addProtectedNames passes over the names of the folders above the root, as for a project in ~/.claude.
func (t *translation) addProtectedNames() {
	for _, name := range ProtectedNames() {
		except, anyCase := t.exceptions(commandWrites, editing, name), pathexpr.AnyCase(name)+pathexpr.AndBelow
		t.add(&t.ReadOnly, "^"+pathexpr.AnyCase(cmp.Or(t.outpost, t.root))+pathexpr.AnyFolders+"/"+anyCase, except...)
		if t.outpost == "" {
			t.add(&t.ReadOnly, "/"+anyCase, append(except, pathexpr.Below(t.root))...)
		}
	}
}

// addHomeSettings covers the user's keys and start-up files, where the project holds the home folder.
func (t *translation) addHomeSettings(to *[]PathSet, tool string, how access) {
	if !fspath.Inside(t.root, t.home) {
		return
	}
	var except []string
	for _, r := range t.allow {
		below, _ := fspath.Within(t.home, r.path.narrow.base)
		if name, _, _ := strings.Cut(below, "/"); len(name) > 1 && t.lifts(r, tool, strings.ToLower(name)) {
			except = append(except, t.covered(r, how)...)
		}
	}
	for _, place := range t.readable {
		if how == reading {
			except = append(except, pathexpr.Below(fspath.Real(place)))
		}
	}
	t.add(to, "^"+pathexpr.AnyCase(t.home)+`/\.[^/]`, except...)
	t.pin(pathexpr.Glob{Base: t.home, Names: []string{".*"}}, false)
}

// addLinks covers what the protected names that are symbolic links lead to.
func (t *translation) addLinks(to *[]PathSet, tool string, how access) {
	for _, link := range t.links {
		if t.protectedName(how, link.given) != "" {
			t.addGlob(to, pathexpr.Glob{Base: strings.ToLower(link.real)}, t.fileExceptions(tool, link.real)...)
		}
	}
}

// addServerSecrets is what a member may not read: see holdsServerSecrets.
func (t *translation) addServerSecrets() {
	if !t.member {
		return
	}
	for _, name := range []string{".qwen/settings.*", ".claude/settings.*", ".git/config", ".mcp.json"} {
		glob := pathexpr.Glob{Base: t.outpost, Names: strings.Split("**/"+name, "/")}
		t.add(&t.Hidden, t.check(glob.Wide()))
		t.pin(glob, true)
	}
	if t.outpost != "" || t.stateDir == "" {
		return
	}
	var except []string
	for _, place := range t.readable {
		if place = fspath.Real(place); fspath.Inside(t.stateDir, place) {
			except = append(except, pathexpr.Below(place))
		}
	}
	for _, place := range []string{t.workspace, t.root} {
		if fspath.Inside(t.stateDir, place) {
			except = append(except, pathexpr.Below(place))
		}
	}
	// A worktree in the state folder may hold a copy of it.
	state := pathexpr.Glob{Base: t.stateDir}
	if checkout, worktree, ok := t.mirror(); ok && !fspath.Inside(t.stateDir, t.workspace) {
		for _, copied := range state.Mirrored(checkout, worktree) {
			t.add(&t.Hidden, t.check(copied.Wide()))
			t.pin(copied, false)
		}
	}
	t.add(&t.Hidden, t.check(state.Wide()), except...)
	t.pin(state, false)
}

// lifts reports whether an allow rule spells out a protected name.
func (t *translation) lifts(r *rule, tool, name string) bool {
	return !t.member && r.covers(tool) && strings.Contains(strings.ToLower(r.spec), name)
}

func (t *translation) exceptions(tool string, how access, name string) (except []string) {
	for _, r := range t.allow {
		if t.lifts(r, tool, name) {
			except = append(except, t.covered(r, how)...)
		}
	}
	return except
}

// covered gives the paths of an allow rule. What cannot be said of them stays protected.
func (t *translation) covered(r *rule, how access) (expressions []string) {
	for _, glob := range t.granted(r) {
		// Moving a folder into one that the rule covers would uncover the secrets in it.
		folders := glob
		if how == reading {
			folders.Names = append(slices.Clone(glob.Names), "**", "*")
		}
		expression, err := glob.Narrow()
		pinned, pinErr := folders.Folders(glob.StartsAtAnyDepth() && fspath.Inside(glob.Base, t.root))
		if err != nil || pinErr != nil || !fitsSeatbelt(pinned) {
			continue
		}
		if expressions = append(expressions, expression); pinned != "" {
			t.Pinned = append(t.Pinned, pinned)
		}
	}
	return expressions
}

// granted gives an allow rule's globs. In a worktree, it is their mirror images that count.
func (t *translation) granted(r *rule) (granted []pathexpr.Glob) {
	if r.path.narrow.base == "" {
		return nil
	}
	globs, _ := pathexpr.Parse(r.path.narrow.base, r.path.narrow.glob)
	checkout, worktree, inWorktree := t.mirror()
	for _, glob := range globs {
		if inWorktree {
			granted = append(granted, glob.Mirrored(checkout, worktree)...)
		}
		if reachesWorktree := fspath.Inside(glob.Base, worktree) || fspath.Inside(worktree, glob.Base); !inWorktree || !reachesWorktree {
			granted = append(granted, glob)
		}
	}
	return granted
}

// fileExceptions is exceptions for a path that is protected under its own name, as a hook's script is.
func (t *translation) fileExceptions(tool, path string) (except []string) {
	for _, r := range t.allow {
		namesIt := r.path.narrow.glob == "**" && strings.EqualFold(r.path.narrow.base, path)
		if !namesIt || !t.lifts(r, tool, strings.ToLower(escape(filepath.Base(path)))) {
			continue
		}
		for _, glob := range t.granted(r) {
			except = append(except, "^"+regexp.QuoteMeta(glob.Base)+"$")
		}
	}
	return except
}
