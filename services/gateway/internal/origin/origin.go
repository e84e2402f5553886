// Package origin keeps other sites' pages from using the server through its user's browser.
package origin

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/skein/skein/services/gateway/internal/rest"
)

const contentPolicy = "default-src 'self'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; frame-src 'self' blob:; " +
	"object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Policy holds the rules on Host and Origin.
type Policy struct {
	// LoopbackPort is the server's port if it listens on loopback, where a foreign Host means a rebound DNS name.
	LoopbackPort string
	// Origins, from Parse, may call the server. Their hosts may stand for it, as a proxy's does.
	Origins []string
}

// Parse spells an origin as browsers do.
func Parse(origin string) (string, error) {
	parsed, err := url.Parse(strings.ToLower(strings.TrimSuffix(origin, "/")))
	if err != nil || parsed.Hostname() == "" || strings.Contains(origin, "*") ||
		(parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.String() != parsed.Scheme+"://"+parsed.Host {
		return "", fmt.Errorf("%q is not an origin; give each one in full, as in http://localhost:5173", origin)
	}
	if parsed.Scheme == "https" {
		return strings.TrimSuffix(parsed.String(), ":443"), nil
	}
	return strings.TrimSuffix(parsed.String(), ":80"), nil
}

// Admit sets the headers that every reply has, and reports whether the request may go on. If not, it has been answered.
func (p Policy) Admit(w http.ResponseWriter, r *http.Request) bool {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer") // a page's first address holds the token
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	header.Add("Vary", "Origin")

	host := strings.ToLower(r.Host)
	namesHost := func(origin string) bool { return hostOf(origin) == host }
	if p.LoopbackPort != "" && !p.local(host) && !slices.ContainsFunc(p.Origins, namesHost) {
		rest.Refuse(w, http.StatusForbidden, "host_not_allowed",
			fmt.Sprintf("the Host must be localhost:%s; behind a proxy or a tunnel, name its address with --allow-origin", p.LoopbackPort))
		return false
	}
	if len(r.Header["Origin"]) == 0 {
		return true
	}
	origin := strings.ToLower(strings.Join(r.Header["Origin"], ","))
	if from := hostOf(origin); !slices.Contains(p.Origins, origin) && (from == "" || from != host && !p.local(from)) {
		rest.Refuse(w, http.StatusForbidden, "origin_not_allowed", "pages of this origin may not call the server; see --allow-origin")
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	if r.Method != http.MethodOptions {
		return true
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return false
}

func (p Policy) local(host string) bool {
	address := url.URL{Host: host}
	name, port := address.Hostname(), address.Port()
	samePort := port == p.LoopbackPort || port == "" && (p.LoopbackPort == "80" || p.LoopbackPort == "443")
	return p.LoopbackPort != "" && samePort && (name == "localhost" || net.ParseIP(name).IsLoopback())
}

func hostOf(origin string) string {
	if scheme, host, _ := strings.Cut(origin, "://"); scheme == "http" || scheme == "https" {
		return host
	}
	return ""
}
