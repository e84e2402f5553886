package tools

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkDiff changes one line in ten, which is much harder to line up than the usual edit.
func BenchmarkDiff(b *testing.B) {
	for _, lines := range []int{500, 5000, 50_000} {
		var text strings.Builder
		for i := range lines {
			fmt.Fprintf(&text, "line %d of the file, with some more words\n", i)
		}
		before := text.String()
		after := strings.ReplaceAll(before, "0 of", "0 in")
		b.Run(fmt.Sprint(lines), func(b *testing.B) {
			var d FileDiff
			for b.Loop() {
				d = diffFile("Changes", "f", before, after, true)
			}
			b.ReportMetric(float64(d.Added)/float64(lines/10), "shown/changed")
		})
	}
}
