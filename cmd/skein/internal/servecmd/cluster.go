package servecmd

import (
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/rpc"
	runner "github.com/skein/skein/services/workflow-runner"
)

const (
	advertiseVariable = "SKEIN_ADVERTISE_ADDRESS"
	// ownAddress lets the replicas of a container share one environment.
	ownAddress = "auto"
)

func (p *plan) readAdvertise() error {
	address := strings.TrimSpace(os.Getenv(advertiseVariable))
	reachable := !p.has(stack.Gateway) || p.servicePort != ""
	// A session service beside the gateway is the only one, unless it has a port of its own.
	if used := p.has(stack.Runner) || p.has(stack.Session) && reachable; address == "" || !used || p.demo {
		return nil
	}
	if !reachable {
		return cli.Usagef("%s is set, but other replicas cannot call through the gateway: give --service-port", advertiseVariable)
	}
	p.advertise = address
	return checkAddress(advertiseVariable, address)
}

func checkAddress(variable, address string) error {
	conn, err := rpc.Remote{}.Dial(address) // connects to nothing
	if err != nil {
		return cli.Usagef("%s: %w", variable, err)
	}
	return conn.Close()
}

func (p *plan) readTemporal() error {
	const addressVariable, capacityVariable = "SKEIN_TEMPORAL_ADDRESS", "SKEIN_RUNNER_CAPACITY"
	temporal := runner.TemporalFromEnv()
	if temporal.Address == "" || !p.has(stack.Runner) || p.demo {
		return nil
	}
	p.temporal = temporal
	if text := strings.TrimSpace(os.Getenv(capacityVariable)); text != "" {
		capacity, err := strconv.ParseUint(text, 10, 16)
		if err != nil || capacity == 0 {
			return cli.Usagef("%s is %q; give the number of agents at once, from 1 to 65535", capacityVariable, text)
		}
		p.temporal.Capacity = int(capacity)
	}
	if os.Getenv("SKEIN_DATABASE_URL") == "" || p.advertise == "" {
		const format = "with Temporal, a runner needs PostgreSQL (SKEIN_DATABASE_URL) and an address at which other runners reach it (%s)"
		return cli.Usagef(format, advertiseVariable)
	}
	return checkAddress(addressVariable, temporal.Address)
}

// advertised is the address at which other replicas reach the services on this listener.
func (p *plan) advertised(listener net.Listener) (string, error) {
	if p.advertise != ownAddress {
		return p.advertise, nil
	}
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		all, err := net.InterfaceAddrs()
		if err != nil {
			return "", err
		}
		if address.IP, err = onlyAddress(all); err != nil {
			return "", err
		}
	}
	if p.tls != nil {
		return "https://" + address.String(), nil
	}
	return address.String(), nil
}

// onlyAddress picks the one IPv4 address that a container has. Among several it does not guess.
func onlyAddress(all []net.Addr) (net.IP, error) {
	var found []net.IP
	for _, address := range all {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && network.IP.To4() != nil {
			found = append(found, network.IP)
		}
	}
	if len(found) != 1 {
		const format = "%s is %s, but this machine's addresses are %v: set it to host:port, or listen on one with --host"
		return nil, cli.Usagef(format, advertiseVariable, ownAddress, found)
	}
	return found[0], nil
}
