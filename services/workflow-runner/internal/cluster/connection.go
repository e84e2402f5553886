package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	temporallog "go.temporal.io/sdk/log"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/skein/skein/pkg/rpc"
)

// probeTimeout is how long Temporal may take to answer before it counts as down.
const probeTimeout = 3 * time.Second

// Temporal says how to join the other runners.
type Temporal struct {
	// Address is host:port, or https://host:port for TLS.
	Address   string
	Namespace string
	// Capacity is how many agents this runner works on at once.
	Capacity int
}

// dial connects when the client is first used.
func (t Temporal) dial(identity string) (client.Client, error) {
	silent := temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler))
	options := client.Options{Namespace: t.Namespace, Identity: identity, Logger: silent}
	options.ConnectionOptions.DialOptions = []grpc.DialOption{rpc.ReconnectSoon()}
	var secure bool
	if options.HostPort, secure = strings.CutPrefix(strings.TrimPrefix(t.Address, "http://"), "https://"); secure {
		options.ConnectionOptions.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	temporal, err := client.NewLazyClient(options)
	if err != nil {
		return nil, fmt.Errorf("connect to Temporal: %w", err)
	}
	return temporal, nil
}

// Check gives nil if Temporal answers and has the namespace.
func (t Temporal) Check(ctx context.Context) error {
	temporal, err := t.dial("")
	if err != nil {
		return err
	}
	defer temporal.Close()
	return t.probe(ctx, temporal)
}

// probe goes past the SDK's own methods, which would retry until the timeout.
func (t Temporal) probe(ctx context.Context, temporal client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request := &workflowservice.DescribeNamespaceRequest{Namespace: cmp.Or(t.Namespace, client.DefaultNamespace)}
	_, err := temporal.WorkflowService().DescribeNamespace(ctx, request)
	return err
}

// availability is whether Temporal answered its last health check. It only saves callers
// a wait: whether a runner is alive is for Temporal and the run's lease to say.
type availability struct {
	mu sync.Mutex
	// checked is false until the first check has ended.
	checked, up bool
	changed     chan struct{}
}

func (a *availability) state() (checked, up bool, changed <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.checked, a.up, a.changed
}

// set reports whether this is news.
func (a *availability) set(up bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.checked && a.up == up {
		return false
	}
	close(a.changed)
	a.checked, a.up, a.changed = true, up, make(chan struct{})
	return true
}

// watchTemporal checks on Temporal until the runner has stopped.
func (c *Cluster) watchTemporal() {
	log, wasDown := c.Log.With(zap.String("address", c.Temporal.Address)), false
	for again := true; again; again = wait(c.left, pulse) {
		err := c.Temporal.probe(c.left, c.client)
		switch {
		case c.left.Err() != nil || !c.availability.set(err == nil):
		case err != nil:
			log.Warn("cannot reach Temporal; runs and their agents stay on this runner until it is back", zap.Error(err))
			wasDown = true
		case wasDown:
			log.Info("Temporal is back")
			select {
			case c.returned <- struct{}{}:
			default:
			}
		}
	}
}

// Connected reports whether Temporal answered the last check.
func (c *Cluster) Connected() bool {
	_, up, _ := c.availability.state()
	return up
}

// AwaitFirstCheck returns once a new runner knows whether Temporal answers.
func (c *Cluster) AwaitFirstCheck(ctx context.Context) {
	if checked, _, changed := c.availability.state(); !checked {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// awaitTemporal reports whether Temporal answered before ctx ended.
func (c *Cluster) awaitTemporal(ctx context.Context) bool {
	for ctx.Err() == nil {
		_, up, changed := c.availability.state()
		if up {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return false
}
