package servecmd

import (
	"net/netip"
	"strings"

	"github.com/skein/skein/cmd/skein/internal/cli"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	"github.com/skein/skein/services/gateway"
)

func (p *plan) readAuthProxy() error {
	p.proxy = gateway.AuthProxy{Header: p.proxyHeader, Role: accessv1.ParseRole(p.proxyRole)}
	if p.proxy.Role == accessv1.Role_ROLE_UNSPECIFIED {
		return cli.Usagef("--auth-proxy-role takes viewer, member or admin, not %q", p.proxyRole)
	}
	for _, from := range p.proxyAddresses {
		prefix, err := netip.ParsePrefix(from)
		if !strings.Contains(from, "/") {
			var address netip.Addr
			address, err = netip.ParseAddr(from)
			prefix = netip.PrefixFrom(address, address.BitLen())
		}
		if err != nil || prefix.Bits() == 0 {
			return cli.Usagef("--auth-proxy takes the proxy's own address, such as 10.0.0.7 or 10.0.0.0/28, not %q", from)
		}
		p.proxy.From = append(p.proxy.From, prefix)
	}
	return nil
}
