package servecmd

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/rpc"
)

// check probes the server that the same flags would start.
func check(ctx context.Context, app *cli.App, f flags) error {
	if err := f.checkPorts(); err != nil {
		return err
	}
	var options []grpc.DialOption
	if f.tlsCert != "" {
		// The certificate need not name the local address, and the probe sends no token that an impostor could take.
		options = append(options, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})))
	}
	address := f.localURL(f.port)
	conn, err := rpc.Remote{}.Dial(address, options...)
	if err != nil {
		return err
	}
	defer conn.Close()
	warning, err := rpc.Probe(ctx, conn)
	switch {
	case err != nil:
		return fmt.Errorf("%s is not healthy: %w", address, err)
	case app.JSON:
		report := rpc.HealthReport(warning)
		report["url"] = address
		return cli.PrintJSON(os.Stdout, report)
	case warning != "":
		_, err = fmt.Println(address, "works, but", warning)
	default:
		_, err = fmt.Println(address, "is healthy")
	}
	return err
}
