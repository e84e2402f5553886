package rules

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/skein/skein/pkg/fspath"
)

// pathPattern is the spec of a Read or Edit rule. It matches a path and all below it.
//
// As an allow rule it is read narrowly, and as a deny or ask rule in every way that its author may
// have meant: ignoring case, through symlinks, and with /x as an absolute path too.
type pathPattern struct {
	narrow anchored
	wide   []anchored // in lower case
	// floating, in lower case, is set when the pattern names no place, so that it holds outside the project too.
	floating string
	// places are the real folders or files that the pattern starts from.
	places []string
}

// anchored is a glob below a literal folder.
type anchored struct{ base, glob string }

func (a anchored) matches(path string) bool {
	relative, ok := fspath.Within(a.base, path)
	return ok && (a.glob == "**" || relative != "." && matchesBelow(a.glob, relative))
}

func matchesBelow(glob, path string) bool {
	for !doublestar.MatchUnvalidated(glob, path) {
		slash := strings.LastIndexByte(path, '/')
		if slash <= 0 {
			return false
		}
		path = path[:slash]
	}
	return true
}

func compilePath(spec, workspace, home string) pathPattern {
	var p pathPattern
	places := []anchored{anchor(workspace, spec)}
	switch name := strings.TrimSuffix(spec, "/"); {
	case strings.HasPrefix(spec, "//"):
		places[0] = anchor("/", spec)
	case name == "~" || strings.HasPrefix(spec, "~/"):
		places[0] = anchor(home, spec[1:])
	case strings.HasPrefix(spec, "/"):
		places = append(places, anchor("/", spec))
	case strings.HasPrefix(spec, "**/") || !strings.Contains(name, "/") && name != "." && name != "..":
		// As in .gitignore, a bare name matches at any depth.
		glob := "**/" + strings.TrimPrefix(name, "**/")
		places[0] = anchored{workspace, glob}
		if strings.Trim(name, "*/") == "" {
			places[0].glob = "**"
		}
		p.floating = strings.ToLower(glob)
	}
	p.narrow = places[0]
	// A link that the project holds must not carry an allow rule out of the project.
	if !fspath.Inside(workspace, p.narrow.base) {
		p.narrow.base = fspath.Real(p.narrow.base)
	}
	for _, place := range places {
		p.places = append(p.places, fspath.Real(place.base))
		for _, base := range slices.Compact([]string{place.base, fspath.Real(place.base)}) {
			p.wide = append(p.wide, anchored{strings.ToLower(base), strings.ToLower(place.glob)})
		}
	}
	return p
}

// anchor moves the leading literal names of spec into the base.
func anchor(base, spec string) anchored {
	for spec = strings.Trim(spec, "/"); spec != ""; {
		name, rest, _ := strings.Cut(spec, "/")
		literal, ok := unescape(name)
		if !ok {
			return anchored{base, spec}
		}
		base, spec = filepath.Join(base, literal), rest
	}
	return anchored{base, "**"}
}

// unescape gives the one name that a glob matches, if it has no wildcard.
func unescape(glob string) (name string, literal bool) {
	var out []byte
	for i := 0; i < len(glob); i++ {
		if strings.IndexByte("*?[{", glob[i]) >= 0 {
			return "", false
		}
		if glob[i] == '\\' && i+1 < len(glob) {
			i++
		}
		out = append(out, glob[i])
	}
	return string(out), true
}

// escape makes a path literal inside a rule.
func escape(path string) string {
	var out []byte
	for _, c := range []byte(path) {
		if strings.IndexByte(`\*?[]{}(),`, c) >= 0 {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return string(out)
}

// Literal spells a path so that a rule matches just that path, whatever characters it holds.
func Literal(path string) string { return escape(path) }
