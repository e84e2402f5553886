package rules_test

import (
	"bufio"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/idna"

	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// However a request to the sandbox's proxy spells its target, only a listed host is allowed. Nothing is dialled.
func FuzzProxyRequest(f *testing.F) {
	f.Add("http://Listed.TEST./a", false)
	f.Add("http://listed.test@other.test/", false)
	f.Add("cdn.listed.test:443", true)
	f.Add("listed.test.other.test:443", true)
	policy := rules.New(&configv1.Snapshot{Workspace: f.TempDir(), Sandbox: &configv1.Sandbox{Hosts: []string{"listed.test"}}}).ForProxy()
	f.Fuzz(func(t *testing.T, written string, isTunnel bool) {
		method := http.MethodGet
		if isTunnel {
			method = http.MethodConnect
		}
		request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(method + " " + written + " HTTP/1.1\r\n\r\n")))
		if err != nil {
			return
		}
		target := request.URL
		if isTunnel {
			target = &url.URL{Scheme: "https", Host: request.Host}
		}
		host := strings.ToLower(target.Hostname())
		if ascii, err := idna.Lookup.ToASCII(host); err == nil {
			host = ascii
		}
		isListed := strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".listed.test")
		if err := policy.MayRequest(target, isTunnel); (err == nil) != isListed {
			t.Fatalf("the request for %q gives %v", host, err)
		}
	})
}
