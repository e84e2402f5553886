package frontmatter

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func parse(t *testing.T, fields string) Header {
	t.Helper()
	header, body, err := Parse("---\n" + fields + "\nlast: field\n---\n\nBody\n---\nMore\n")
	if err != nil || body != "Body\n---\nMore" || header.Word("last") != "field" {
		t.Fatalf("%q: header %q, body %q, error %v", fields, header, body, err)
	}
	return header
}

var prose = map[string]string{
	"description: Use when: a bug like #12 is seen":            "Use when: a bug like #12 is seen",
	"Description:no space":                                     "no space",
	`description: "Quoted: \"yes\"\nnext"`:                     "Quoted: \"yes\"\nnext",
	"description: 'It''s fine' # why":                          "It's fine",
	`description: "Half" quoted`:                               `"Half" quoted`,
	"description: [beta] *starred*":                            "[beta] *starred*",
	"description: >-\n  folded\n  text":                        "folded text",
	"description: |\n  kept: one\n  two":                       "kept: one\ntwo",
	"description: runs\n  on":                                  "runs on",
	"description: A <example>\nuser: hi\nmodel: x\n</example>": "A <example> user: hi model: x </example>",
	"description: An unclosed <example>":                       "An unclosed <example>",
}

func TestProse(t *testing.T) {
	for fields, want := range prose {
		if got := parse(t, fields).Prose("description"); got != want {
			t.Errorf("%q: got %q; want %q", fields, got, want)
		}
	}
}

func TestList(t *testing.T) {
	for _, fields := range []string{
		"allowedTools: Read, Bash(git add a, b)",
		"allowed-tools: Read Bash(git add a, b) # why",
		`allowed_tools: ["Read", 'Bash(git add a, b)',]`,
		"allowedTools: \"Read, Bash(git add a, b)\"",
		"allowedTools:\n- Read\n# - Write\n- Bash(git add a, b)",
		"allowedTools:\n\t- Read # why\n\t- \"Bash(git add a, b)\"",
		"allowedTools: >-\n  Read,\n  Bash(git add a, b)",
	} {
		if got := parse(t, fields).List("allowedTools"); !slices.Equal(got, []string{"Read", "Bash(git add a, b)"}) {
			t.Errorf("%q: got %q", fields, got)
		}
	}
}

func TestTextWithoutAHeader(t *testing.T) {
	for text, want := range map[string]string{"# Title\n---\n": "does not start", "": "does not start", "---\nname: a\n": "no closing"} {
		if _, _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error = %v", text, err)
		}
	}
}

func FuzzFieldsStayValidText(f *testing.F) {
	for fields := range prose {
		f.Add("---\n" + fields + "\n---\nBody")
	}
	f.Fuzz(func(t *testing.T, text string) {
		header, _, _ := Parse(strings.ToValidUTF8(text, ""))
		for name := range header {
			if all := header.Prose(name) + header.Word(name) + strings.Join(header.List(name), ""); !utf8.ValidString(all) {
				t.Errorf("%s = %q", name, all)
			}
		}
	})
}
