package jsonstream

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func join(t *testing.T, pieces iter.Seq[string]) string {
	t.Helper()
	var whole strings.Builder
	for piece := range pieces {
		if !utf8.ValidString(piece) || len(piece) > 8*pieceBytes {
			t.Fatalf("a piece of %d bytes is too large, or cuts a character", len(piece))
		}
		whole.WriteString(piece)
	}
	return whole.String()
}

func TestALongStringIsTheSameWhereverAPieceEnds(t *testing.T) {
	const awkward = `\"\\\\é\ud83d\ude00\u0001世\uD83D\uDE00\n`
	for shift := range len(awkward) + 1 {
		source := `"` + strings.Repeat("x", pieceBytes-shift) + strings.Repeat(awkward, 3) + `"`
		var want, again string
		if err := json.Unmarshal([]byte(source), &want); err != nil {
			t.Fatal(err)
		}
		if got := join(t, Unquote(source+`,"next":1}`)); got != want {
			t.Errorf("shifted by %d, the text ends with %q", shift, got[pieceBytes-shift:])
		}
		if err := json.Unmarshal([]byte(join(t, Quote(Split(want)))), &again); err != nil || again != want {
			t.Errorf("shifted by %d, the text does not survive quoting: %v", shift, err)
		}
		if got := join(t, Indent(Split("["+source+"]"), "")); got != "[\n  "+source+"\n]" {
			t.Errorf("shifted by %d, indenting changes the string", shift)
		}
	}
}

func FuzzPiecesAgreeWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,{},[ ],{"b":"}\\"}],"c":"\",:[", "d" : null}`, `[[[]]]`, `"é\n\u00e9"`, `""`, `-1e5`, `]]"\`, "\"\x1b[2J\"\x1b", `"\u12`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if !utf8.ValidString(source) {
			return
		}
		indented := join(t, Indent(slices.Values(strings.Split(source, "")), "\t"))
		unquoted := join(t, Unquote(source))
		if strings.ContainsFunc(indented, func(c rune) bool { return c < ' ' && c != '\n' && c != '\t' }) {
			t.Errorf("a control character is in %q", indented)
		}
		var want bytes.Buffer
		if json.Indent(&want, []byte(source), "\t", "  ") == nil && indented != strings.TrimRight(want.String(), " \t\r\n") {
			t.Errorf("Indent(%q) = %q, want %q", source, indented, &want)
		}
		var text string
		if strings.HasPrefix(source, `"`) && json.Unmarshal([]byte(source), &text) == nil && unquoted != text {
			t.Errorf("Unquote(%q) = %q, want %q", source, unquoted, text)
		}
	})
}
