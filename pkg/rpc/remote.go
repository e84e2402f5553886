package rpc

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

// TokenVariable holds the token that a server demands and its clients send.
const TokenVariable = "QWEN_SERVER_TOKEN"

// caVariable names a PEM file of the authorities that clients trust in place of the system's.
const caVariable = "SKEIN_TLS_CA"

// Their sum is how soon a client notices a peer that froze, or vanished without closing the connection.
const (
	pingInterval = 10 * time.Second // the least that gRPC allows
	pingTimeout  = 4 * time.Second
)

// Remote is how to call services in other processes.
type Remote struct {
	Token string
	// CAFile is for https addresses; empty means the system's authorities.
	CAFile string
}

// RemoteFromEnv reads TokenVariable and caVariable.
func RemoteFromEnv() Remote {
	return Remote{Token: strings.TrimSpace(os.Getenv(TokenVariable)), CAFile: os.Getenv(caVariable)}
}

// Dial connects, when first used, to `host:port` or an http or https URL. Calls
// go in turn to every address that the name resolves to, or to every member of
// a comma-separated list. With no Token, one in the URL's `token` parameter is
// used, so the address that a server prints works as it is.
func (r Remote) Dial(address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	var members []resolver.Address
	var scheme string
	for member := range strings.SplitSeq(address, ",") {
		parsed, err := parseAddress(strings.TrimSpace(member))
		if err != nil {
			return nil, err
		}
		if scheme != "" && scheme != parsed.Scheme {
			return nil, fmt.Errorf("the addresses of one service must all use %s", scheme)
		}
		scheme = parsed.Scheme
		members = append(members, resolver.Address{Addr: parsed.Host, ServerName: parsed.Hostname()})
		if r.Token == "" {
			r.Token = parsed.Query().Get("token")
		}
	}

	all := []grpc.DialOption{
		grpc.WithPerRPCCredentials(bearer(r.Token)),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig":[{"round_robin":{}}]}`),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingTimeout}),
		ReconnectSoon(),
	}
	if scheme == "https" {
		config, err := r.tlsConfig()
		if err != nil {
			return nil, err
		}
		all = append(all, grpc.WithTransportCredentials(credentials.NewTLS(config)))
	}
	target := "dns:///" + members[0].Addr
	if len(members) > 1 {
		list := manual.NewBuilderWithScheme("list")
		list.InitialState(resolver.State{Addresses: members})
		target, all = "list:///"+members[0].Addr, append(all, grpc.WithResolvers(list))
	}
	return Dial(target, append(all, options...)...)
}

// ReconnectSoon replaces gRPC's own backoff, which grows to two minutes, long after a neighbour is back.
func ReconnectSoon() grpc.DialOption {
	return grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
		MinConnectTimeout: 10 * time.Second,
	})
}

// parseAddress returns a URL whose scheme is http or https and whose host has a port.
func parseAddress(address string) (*url.URL, error) {
	if head, _, _ := strings.Cut(address, "?"); !strings.Contains(head, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	// The message leaves the address out, as it may hold the token.
	invalid := errors.New("a server's address is host:port, or a URL such as http://127.0.0.1:4170")
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || strings.Trim(parsed.Path, "/") != "" {
		return nil, invalid
	}
	port, known := map[string]string{"http": "80", "https": "443"}[parsed.Scheme]
	if !known {
		return nil, invalid
	}
	if parsed.Port() == "" {
		parsed.Host = net.JoinHostPort(parsed.Hostname(), port)
	}
	return parsed, nil
}

func (r Remote) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if r.CAFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(r.CAFile)
	if err != nil {
		return nil, fmt.Errorf("read the certificate authority: %w", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", r.CAFile)
	}
	return config, nil
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because loopback and private networks may go without TLS.
func (bearer) RequireTransportSecurity() bool { return false }
