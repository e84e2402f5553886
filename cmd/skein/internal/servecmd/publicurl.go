package servecmd

import (
	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/services/gateway"
)

func (p *plan) parsePublicURL() (err error) {
	if p.publicURL == "" {
		return nil
	}
	if p.publicURL, err = gateway.ParseOrigin(p.publicURL); err != nil {
		return cli.Usagef("--public-url: %w", err)
	}
	// Browsers and webhooks come under that name.
	p.allowOrigins = append(p.allowOrigins, p.publicURL)
	return nil
}

// linkBase is what the links in notices start with.
func (p *plan) linkBase(open ports) string {
	if p.publicURL == "" && open.gateway != nil {
		return p.url(open.gateway)
	}
	return p.publicURL
}
