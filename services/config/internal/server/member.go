package server

import (
	"errors"
	"fmt"
	"slices"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/catalog"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/scriptfile"
	"github.com/skein/skein/services/config/internal/settings"
)

// confineToMember takes from a snapshot every way of running a program as the server's user.
func confineToMember(snapshot *configv1.Snapshot) {
	snapshot.Sandbox.Mode = rules.SandboxAlways

	// A local MCP server runs outside the sandbox, and may load code from the project, which a member can edit.
	withoutLocal := func(servers []*configv1.McpServer) []*configv1.McpServer {
		return slices.DeleteFunc(slices.Clone(servers), func(server *configv1.McpServer) bool {
			if server.Command != "" {
				snapshot.Warnings = append(snapshot.Warnings,
					fmt.Sprintf("The MCP server %s is left out: it is a local program, and members get only those with a URL.",
						server.Name))
			}
			return server.Command != ""
		})
	}
	snapshot.McpServers = withoutLocal(snapshot.McpServers)
	for _, agentType := range snapshot.AgentTypes {
		if len(agentType.McpServers) > 0 {
			agentType.McpServers = withoutLocal(agentType.McpServers)
		}
	}
}

// membersScript loads a workflow of the catalog, or a file that the member's agents could read unasked.
// A run shows its script, and a line such as KEY=secret is one.
func membersScript(loaded *settings.Settings, path string) (*scriptfile.File, error) {
	c := catalog.New(loaded)
	if listed, err := c.ByPath(path, false); !errors.Is(err, fault.ErrRefused) {
		return listed, err
	}
	snapshot, err := loaded.Snapshot("", rules.ModeDefault)
	if err != nil {
		return nil, err
	}
	snapshot.Member = true
	path = loaded.Abs(path, loaded.Workspace)
	target := fspath.Real(path)
	d := rules.New(snapshot).Decide(&agentv1.Action{Kind: agentv1.ActionKind_ACTION_KIND_READ, Paths: []string{path, target}})
	if d.Verdict != rules.Allow {
		return nil, fault.New(fault.ErrRefused, "cannot use %s as a script: %s", path, d.Reason)
	}
	return c.ByResolvedPath(path, target, true)
}
