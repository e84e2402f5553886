package tools_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func TestFetch(t *testing.T) {
	pages := http.NewServeMux()
	page := func(path, contentType, body string) {
		pages.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			fmt.Fprint(w, body)
		})
	}
	page("/page", "text/html", `<title>Guide</title><script>var a = "<p>no"</script><h2>Set <b>up</b></h2>`+
		`<ul><li>See <a href="next">this &amp; that</a>.<li>Done</ul><pre>a
  b</pre><table><tr><td>1<td>2<tr><td colspan=1000000000><img src="data:," alt=pic></table>`)
	page("/latin", "text/plain; charset=iso-8859-1", "caf\xe9")
	page("/late", "text/plain", strings.Repeat("a", 2000)+"é")
	page("/deep", "text/html", strings.Repeat("<div>", 100_000))
	page("/image", "image/png", "\x89PNG\x00")
	page("/long", "text/plain", strings.Repeat("x", tools.MaxOutput)+"rest")
	pages.Handle("/moved", http.RedirectHandler("/latin", http.StatusFound))
	pages.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	site := httptest.NewServer(pages)
	defer site.Close()

	b := newBench(t, nil)
	b.want("web_fetch", args{"url": site.URL + "/page", "prompt": "How?"},
		"Guide\n\n## Set **up**\n\n- See [this & that]("+site.URL+"/next).\n- Done\n\n```\na\n  b\n```\n\n| 1 | 2 |\n| pic |")
	b.want("web_fetch", args{"url": site.URL + "/moved"}, "café")
	b.want("web_fetch", args{"url": site.URL + "/late", "offset": 1999}, "aé")
	b.want("web_fetch", args{"url": site.URL + "/long"},
		fmt.Sprintf("%s\n(The page goes on: continue with offset %d.)", strings.Repeat("x", tools.MaxOutput), tools.MaxOutput))
	b.want("web_fetch", args{"url": site.URL + "/long", "offset": tools.MaxOutput}, "rest")
	b.wantError("web_fetch", args{"url": site.URL + "/image"}, "image/png, not text")
	b.wantError("web_fetch", args{"url": site.URL + "/deep"}, "format html")
	b.wantError("web_fetch", args{"url": site.URL + "/missing"}, "HTTP 404")
	b.wantError("web_fetch", args{"url": site.URL + "/loop"}, "more than 10 times")
	b.wantError("web_fetch", args{"url": "file://" + b.path("f")}, "http or https")
}

func TestARedirectIsJudgedLikeANewCall(t *testing.T) {
	var visits atomic.Int32
	second := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		visits.Add(1)
		fmt.Fprint(w, "second")
	}))
	defer second.Close()
	first := httptest.NewServer(http.RedirectHandler(second.URL, http.StatusFound))
	defer first.Close()

	b := newBench(t, nil)
	b.permit(&configv1.Permissions{Allow: []string{"WebFetch", "WebFetch(" + first.URL + ")"}})
	b.wantError("web_fetch", args{"url": first.URL}, "private address")
	b.permit(&configv1.Permissions{ApprovalMode: "yolo", Deny: []string{"WebFetch(" + second.URL + ")"}})
	b.wantError("web_fetch", args{"url": first.URL}, "deny rule")
	// The call stands as approved, so only the check at dial time can stop it.
	b.permit(&configv1.Permissions{Deny: []string{"WebFetch(domain:127.0.0.0/8)"}})
	b.wantError("web_fetch", args{"url": second.URL}, "deny rule")
	if visits.Load() > 0 {
		t.Fatal("the second server was reached")
	}
	b.permit(&configv1.Permissions{Allow: []string{"WebFetch(domain:127.0.0.1)"}})
	b.want("web_fetch", args{"url": first.URL}, "second")
}

func BenchmarkFetchALargePage(b *testing.B) {
	for _, sections := range []int{2000, 20_000} {
		page := strings.Repeat(`<h2>Title</h2><p>Some <b>words</b> and <a href="/a">a link</a>.</p><ul><li>one<li>two</ul><pre>code</pre>`,
			sections)
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>", page) }))
		defer site.Close()
		project := newBench(b, nil)
		b.Run(fmt.Sprint(len(page)>>10, "KiB"), func(b *testing.B) {
			for b.Loop() {
				project.call("web_fetch", args{"url": site.URL})
			}
		})
	}
}
