package search

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ignoreList is one ignore file, linked to those that it overrides.
type ignoreList struct {
	outer *ignoreList
	// dirLength is the length of the absolute path of its folder, with the final slash.
	dirLength int
	patterns  []ignorePattern
}

type ignorePattern struct {
	glob Glob
	// takesIn is set by a leading !, and foldersOnly by a trailing /.
	takesIn, foldersOnly bool
}

// with adds a file in .gitignore's syntax, whose patterns start from dir.
func (l *ignoreList) with(dir, text string) *ignoreList {
	list := &ignoreList{outer: l, dirLength: len(strings.TrimSuffix(dir, "/")) + 1}
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if trimmed := strings.TrimRight(line, " "); strings.HasSuffix(trimmed, `\`) && trimmed != line {
			line = trimmed + " "
		} else {
			line = trimmed
		}
		if line == "" || line[0] == '#' {
			continue
		}
		var p ignorePattern
		line, p.takesIn = strings.CutPrefix(line, "!")
		line, p.foldersOnly = strings.CutSuffix(line, "/")
		// Git has no braces, and its x/** does not match x itself.
		line = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(line)
		if strings.HasSuffix(line, "/**") {
			line += "/*"
		}
		var ok bool
		if p.glob, ok = ParseGlob(line); ok {
			list.patterns = append(list.patterns, p)
		}
	}
	if len(list.patterns) == 0 {
		return l
	}
	return list
}

// ignores takes an absolute path whose folders are not ignored. The last pattern that matches decides.
func (l *ignoreList) ignores(path string, isDir bool) bool {
	for ; l != nil; l = l.outer {
		for i := len(l.patterns) - 1; i >= 0; i-- {
			if p := &l.patterns[i]; (isDir || !p.foldersOnly) && p.glob.Matches(path[l.dirLength:]) {
				return !p.takesIn
			}
		}
	}
	return false
}

// Glob is a pattern on a relative path. Without a slash it matches a name at any depth.
type Glob struct {
	pattern  string
	nameOnly bool
	// suffix is the literal end of the pattern, which rules out most paths at little cost.
	suffix string
}

// ParseGlob reports whether the pattern is well formed.
func ParseGlob(pattern string) (Glob, bool) {
	g := Glob{pattern: strings.TrimPrefix(pattern, "/"), nameOnly: !strings.Contains(pattern, "/")}
	if rest, ok := strings.CutPrefix(pattern, "**/"); ok && !strings.Contains(rest, "/") {
		g.pattern, g.nameOnly = rest, true
	}
	g.suffix = g.pattern[strings.LastIndexAny(g.pattern, `*?[]{}\/`)+1:]
	return g, g.pattern != "" && doublestar.ValidatePattern(g.pattern)
}

// Matches tests a path relative to where the pattern starts.
func (g *Glob) Matches(path string) bool {
	if !strings.HasSuffix(path, g.suffix) {
		return false
	}
	if g.nameOnly {
		if len(g.pattern) == len(g.suffix)+1 && g.pattern[0] == '*' {
			return true
		}
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	return doublestar.MatchUnvalidated(g.pattern, path)
}
