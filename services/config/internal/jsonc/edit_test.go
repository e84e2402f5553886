package jsonc

import (
	"strings"
	"testing"

	"github.com/skein/skein/pkg/plaintext"
)

var edits = []struct {
	before, after string
	edit          func(*Editor) error
}{
	{"", "{\n  \"a\": {\n    \"b\": 2\n  }\n}\n", setAB},
	{"// only this", "// only this\n{\n  \"a\": {\n    \"b\": 2\n  }\n}\n", setAB},
	{`{"a": {"x": 1}}`, `{"a": {"x": 1, "b": 2}}` + "\n", setAB},
	{`{"a": {"b": /* was */ 1 /* once */}}`, `{"a": {"b": /* was */ 2 /* once */}}` + "\n", setAB},
	{"{\n    \"x\": 1, // one\n    // end\n}\n", "{\n    \"x\": 1, // one\n    // end\n    \"a\": {\n        \"b\": 2\n    },\n}\n", setAB},
	{"{\"a\": {\"x\": 1 // one\n}}\n", "{\"a\": {\"x\": 1, // one\n \"b\": 2\n}}\n", setAB},
	{"{\n  \"a\": [\n    \"x\" // why\n  ]\n}\n", "{\n  \"a\": [\n    \"x\", // why\n    \"a && b\"\n  ]\n}\n", appendToA},
	{`{"a": "x"}`, `{"a": ["x", "a && b"]}` + "\n", appendToA},
	{`{"a": ["a && b"]}`, `{"a": ["a && b"]}` + "\n", appendToA},
	{"{\n  \"x\": 1, // one\n  \"a\": 2\n}\n", "{\n  \"x\": 1 // one\n}\n", removeA},
	{"{\n  // about a\n  \"a\": 1, \"a\": 2, \"x\": 1\n}\n", "{\n  // about a\n \"x\": 1\n}\n", removeA},
}

func setAB(e *Editor) error     { return e.Set([]string{"a", "b"}, 2) }
func appendToA(e *Editor) error { return e.Append([]string{"a"}, "a && b") }
func removeA(e *Editor) error   { e.Remove([]string{"a"}); return nil }

func TestEditsKeepCommentsAndLayout(t *testing.T) {
	for _, c := range edits {
		e, err := NewEditor(c.before)
		if err != nil {
			t.Fatal(err)
		}
		if err := c.edit(e); err != nil || e.String() != c.after {
			t.Errorf("%q\n got %q, %v\nwant %q", c.before, e, err, c.after)
		}
	}
}

func FuzzAnEditChangesNothingElse(f *testing.F) {
	for _, c := range edits {
		f.Add(c.before)
	}
	f.Fuzz(func(t *testing.T, text string) {
		before, err := Parse(text)
		if err != nil {
			return
		}
		delete(before.Members, "a")
		for i, edit := range []func(*Editor) error{setAB, appendToA, removeA} {
			e, err := NewEditor(text)
			if err != nil {
				t.Fatal(err)
			}
			if edit(e) != nil {
				continue
			}
			after, err := Parse(e.String())
			if edited := plaintext.JSON(after.Members["a"]); err != nil ||
				!strings.Contains(edited, []string{`"b":2`, "a && b", "null"}[i]) {
				t.Fatalf("edit %d gave %q: %v", i, e, err)
			}
			if delete(after.Members, "a"); plaintext.JSON(after.Members) != plaintext.JSON(before.Members) {
				t.Fatalf("edit %d gave %q", i, e)
			}
		}
	})
}
