package server

import (
	"fmt"
	"slices"

	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// confineToMember takes from a snapshot every way of running a program as the server's user.
func confineToMember(snapshot *configv1.Snapshot) {
	snapshot.Member, snapshot.Sandbox.Mode = true, rules.SandboxAlways

	// A local MCP server runs outside the sandbox, and may load code from the project, which a member can edit.
	withoutLocal := func(servers []*configv1.McpServer) []*configv1.McpServer {
		return slices.DeleteFunc(slices.Clone(servers), func(server *configv1.McpServer) bool {
			if server.Command != "" {
				snapshot.Warnings = append(snapshot.Warnings,
					fmt.Sprintf("The MCP server %s is left out: it is a local program, and members get only those with a URL.", server.Name))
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
