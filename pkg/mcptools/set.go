// Package mcptools offers the tools of MCP servers to agents, as mcp__server__tool.
package mcptools

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/skein/skein/pkg/tools"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Set is the servers of one run or session. All its agents share one connection to each.
type Set struct {
	servers []*server
	close   context.CancelFunc

	start sync.Once
	// ready is closed once tools, warnings and statuses are set.
	ready    chan struct{}
	tools    []tools.Tool
	warnings []string
	statuses []Status
}

// Status is what came of connecting to a server.
type Status struct {
	Name string
	// Tools are named as agents know them.
	Tools []string
	// Problem is empty if the server answered.
	Problem string
}

// New starts nothing: servers are connected when their tools are first asked for.
func New(snapshot *configv1.Snapshot) *Set {
	life, cancel := context.WithCancel(context.Background())
	s := &Set{close: cancel, ready: make(chan struct{})}
	for _, config := range snapshot.GetMcpServers() {
		s.servers = append(s.servers, &server{
			life: life, config: config, workspace: snapshot.GetWorkspace(), env: snapshot.GetCommandEnv(),
		})
	}
	return s
}

// Tools gives the same tools in the same order every time, so that prompt caches hit. A server that
// cannot be reached gives a warning instead. If ctx ends first, there are none.
func (s *Set) Tools(ctx context.Context) (all []tools.Tool, warnings []string) {
	if len(s.servers) == 0 {
		return nil, nil
	}
	// The first caller may be cancelled while others wait, so its context has no part in this.
	s.start.Do(func() { go s.discover() })
	select {
	case <-s.ready:
		return slices.Clone(s.tools), slices.Clone(s.warnings)
	case <-ctx.Done():
		return nil, nil
	}
}

// Statuses connects as Tools does, and gives each server's status. If ctx ends first, there are none.
func (s *Set) Statuses(ctx context.Context) []Status {
	s.Tools(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return slices.Clone(s.statuses)
}

func (s *Set) discover() {
	defer close(s.ready)
	offered, failures := make([][]*tool, len(s.servers)), make([]error, len(s.servers))
	var listing sync.WaitGroup
	for i, server := range s.servers {
		listing.Go(func() { offered[i], failures[i] = server.list() })
	}
	listing.Wait()

	warn := func(format string, args ...any) {
		s.warnings = append(s.warnings, tools.Detail(fmt.Sprintf(format, args...)))
	}
	taken := map[string]bool{}
	for i, server := range s.servers {
		status := Status{Name: server.config.GetName()}
		if failures[i] != nil {
			status.Problem = tools.Detail(failures[i].Error() + server.lastWords())
			warn("MCP server %q is unavailable, so agents lack its tools: %s", status.Name, status.Problem)
		}
		for _, t := range offered[i] {
			if taken[t.definition.Name] {
				warn("tool %q of MCP server %q is left out: another is already named %s",
					t.name, server.config.GetName(), t.definition.Name)
				continue
			}
			taken[t.definition.Name] = true
			s.tools, status.Tools = append(s.tools, t), append(status.Tools, t.definition.Name)
		}
		s.statuses = append(s.statuses, status)
	}
}

// Close ends the connections, and waits for the servers that it started to end.
func (s *Set) Close() {
	s.close()
	var closing sync.WaitGroup
	for _, server := range s.servers {
		closing.Go(server.wait)
	}
	closing.Wait()
}
