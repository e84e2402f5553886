package markdown

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

var samples = []struct{ name, text, want string }{
	{"marks go", "# Title\n\n\nA **b** *c* `d*` ~~e~~ \\*f\n\n", "Title\n\nA b c d* e *f"},
	{"names keep their marks", "a_b_c __init__ 2*3*4\nsrc/**/*.go **/x/**\nC:\\new a[0](b)", "a_b_c __init__ 2*3*4\nsrc/**/*.go **/x/**\nC:\\new a[0](b)"},
	{"a link shows its address", "[docs](http://a.b/c)", "docs (http://a.b/c)"},
	{"lists hang", "- one two three four five six\n  - [x] done\n10. one two three four five six", "• one two three four\n  five six\n  ☑ done\n10. one two three four\n    five six"},
	{"code stays", "````md\n# **x**\n```\n\n````\nafter", "│ # **x**\n│ ```\n│ \nafter"},
	{"a table wraps", "| a | b |\n|---|--:|\n| x\\|y | one two three four five six |", "a    b\n────────────────────────\nx|y  one two three four\n     five six"},
	{"wide letters", strings.Repeat("字", 14), strings.Repeat("字", 12) + "\n字字"},
	{"escape codes", "a\x1b[2Jb\r\n", "a\uFFFD[2Jb"},
}

func TestRender(t *testing.T) {
	for _, sample := range samples {
		if got := ansi.Strip(strings.Join(Render(sample.text, 24), "\n")); got != sample.want {
			t.Errorf("%s:\n%s\nwant:\n%s", sample.name, got, sample.want)
		}
	}
}

func TestAStyleEndsWithItsRow(t *testing.T) {
	want := []string{bold.paint("one two"), bold.paint("three")}
	if got := Render("**one two three**", 10); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzStream(f *testing.F) {
	for _, sample := range samples {
		f.Add(sample.text)
	}
	ourStyles := regexp.MustCompile("\x1b\\[[0-9;]*m")
	f.Fuzz(func(t *testing.T, text string) {
		const width = 24
		var stream Stream
		var rows []string
		for _, r := range text {
			rows = append(rows, stream.Write(string(r), width)...)
		}
		stream.Preview(width)
		if rows = append(rows, stream.Close(width)...); !slices.Equal(rows, Render(text, width)) {
			t.Errorf("streamed %q, whole %q", rows, Render(text, width))
		}
		for _, row := range rows {
			if plain := ourStyles.ReplaceAllString(row, ""); strings.ContainsFunc(plain, unicode.IsControl) {
				t.Errorf("a control code got through: %q", row)
			}
		}
	})
}
