package sandbox

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/skein/skein/pkg/egress"
	"github.com/skein/skein/pkg/rules"
)

// proxy is one command's way to the hosts that the settings list. It applies the rules of web_fetch.
type proxy struct {
	policy *rules.Policy
	guard  *guard
}

// serveProxy serves until ctx ends, which also ends the tunnels.
func serveProxy(ctx context.Context, listener net.Listener, g *guard) {
	server := &http.Server{
		Handler:           &proxy{policy: g.profile.Policy.ForProxy(), guard: g},
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(listener)
}

// proxyVariables point programs at the proxy. The sandbox's own loopback stays direct, unless the settings list the host's.
func proxyVariables(address string, policy *rules.Policy) (env []string) {
	direct := "localhost,127.0.0.1,::1"
	if policy.ReachesHostLoopback() {
		direct = ""
	}
	for _, entry := range []string{"HTTP_PROXY=http://" + address, "HTTPS_PROXY=http://" + address, "NO_PROXY=" + direct} {
		env = append(env, entry, strings.ToLower(entry))
	}
	return append(env, "NODE_USE_ENV_PROXY=1")
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target, isTunnel := r.URL, r.Method == http.MethodConnect
	if isTunnel {
		target = &url.URL{Scheme: "https", Host: r.Host}
	}
	if err := p.policy.MayRequest(target, isTunnel); err != nil {
		p.refuse(w, err)
		return
	}
	route, err := egress.To(r.Context(), target, p.policy.MayConnect)
	switch {
	case err != nil:
		p.fail(w, r, err)
	case isTunnel:
		p.tunnel(w, r, route)
	default:
		forward := &httputil.ReverseProxy{
			Rewrite: func(*httputil.ProxyRequest) {}, Transport: route.Transport(), ErrorHandler: p.fail,
			ErrorLog: log.New(io.Discard, "", 0),
		}
		forward.ServeHTTP(w, r)
	}
}

func (p *proxy) refuse(w http.ResponseWriter, reason error) {
	p.guard.refusedRequest(reason.Error())
	http.Error(w, "Skein's sandbox blocked this request: "+reason.Error(), http.StatusForbidden)
}

func (p *proxy) fail(w http.ResponseWriter, _ *http.Request, err error) {
	if reason := egress.Refusal(err); reason != nil {
		p.refuse(w, reason)
		return
	}
	http.Error(w, err.Error(), http.StatusBadGateway)
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request, route *egress.Route) {
	remote, err := route.Tunnel(r.Context())
	if err != nil {
		p.fail(w, r, err)
		return
	}
	defer remote.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(remote, buffered)
		_ = remote.Close()
	}()
	_, _ = io.Copy(client, remote)
}
