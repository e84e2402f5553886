package servecmd

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/rpc"
	"github.com/skein/skein/services/gateway"
	runner "github.com/skein/skein/services/workflow-runner"
)

// plan is a command line that has been checked, with its token, workspaces and origins in their final form.
type plan struct {
	flags
	services []stack.Depth
	// neighbours are the addresses of the services that these call and that run elsewhere.
	neighbours map[stack.Depth]string
	// advertise is where other replicas reach the runner or session service here.
	advertise  string
	temporal   runner.Temporal
	proxy      gateway.AuthProxy
	tokenIsNew bool
	// tls is nil to serve in the clear.
	tls *tls.Config
}

func newPlan(f flags, names []string, given func(flag string) bool) (*plan, error) {
	p := &plan{flags: f, neighbours: map[stack.Depth]string{}}
	if err := p.chooseServices(names); err != nil {
		return nil, err
	}
	if given("server") {
		return nil, cli.Usagef("--server names a server to use; to choose where this one listens, give --host and --port")
	}
	for _, name := range []string{"workspace", "allow-origin", "no-web", "require-auth", "service-port", "auth-proxy"} {
		if given(name) && !p.has(stack.Gateway) {
			return nil, cli.Usagef("--%s is an option of the gateway, which this process does not run", name)
		}
	}
	if f.demo && (len(p.neighbours) > 0 || !p.has(stack.Gateway)) {
		return nil, cli.Usagef("--demo needs every service in one process")
	}
	steps := []func() error{
		p.checkPorts, p.readAdvertise, p.readTemporal, p.chooseToken, p.readAuthProxy, p.resolveWorkspaces,
		p.parseOrigins, p.parsePublicURL, p.loadCertificate,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *plan) has(service stack.Depth) bool { return slices.Contains(p.services, service) }

func (p *plan) chooseServices(names []string) error {
	var known []string
	for service := stack.Config; service <= stack.Gateway; service++ {
		known = append(known, service.String())
		if len(names) == 0 || slices.Contains(names, service.String()) {
			p.services = append(p.services, service)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return cli.Usagef("there is no service %q; choose from %s", name, strings.Join(known, ", "))
		}
	}
	for _, service := range p.services {
		for _, called := range service.Calls() {
			// A server can do without triggers.
			if p.has(called) || called == stack.Triggers && os.Getenv(addressVariable(called)) == "" {
				continue
			}
			if p.neighbours[called] = os.Getenv(addressVariable(called)); p.neighbours[called] == "" {
				return cli.Usagef("the %s service calls the %s service: set %s, or run it here too",
					service, called, addressVariable(called))
			}
		}
	}
	return nil
}

func addressVariable(service stack.Depth) string {
	return "SKEIN_" + strings.ToUpper(service.String()) + "_ADDRESS"
}

func (f flags) checkPorts() error {
	if f.host == "" {
		return cli.Usagef("--host is empty; to listen on every address, give 0.0.0.0")
	}
	for _, port := range []string{f.port, cmp.Or(f.servicePort, "0")} {
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return cli.Usagef("%q is not a port; give a number from 0 to 65535", port)
		}
	}
	return nil
}

func (p *plan) chooseToken() error {
	p.token = cmp.Or(strings.TrimSpace(p.token), rpc.RemoteFromEnv().Token)
	switch {
	case strings.ContainsFunc(p.token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return cli.Usagef("the token travels in a header, so it must be printable ASCII without spaces")
	case p.token == "" && (len(p.neighbours) > 0 || p.advertise != ""):
		return cli.Usagef("services in separate processes must share one token: set %s", rpc.TokenVariable)
	case p.token == "":
		p.token, p.tokenIsNew = rand.Text(), true
	}
	return nil
}

func (p *plan) resolveWorkspaces() error {
	if !p.has(stack.Gateway) {
		return nil
	}
	given := p.workspaces
	if len(given) == 0 {
		given = []string{"."}
	}
	p.workspaces = nil
	for _, folder := range given {
		resolved, err := resolveFolder(folder)
		// A gateway on its own reads no file, so the folder need only exist where the other services run.
		if os.IsNotExist(err) && filepath.IsAbs(folder) && len(p.services) == 1 {
			resolved, err = filepath.Clean(folder), nil
		}
		if err != nil {
			return cli.Usagef("cannot serve the workspace %s: %w", folder, err)
		}
		if !slices.Contains(p.workspaces, resolved) {
			p.workspaces = append(p.workspaces, resolved)
		}
	}
	return nil
}

func resolveFolder(folder string) (string, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	// With the dot, a file fails as "not a directory".
	if _, err := os.Stat(absolute + "/."); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func (p *plan) parseOrigins() (err error) {
	for i, origin := range p.allowOrigins {
		if p.allowOrigins[i], err = gateway.ParseOrigin(origin); err != nil {
			return cli.Usagef("--allow-origin: %w", err)
		}
	}
	return nil
}

func (p *plan) loadCertificate() error {
	if (p.tlsCert == "") != (p.tlsKey == "") {
		return cli.Usagef("TLS needs both --tls-cert and --tls-key")
	}
	if p.tlsCert == "" {
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(p.tlsCert, p.tlsKey)
	if err != nil {
		return fmt.Errorf("load the TLS certificate: %w", err)
	}
	p.tls = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	return nil
}
