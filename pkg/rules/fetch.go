package rules

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/idna"
)

func (j *judge) fetch(address string) Decision {
	target, err := url.Parse(address)
	if err != nil || target.Hostname() == "" {
		return deny("%q is not a web address", address)
	}
	host := canonicalHost(target.Hostname())
	matches := func(r *rule) bool { return r.covers(ToolFetch) && r.matchesURL(target) }
	if d := j.restricted(matches); d.Verdict != Allow {
		return d
	}
	ip, literal := literalAddress(host)
	private := literal && isPrivate(ip)
	if private {
		j = j.withoutMembersChoices()
	}
	if j.allowed(func(r *rule) bool {
		return matches(r) && (!private || r.namesAddress(ip) || r.host() == host+":"+target.Port())
	}) {
		return Decision{}
	}
	suggestion := ""
	if isPlain(host, "-_.:") && (literal || strings.Contains(host, ".")) {
		suggestion = "WebFetch(domain:" + host + ")"
	}
	if private {
		return ask(suggestion, "%s is a private address", host)
	}
	return ask(suggestion, "fetching from %s needs approval", host)
}

// MayConnect says whether a fetch that was allowed for host may connect to an address that host
// resolved to. Whoever owns a public name can point it at a private address, so the address must
// have been spelled out: in the URL that was approved, or in an allow rule.
func (p *Policy) MayConnect(host string, ip netip.Addr) error {
	j := p.judge("").withoutMembersChoices()
	ip = ip.Unmap().WithZone("")
	names := func(r *rule) bool { return r.covers(ToolFetch) && r.namesAddress(ip) }
	if i := slices.IndexFunc(j.deny, func(r *rule) bool { return names(r) && !strings.Contains(r.spec, "://") }); i >= 0 {
		return errors.New("the deny rule " + j.deny[i].text + " forbids it")
	}
	spelled, literal := literalAddress(canonicalHost(host))
	if !isPrivate(ip) || literal && sameHost(spelled, ip) || j.allowed(names) {
		return nil
	}
	return fmt.Errorf("%s leads to the private address %s, which takes the allow rule WebFetch(domain:%[2]s)", host, ip)
}

// host gives the host part of a WebFetch rule: domain:x, a bare x, or a URL.
func (r *rule) host() string {
	if target, err := url.Parse(r.spec); err == nil && strings.Contains(r.spec, "://") {
		return canonicalHost(target.Hostname())
	}
	return canonicalHost(strings.TrimSpace(strings.TrimPrefix(r.spec, "domain:")))
}

func (r *rule) matchesURL(target *url.URL) bool {
	if r.bare() {
		return true
	}
	pattern, host := r.host(), canonicalHost(target.Hostname())
	ip, literal := literalAddress(host)
	sameSite := wildcard(pattern, host) || literal && r.namesAddress(ip) || !literal && wildcard("*."+pattern, host) ||
		target.Port() != "" && pattern == host+":"+target.Port()
	want, err := url.Parse(r.spec)
	if err != nil || !strings.Contains(r.spec, "://") {
		return sameSite
	}
	wantPath, gotPath := strings.TrimSuffix(want.Path, "/"), path.Clean("/"+target.Path)
	return sameSite && want.Scheme == target.Scheme && want.Port() == target.Port() &&
		(wildcard(wantPath, gotPath) || wildcard(wantPath+"/*", gotPath) || wildcard(wantPath, gotPath+"/"))
}

// namesAddress is true for the address itself, a range such as 10.0.0.0/8, and localhost.
func (r *rule) namesAddress(ip netip.Addr) bool {
	host := r.host()
	if network, err := netip.ParsePrefix(host); err == nil {
		return network.Contains(ip)
	}
	named, ok := literalAddress(host)
	return ok && sameHost(named, ip)
}

func sameHost(a, b netip.Addr) bool { return a == b || a.IsLoopback() && b.IsLoopback() }

// canonicalHost gives the name that will be looked up, so that no other spelling passes a deny rule.
func canonicalHost(host string) string {
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	return strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[]")), ".")
}

func literalAddress(host string) (netip.Addr, bool) {
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	ip, err := netip.ParseAddr(host)
	return ip.Unmap().WithZone(""), err == nil
}

// specialRanges are not on the public internet, or wrap an IPv4 address that may not be.
var specialRanges = sync.OnceValue(func() (ranges []netip.Prefix) {
	const list = "0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 ::/96 64:ff9b:1::/48 2001::/32 2002::/16 fec0::/10"
	for text := range strings.FieldsSeq(list) {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
})

func isPrivate(ip netip.Addr) bool {
	ip = ip.Unmap()
	// On an IPv6-only network, every IPv4 site is reached through this range.
	if netip.MustParsePrefix("64:ff9b::/96").Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	isSpecial := slices.ContainsFunc(specialRanges(), func(r netip.Prefix) bool { return r.Contains(ip) })
	return !ip.IsGlobalUnicast() || ip.IsPrivate() || isSpecial
}
