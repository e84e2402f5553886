package report

import (
	"strings"
	"testing"
)

// No text becomes a link, an image, a heading or any other markup.
func FuzzMarkdownText(f *testing.F) {
	f.Add("![x](http://example.com/x.png) <img src=x> a@example.com")
	f.Add("1. a_b_ |\n# `c` ~~d~~ [^1]")
	f.Fuzz(func(t *testing.T, text string) {
		for _, before := range []string{"", "| h |\n|---|\n| "} {
			_, tags := render(before + markdownText(text))
			for own := range strings.FieldsSeq("p br table thead tbody tr th td") {
				delete(tags, own)
			}
			if len(tags) > 0 {
				t.Fatalf("%q renders with the tags %v", before+markdownText(text), tags)
			}
		}
	})
}
