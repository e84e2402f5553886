package report

import (
	"strings"
	"testing"
)

func TestASARIFMessageStaysTextInAComment(t *testing.T) {
	for _, text := range []string{"&commat;octocat", "&#x40;octocat", "<!-- hidden", "</details>", "<img src=x>", "a && f(&b) < c"} {
		got, tags := render(sarifText(text))
		if shown := strings.TrimSpace(strings.ReplaceAll(got, "\u200b", "")); shown != text || len(tags) != 1 {
			t.Errorf("%q renders as %q, with the tags %v", text, got, tags)
		}
	}
}
