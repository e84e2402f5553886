package pathexpr

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Pieces of expressions.
const (
	// AnyFolders matches any number of names, each with the slash before it.
	AnyFolders = "(/[^/]+)*"
	// AndBelow ends an expression for a path and all that is in it.
	AndBelow = "(/|$)"
)

// Wide matches all that the glob does, in any letter case. The glob must be in lower case.
func (g Glob) Wide() (string, error) {
	for len(g.Names) > 0 && g.Names[len(g.Names)-1] == anyDepth {
		g.Names = g.Names[:len(g.Names)-1]
	}
	parts, err := g.parts(true)
	return "^" + strings.Join(parts, "") + AndBelow, err
}

// Narrow matches nothing that the glob does not.
func (g Glob) Narrow() (string, error) {
	parts, err := g.parts(false)
	if len(g.Names) > 0 && g.Names[len(g.Names)-1] == anyDepth {
		return "^" + strings.Join(parts, "") + "/", err
	}
	return "^" + strings.Join(parts, "") + AndBelow, err
}

// Folders matches each folder whose renaming can change whether the glob matches a file in it, or is "" if there is none.
// If anywhere is set, the glob starts at any depth and holds wherever a folder can be moved to.
func (g Glob) Folders(anywhere bool) (string, error) {
	parts, err := g.parts(true)
	if err != nil || len(parts) == 0 {
		return "", err
	}
	fixed := 0
	if anywhere {
		fixed = len(parts) - len(g.Names) + 1
	}
	parts = parts[:len(parts)-1]
	if fixed >= len(parts) {
		return "", nil
	}
	// For a/b/c, this gives a(/b(/c)?)?.
	if end := slices.Index(parts[fixed:], AnyFolders); end >= 0 {
		parts = parts[:fixed+end+1]
	}
	optional := ""
	for _, part := range slices.Backward(parts[fixed+1:]) {
		if part == AnyFolders {
			optional = part
		} else {
			optional = "(" + part + optional + ")?"
		}
	}
	return "^" + strings.Join(parts[:fixed+1], "") + optional + "$", nil
}

// parts has an expression for each name of the base and of the glob, with the slash before it.
func (g Glob) parts(wide bool) (parts []string, err error) {
	for name := range strings.FieldsFuncSeq(g.Base, func(r rune) bool { return r == '/' }) {
		parts = append(parts, "/"+literal(name, wide))
	}
	for _, name := range g.Names {
		if name == anyDepth {
			parts = append(parts, AnyFolders)
			continue
		}
		part, err := compileName(name, wide)
		if err != nil {
			return nil, err
		}
		parts = append(parts, "/"+part)
	}
	return parts, nil
}

func compileName(glob string, wide bool) (string, error) {
	var out strings.Builder
	for glob != "" {
		c, size := utf8.DecodeRuneInString(glob)
		switch glob = glob[size:]; {
		case c == '*':
			out.WriteString("[^/]*")
			glob = strings.TrimLeft(glob, "*")
		case c == '?' && wide:
			out.WriteString("([^/]|[^ -~]+)") // a character outside ASCII has several bytes
		case c == '?':
			out.WriteString("[ -.0-~]")
		case c == '[':
			members, rest, closed := strings.Cut(glob, "]")
			if !closed || !isPlainClass(members) {
				return "", errors.New("the brackets hold more than letters, digits and their ranges")
			}
			if glob = rest; wide {
				members += strings.ToUpper(members)
			}
			out.WriteString("[" + members + "]")
		case c == '\\' && glob == "":
			return "", errors.New("a slash is escaped")
		case c == '\\':
			c, size = utf8.DecodeRuneInString(glob)
			glob = glob[size:]
			fallthrough
		default:
			out.WriteString(literal(string(c), wide))
		}
	}
	return out.String(), nil
}

// isPlainClass is true for the members of a class that every matcher reads alike, such as a-f0-9_.
func isPlainClass(members string) bool {
	kind := func(c byte) int {
		return slices.IndexFunc([]string{"09", "az", "AZ", "..", "__"}, func(span string) bool { return span[0] <= c && c <= span[1] })
	}
	for i := 0; i < len(members); i++ {
		first := members[i]
		if i+2 < len(members) && members[i+1] == '-' {
			i += 2
		}
		if last := members[i]; kind(first) < 0 || kind(first) != kind(last) || first > last {
			return false
		}
	}
	return members != ""
}

func literal(text string, anyCase bool) string {
	if anyCase {
		return AnyCase(text)
	}
	return regexp.QuoteMeta(text)
}

// AnyCase matches a text in any letter case.
func AnyCase(text string) string {
	var out strings.Builder
	for _, c := range text {
		switch lower, upper := unicode.ToLower(c), unicode.ToUpper(c); {
		case lower == upper:
			out.WriteString(regexp.QuoteMeta(string(c)))
		case c < utf8.RuneSelf:
			out.WriteString("[" + string(lower) + string(upper) + "]")
		default:
			out.WriteString("(" + string(lower) + "|" + string(upper) + ")")
		}
	}
	return out.String()
}

// Below matches a folder and all that is in it, spelt exactly so.
func Below(folder string) string {
	return "^" + regexp.QuoteMeta(strings.TrimSuffix(folder, "/")) + AndBelow
}
