package sandbox

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/fspath"
)

// form is an atom, a string or a list of a Seatbelt profile.
type form struct {
	text string
	list []form
}

// profileReader answers as Seatbelt would, and fails the test on what Seatbelt would not load.
type profileReader struct {
	testing.TB
	rules    []form
	compiled map[string]*regexp.Regexp
}

func readProfile(t testing.TB, g *guard) *profileReader {
	t.Helper()
	profile, err := seatbeltProfile(g, 0)
	if err != nil {
		t.Fatal(err)
	}
	open := [][]form{nil}
	for _, token := range profileToken.FindAllString(profile, -1) {
		last := len(open) - 1
		switch {
		case token == "(":
			open = append(open, nil)
		case token == ")":
			open = append(open[:last-1], append(open[last-1], form{list: open[last]}))
		case len(token) > 1024:
			t.Fatalf("this string is too long: %s", token)
		case token[0] == '"':
			open[last] = append(open[last], form{text: unquote.Replace(token[1 : len(token)-1])})
		default:
			open[last] = append(open[last], form{text: token})
		}
	}
	if len(open) != 1 {
		t.Fatalf("the parentheses do not match in\n%s", profile)
	}
	return &profileReader{t, open[0], map[string]*regexp.Regexp{}}
}

var (
	profileToken = regexp.MustCompile(`(?s)"(\\.|[^"\\])*"|[()]|[^\s()]+`)
	unquote      = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
	// unportable finds flags, counts, named classes and a late ^, once the escaped punctuation is gone.
	unportable         = regexp.MustCompile(`\(\?|[{\\]|[^\[]\^`)
	escapedPunctuation = regexp.MustCompile(`\\[[:punct:]]`)
)

func (p *profileReader) allows(operation, path, kind string) bool {
	return p.decisive(operation, path, kind)[0].text == "allow"
}

func isModifier(f form) bool { return f.list != nil && f.list[0].text == "with" }

func (p *profileReader) stops(operation, path, kind string) bool {
	return slices.ContainsFunc(p.decisive(operation, path, kind), isModifier)
}

// decisive gives the last rule on the operation itself, or else the last on its family, or else the default.
func (p *profileReader) decisive(operation, path, kind string) []form {
	family := "file-read*"
	if strings.HasPrefix(operation, "file-write") {
		family = "file-write*"
	} else if !strings.HasPrefix(operation, "file-read") {
		family = ""
	}
	for _, name := range []string{operation, family, "default"} {
		for _, rule := range slices.Backward(p.rules) {
			if !slices.ContainsFunc(rule.list, func(f form) bool { return f.text == name && name != "" }) {
				continue
			}
			filters := slices.DeleteFunc(slices.Clone(rule.list), func(f form) bool { return f.list == nil || isModifier(f) })
			if len(filters) == 0 || slices.ContainsFunc(filters, func(f form) bool { return p.picks(f, path, kind) }) {
				return rule.list
			}
		}
	}
	p.Fatal("the profile has no default")
	return nil
}

func (p *profileReader) picks(f form, path, kind string) bool {
	picks := func(inner form) bool { return p.picks(inner, path, kind) }
	switch name, operand := f.list[0].text, f.list[1].text; name {
	case "require-any":
		return slices.ContainsFunc(f.list[1:], picks)
	case "require-all":
		return !slices.ContainsFunc(f.list[1:], func(inner form) bool { return !picks(inner) })
	case "require-not":
		return !picks(f.list[1])
	case "vnode-type":
		return operand == kind
	case "literal":
		return operand == path
	case "subpath":
		return fspath.Inside(operand, path)
	case "regex":
		if p.compiled[operand] == nil {
			if unportable.MatchString(escapedPunctuation.ReplaceAllString(operand, "x")) {
				p.Fatalf("Seatbelt may not read %s", operand)
			}
			p.compiled[operand] = regexp.MustCompile(byteByByte(operand))
		}
		return p.compiled[operand].MatchString(byteByByte(path))
	}
	p.Fatalf("%v is no filter on files", f)
	return false
}

// byteByByte gives each byte a character of its own, as Seatbelt knows no UTF-8.
func byteByByte(text string) string {
	var characters []rune
	for _, b := range []byte(text) {
		characters = append(characters, rune(b))
	}
	return string(characters)
}

const regularFile, folder = "REGULAR-FILE", "DIRECTORY"

// mayRead is true if there is any way to get at a file's content.
func (p *profileReader) mayRead(path string) bool {
	return slices.ContainsFunc([]string{"file-read-data", "file-clone", "file-link", "process-exec", "file-write-unlink"},
		func(operation string) bool { return p.allows(operation, path, regularFile) })
}

func (p *profileReader) mayWrite(path string) bool {
	return slices.ContainsFunc([]string{"file-write-data", "file-write-create", "file-write-unlink", "file-link"},
		func(operation string) bool { return p.allows(operation, path, regularFile) })
}

func (p *profileReader) mayMoveFolder(from, to string) bool {
	return p.allows("file-write-unlink", from, folder) && p.allows("file-write-create", to, folder)
}
