// Package egress makes the outgoing connections of agents and their commands: through the user's
// proxy if there is one, and only to addresses that a policy allows.
package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
)

// Route is the way to one host.
type Route struct {
	target *url.URL
	// proxy is nil for a direct connection.
	proxy  *url.URL
	dialer net.Dialer
}

type refusal struct{ error }

// Refusal gives the policy's reason if that is why a connection failed, and otherwise nil.
func Refusal(err error) error {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.error
	}
	return nil
}

// To finds the route to a URL's host. mayConnect is asked about each address that the host's name leads to.
func To(ctx context.Context, target *url.URL, mayConnect func(host string, ip netip.Addr) error) (*Route, error) {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: target})
	if err != nil {
		return nil, err
	}
	check := func(ip netip.Addr) error {
		if err := mayConnect(target.Hostname(), ip); err != nil {
			return refusal{err}
		}
		return nil
	}
	route := &Route{target: target, proxy: proxy}
	if proxy == nil {
		// The check is on the address being dialled: a second lookup could give another.
		route.dialer.Control = func(_, address string, _ syscall.RawConn) error {
			peer, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return check(peer.Addr())
		}
		return route, nil
	}
	// The proxy does its own lookup, and often ours finds nothing.
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", target.Hostname())
	for _, address := range addresses {
		if err := check(address); err != nil {
			return nil, err
		}
	}
	return route, nil
}

// Transport makes each request on a connection of its own, so that each is checked.
func (r *Route) Transport() http.RoundTripper {
	return &http.Transport{Proxy: http.ProxyURL(r.proxy), DialContext: r.dialer.DialContext, DisableKeepAlives: true}
}

// Tunnel opens a plain connection to the URL's host and port.
func (r *Route) Tunnel(ctx context.Context) (net.Conn, error) {
	if r.proxy == nil {
		return r.dialer.DialContext(ctx, "tcp", r.target.Host)
	}
	dial, port := r.dialer.DialContext, "80"
	if r.proxy.Scheme == "https" {
		dial, port = (&tls.Dialer{}).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(r.proxy.Hostname(), cmp.Or(r.proxy.Port(), port)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := r.askProxyToConnect(conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (r *Route) askProxyToConnect(conn net.Conn) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: r.target.Host}, Host: r.target.Host, Header: http.Header{}}
	if user := r.proxy.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// In TLS the client speaks first, so the buffer takes nothing but the answer.
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // its body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered %s", response.Status)
	}
	return err
}
