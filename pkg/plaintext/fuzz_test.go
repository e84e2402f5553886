package plaintext_test

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/skein/skein/pkg/plaintext"
)

func FuzzAnyEncodingWithAMarkGivesTheSameText(f *testing.F) {
	f.Add("a é 😀\r\n")
	f.Add("")
	f.Add(strings.Repeat("😀", 2000))
	f.Fuzz(func(t *testing.T, text string) {
		text = plaintext.Valid(text)
		marked := "\uFEFF" + text
		little, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(marked)))
		big, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(marked)))
		for _, file := range [][]byte{[]byte(marked), little, big} {
			if got := plaintext.Decode(file); got != text {
				t.Fatalf("%q gives %q", file, got)
			}
		}
	})
}

func FuzzTextIsFitForATerminal(f *testing.F) {
	f.Add("\x1b[2J\u009b\u202e\xff\r😀", uint8(14))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		shown := plaintext.ClipBytes(plaintext.Printable(text), int(limit))
		if !utf8.ValidString(shown) || strings.ContainsAny(shown, "\x00\a\b\r\x1b\u009b\u202e") || len(shown) > int(limit)+len("…") {
			t.Fatalf("it is shown as %q", shown)
		}
	})
}
