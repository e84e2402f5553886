// Package servecmd is `skein serve`.
package servecmd

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/rpc"
)

type flags struct {
	host, port, servicePort  string
	token, tlsCert, tlsKey   string
	publicURL                string
	workspaces, allowOrigins []string
	noWeb, requireAuth       bool
	proxyAddresses           []string
	proxyHeader, proxyRole   string
	maxLiveRuns              int
	demo, check              bool
}

// Commands returns this package's commands.
func Commands(app *cli.App) []*cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:   "serve [service...]",
		Short: "Serve the web shell and the API",
		Long: `Serve the web shell, REST and gRPC on one port. Runs outlive their clients, and
go on after a restart.

With no argument every service runs in this process. Otherwise name some of
config, runner, triggers, session, projection and gateway, and say where the
others are with SKEIN_CONFIG_ADDRESS, SKEIN_RUNNER_ADDRESS and so on.`,
		ValidArgs: []string{"config", "runner", "triggers", "session", "projection", "gateway"},
		RunE: func(command *cobra.Command, names []string) error {
			if f.check {
				return check(command.Context(), app, f)
			}
			p, err := newPlan(f, names, command.Flags().Changed)
			if err != nil {
				return err
			}
			return serve(command.Context(), app, p)
		},
	}
	set := command.Flags()
	set.StringVar(&f.host, "host", cmp.Or(os.Getenv("SKEIN_HOST"), "127.0.0.1"), "the `address` to listen on (or set SKEIN_HOST)")
	set.StringVar(&f.port, "port", cmp.Or(os.Getenv("SKEIN_PORT"), "4170"), "the `port`; 0 picks a free one (or set SKEIN_PORT)")
	set.StringVar(&f.servicePort, "service-port", "", "beside the gateway, offer the other services to their neighbours on this `port`")
	set.StringVar(&f.token, "token", "", "the `token` that clients must send (or set "+rpc.TokenVariable+"; default: a new one)")
	set.StringArrayVar(&f.workspaces, "workspace", nil, "a `folder` to serve; repeatable (default: the current one)")
	set.StringArrayVar(&f.allowOrigins, "allow-origin", nil, "let pages of this `origin` call the API; repeatable")
	set.StringVar(&f.publicURL, "public-url", os.Getenv("SKEIN_PUBLIC_URL"), "the `URL` for links in notices (or set SKEIN_PUBLIC_URL)")
	set.StringArrayVar(&f.proxyAddresses, "auth-proxy", nil, "let the sign-in proxy at this `address` or range say who calls; repeatable")
	set.StringVar(&f.proxyHeader, "auth-proxy-header", "X-Forwarded-User", "the `header` in which it names the person")
	set.StringVar(&f.proxyRole, "auth-proxy-role", "viewer", "the `role` of such a person who has no token")
	set.IntVar(&f.maxLiveRuns, "max-live-runs", 128, "refuse to start more than `N` runs at once on a runner; 0 for no limit")
	set.StringVar(&f.tlsCert, "tls-cert", os.Getenv("SKEIN_TLS_CERT"),
		"serve TLS with the certificate in this PEM `file` (or set SKEIN_TLS_CERT)")
	set.StringVar(&f.tlsKey, "tls-key", os.Getenv("SKEIN_TLS_KEY"), "the PEM `file` with its key (or set SKEIN_TLS_KEY)")
	set.BoolVar(&f.noWeb, "no-web", false, "serve the API only")
	set.BoolVar(&f.requireAuth, "require-auth", false, "make /health need the token on loopback too")
	set.BoolVar(&f.demo, "demo", false, "use a scripted model, which needs no key")
	set.BoolVar(&f.check, "check", false, "start nothing; exit 0 if the server on this host and port is healthy")
	return []*cobra.Command{command}
}
