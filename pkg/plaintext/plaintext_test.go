package plaintext_test

import (
	"testing"

	"github.com/skein/skein/pkg/plaintext"
)

func TestText(t *testing.T) {
	for _, c := range []struct{ what, got, want string }{
		{"bad bytes are replaced, and NUL is kept", plaintext.Valid("a\xff\x00"), "a\uFFFD\x00"},
		{"NUL is replaced for the store", plaintext.Storable("a\xff\x00"), "a\uFFFD\uFFFD"},
		{"white space is folded", plaintext.OneLine(" a\r\n\tb "), "a b"},
		{"text of just the limit is whole", plaintext.ClipBytes("aé", 3), "aé"},
		{"a character is never split", plaintext.ClipBytes("aéb", 2), "a…"},
		{"characters are counted, not bytes", plaintext.ClipRunes("ééé", 2), "éé…"},
		{"a list of just the limit is whole", plaintext.List([]string{"a", "b"}, 2), "a, b"},
		{"the rest of a list is counted", plaintext.List([]string{"a", "b", "c"}, 1), "a and 2 more"},
		{"a quote keeps markup, and escapes line ends", plaintext.Quote("<a>\n\u2028"), `"<a>\n\u2028"`},
		{"a block's text cannot close it", plaintext.CodeBlock("a", "```"), "````\na\n```\n````"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", c.what, c.got, c.want)
		}
	}
}
