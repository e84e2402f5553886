package htmltext

import (
	"html"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzConvert(f *testing.F) {
	f.Add(`<title>T</title><h2>a <a href="b">c<img alt=d></a></h2><pre>e</pre><svg/><table><td>&amp;<script>f</script>`)
	base := &url.URL{Scheme: "https", Host: "example.com"}
	f.Fuzz(func(t *testing.T, page string) {
		if !utf8.ValidString(page) || strings.ContainsRune(page, 0) {
			return
		}
		if text := Convert(page, base); !utf8.ValidString(text) {
			t.Errorf("%q is not UTF-8", text)
		}
		quoted := "<p>" + html.EscapeString(page) + "</p><script>hidden</script>"
		if got, want := Convert(quoted, base), strings.Join(strings.Fields(page), " "); got != want {
			t.Errorf("quoted as text, it became %q", got)
		}
	})
}
