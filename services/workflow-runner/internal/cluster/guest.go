package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/skein/skein/pkg/agent"
	"github.com/skein/skein/pkg/ownership"
	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	workv1 "github.com/skein/skein/proto/skein/work/v1"
	"github.com/skein/skein/services/workflow-runner/internal/journal"
)

// guest is what this runner keeps for an attempt whose agents it runs: one
// connection to the owner, and one kit, so one connection to each MCP server.
type guest struct {
	runID string
	owner workv1.WorkServiceClient
	runs  Runs
	lease ownership.Holder
	// ctx ends when the owner has let go of the run, or lost it.
	ctx  context.Context
	gone chan struct{}

	mu      sync.Mutex
	policy  *rules.Policy
	kit     *agent.Kit
	allowed int
}

// guestFor returns nil if no one works on the run any more.
func (c *Cluster) guestFor(ctx context.Context, id attemptID) (*guest, error) {
	c.mu.Lock()
	g := c.guests[id]
	c.mu.Unlock()
	if g != nil {
		return g, nil
	}
	lease, err := c.Runs.Lease(ctx, id.Run)
	if errors.Is(err, journal.ErrRunNotFound) || err == nil && lease.Token == "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.guests[id] != nil {
		return c.guests[id], nil
	}
	conn, err := c.Peers.Dial(lease.Address)
	if err != nil {
		return nil, err
	}
	g = &guest{runID: id.Run, owner: workv1.NewWorkServiceClient(conn), runs: c.Runs, lease: lease, gone: make(chan struct{})}
	g.ctx, _ = c.WhileLeased(c.left, lease) // it cancels itself
	c.guests[id] = g
	context.AfterFunc(g.ctx, func() {
		defer close(g.gone)
		c.mu.Lock()
		delete(c.guests, id)
		c.mu.Unlock()
		_ = conn.Close()
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.kit != nil {
			g.kit.Close()
		}
	})
	return g, nil
}

func (c *Cluster) dismissGuests() {
	c.mu.Lock()
	guests := slices.Collect(maps.Values(c.guests))
	c.mu.Unlock()
	for _, g := range guests {
		<-g.gone
	}
}

func (g *guest) hasSnapshot() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.kit != nil
}

// kitFor returns the attempt's kit, made from the first snapshot that comes.
func (g *guest) kitFor(c *Cluster, snapshot *configv1.Snapshot) (*agent.Kit, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.kit == nil && g.ctx.Err() == nil {
		g.policy = rules.New(snapshot)
		g.kit = agent.NewKit(snapshot, c.Models, g.policy)
		g.kit.SetRunID(g.runID)
	}
	return g.kit, g.ctx.Err()
}

// allow catches up with the owner's allow rules, which only grow. The owner
// decides each call, but tools consult the policy too, as a search does for each file.
func (g *guest) allow(all []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for ; g.allowed < len(all); g.allowed++ {
		g.policy.Allow(all[g.allowed])
	}
}
