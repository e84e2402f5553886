package tools

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// A diff counts as many lines as the file gains, whatever they hold: a line may look like a diff's own.
func FuzzDiff(f *testing.F) {
	f.Add("a\nb\n", "a\n+++ c\n@@ d\nb")
	f.Add("a\r\n", "a\n")
	f.Add("", "\xff\x00")
	f.Fuzz(func(t *testing.T, before, after string) {
		lines := func(text string) int { return len(slices.Collect(strings.Lines(withLF(text)))) }
		d := Diff("f", before, after)
		if d.Added-d.Removed != lines(after)-lines(before) || !utf8.ValidString(d.Hunks) {
			t.Fatalf("diff = %+v, from %d lines to %d", d, lines(before), lines(after))
		}
		if isSame := withLF(before) == withLF(after); isSame != (d.Added+d.Removed == 0) {
			t.Fatalf("diff = %+v", d)
		}
	})
}
