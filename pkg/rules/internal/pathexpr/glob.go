// Package pathexpr turns the globs of rules into regular expressions on absolute paths.
//
// They keep to what macOS's Seatbelt understands: bytes, classes, groups, alternatives, ?, * and +, with ^ only at the start.
// It has no flag for letter case. They never use ".", which may not match a line break in a file's name.
package pathexpr

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/skein/skein/pkg/fspath"
)

const (
	anyDepth = "**"
	// maxAlternatives bounds what braces multiply to.
	maxAlternatives = 64
)

// Glob matches the paths below a literal folder whose first names match its own. With no names it matches the folder too.
type Glob struct {
	Base  string
	Names []string
}

// Parse gives one Glob for each alternative in braces.
func Parse(base, glob string) (globs []Glob, err error) {
	if glob == anyDepth {
		return []Glob{{Base: base}}, nil
	}
	for pending := []string{glob}; len(pending) > 0; pending = pending[1:] {
		if alternatives := expandBraces(pending[0]); alternatives != nil {
			if pending = append(pending, alternatives...); len(pending)+len(globs) > maxAlternatives {
				return nil, errors.New("there are too many alternatives")
			}
			continue
		}
		names := strings.Split(pending[0], "/")
		// Next to a brace, the matcher may read ** in another way than it would without.
		isUnclear := func(name string) bool {
			return strings.Contains(name, anyDepth) && (name != anyDepth || !strings.Contains(glob, anyDepth))
		}
		if slices.Contains(names, "") || pending[0] != glob && slices.ContainsFunc(names, isUnclear) {
			return nil, errors.New("the slashes or stars are ambiguous")
		}
		globs = append(globs, Glob{base, names})
	}
	return globs, nil
}

// expandBraces replaces the first pair of braces with each of its alternatives. It gives nil if there is none.
func expandBraces(glob string) (expanded []string) {
	var alternatives []string
	opening, start, depth := 0, 0, 0
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\':
			i++
		case c == '{':
			if depth++; depth == 1 {
				opening, start = i, i+1
			}
		case c == ',' && depth == 1:
			alternatives, start = append(alternatives, glob[start:i]), i+1
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			for _, alternative := range append(alternatives, glob[start:i]) {
				expanded = append(expanded, glob[:opening]+alternative+glob[i+1:])
			}
			return expanded
		}
	}
	return nil
}

// StartsAtAnyDepth is true for a glob such as **/*.pem, which goes on matching a file whose folder is moved within Base.
func (g Glob) StartsAtAnyDepth() bool { return len(g.Names) > 1 && g.Names[0] == anyDepth }

// Mirrored gives what matches in the folder to as g does in the folder from.
func (g Glob) Mirrored(from, to string) (globs []Glob) {
	if below, ok := fspath.Within(from, g.Base); ok {
		return []Glob{{filepath.Join(to, below), g.Names}}
	}
	way, ok := fspath.Within(g.Base, from)
	if !ok {
		return nil
	}
	for _, names := range remainders(g.Names, strings.Split(way, "/")) {
		globs = append(globs, Glob{to, names})
	}
	return globs
}

// remainders gives each part of a glob that can be left once the folders on a way down have been matched.
func remainders(names, way []string) [][]string {
	switch {
	case len(names) == 0, len(way) == 0:
		return [][]string{names}
	case names[0] == anyDepth:
		var left [][]string
		for skipped := range way {
			left = append(left, remainders(names[1:], way[skipped:])...)
		}
		return append(left, names)
	case doublestar.MatchUnvalidated(names[0], way[0]):
		return remainders(names[1:], way[1:])
	}
	return nil
}
