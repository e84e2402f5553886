package dotenv

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

const sample = `# a comment
PLAIN=value # why
export  EXPORTED = spaced
EMPTY= # nothing
HASH="a # b" # why
DOLLAR=pa$word
SINGLE='a\nb'
JSON="{"a": 1}"
COLON: like yaml
this is no assignment
KEY="first
second\nthird"
also bad
URL=http://a.test:80/?x=y
PLAIN=last
`

func TestParse(t *testing.T) {
	got, badLines := Parse(sample)
	want := map[string]string{
		"PLAIN": "last", "EXPORTED": "spaced", "EMPTY": "", "HASH": "a # b", "DOLLAR": "pa$word", "SINGLE": `a\nb`,
		"JSON": `{"a": 1}`, "COLON": "like yaml", "KEY": "first\nsecond\nthird", "URL": "http://a.test:80/?x=y",
	}
	if !maps.Equal(got, want) || !slices.Equal(badLines, []int{10, 13}) {
		t.Errorf("got %q, bad lines %v", got, badLines)
	}
}

func FuzzLineEndingsDoNotMatter(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "")
		unix, _ := Parse(text)
		windows, _ := Parse(strings.ReplaceAll(text, "\n", "\r\n"))
		if !maps.Equal(unix, windows) {
			t.Errorf("%q, but with CRLF %q", unix, windows)
		}
	})
}
