package servecmd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/skein/skein/cmd/skein/internal/cli"
)

// announcement is what --json prints, on one line, once the server takes calls.
type announcement struct {
	URL string `json:"url"`
	// Open is the web shell's address, with the token.
	Open string `json:"open,omitempty"`
	// ServiceURL is for --service-port.
	ServiceURL string   `json:"serviceUrl,omitempty"`
	Token      string   `json:"token"`
	Services   []string `json:"services"`
	Workspaces []string `json:"workspaces,omitempty"`
}

func announce(app *cli.App, p *plan, open ports) error {
	main := cmp.Or(open.gateway, open.services)
	a := announcement{URL: p.url(main), Token: p.token, Workspaces: p.workspaces}
	if open.gateway != nil && open.services != nil {
		a.ServiceURL = p.url(open.services)
	}
	if open.gateway != nil && !p.noWeb {
		a.Open = a.URL + "/?token=" + url.QueryEscape(p.token)
	}
	for _, service := range p.services {
		a.Services = append(a.Services, service.String())
	}
	if address := main.Addr().(*net.TCPAddr); !address.IP.IsLoopback() && p.tls == nil {
		fmt.Fprintf(os.Stderr, "skein: listening on %s without TLS, so whoever can read the network can read the token\n", address)
	}
	if app.JSON {
		return json.NewEncoder(os.Stdout).Encode(a)
	}

	// A token that the operator already has stays out of log files.
	showToken := p.tokenIsNew || cli.IsTerminal(os.Stdout)
	served := cmp.Or(strings.Join(a.Workspaces, ", "), strings.Join(a.Services, ", "))
	text := fmt.Sprintf("Skein is serving %s at %s\n", cli.Line(served), a.URL)
	if a.ServiceURL != "" {
		text += "Its services are at " + a.ServiceURL + "\n"
	}
	if a.Open != "" && showToken {
		text += "Open " + a.Open + "\n"
	} else if p.tokenIsNew {
		text += "Token: " + p.token + "\n"
	}
	_, err := os.Stdout.WriteString(text)
	return err
}

func (p *plan) url(listener net.Listener) string {
	return p.localURL(strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
}

// localURL is where this machine reaches a port of the server.
func (f flags) localURL(port string) string {
	address := url.URL{Scheme: "http", Host: net.JoinHostPort(strings.Trim(f.host, "[]"), port)}
	if net.ParseIP(address.Hostname()).IsUnspecified() {
		address.Host = net.JoinHostPort("127.0.0.1", port)
	}
	if f.tlsCert != "" {
		address.Scheme = "https"
	}
	return address.String()
}
