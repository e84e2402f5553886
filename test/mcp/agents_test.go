// Package mcp_test checks Skein against the official TypeScript MCP SDK, in both directions.
package mcp_test

import (
	"fmt"
	"testing"

	"github.com/skein/skein/internal/scripted"
	"github.com/skein/skein/test/internal/site"
)

func calls(s *site.Site, prompt, tool, arguments string) {
	s.Model.On(prompt, scripted.Use("mcp__book__"+tool, arguments), scripted.Say("{tool}"))
}

func stdioServer(s *site.Site) string {
	return fmt.Sprintf(`{"mcpServers":{"book":{"command":"node","args":[%q]}}}`, s.NodeProgram("mcp-server.mjs"))
}

func TestAgentsShareOneServer(t *testing.T) {
	t.Parallel()
	for transport, settings := range map[string]func(*site.Site) string{
		"stdio": stdioServer,
		"http": func(s *site.Site) string {
			address := s.Launch(s.Node("mcp-server.mjs", "http")).Await(`http://\S+/mcp`)[0]
			return fmt.Sprintf(`{"mcpServers":{"book":{"httpUrl":%q}}}`, address)
		},
	} {
		t.Run(transport, func(t *testing.T) {
			s := site.Parallel(t)
			s.Settings(settings(s))
			calls(s, "sum", "add", `{"a":2,"b":40}`)
			calls(s, "jot", "note", `{"note":"milk"}`)
			s.RunScript(`return [await agent('sum'), ...(await parallel([1, 2, 3].map(() => () => agent('jot')))).sort()]`, "--allow", "mcp__book").
				Want(0).WantResult(`["42", "1 kept", "2 kept", "3 kept"]`)
		})
	}
}

func TestAServersToolsAnswerToTheRules(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(stdioServer(s))
	calls(s, "jot", "note", `{"note":"milk"}`)
	s.RunScript(`await agent('jot'); await agent('narrow', { disallowedTools: ['mcp__book'] })`).Want(3, `--allow mcp__book__note`)
	if s.Model.Wait("narrow", 1).Offers("mcp__book__add") {
		t.Error("an agent was offered a tool of a server that it may not use")
	}
}

func TestAServerThatDiesFailsOnlyItsCall(t *testing.T) {
	s := site.Parallel(t)
	s.Settings(stdioServer(s))
	calls(s, "break", "crash", `{}`)
	s.RunScript(`return [/book/.test(await agent('break')), await agent('after')]`, "--approval-mode", "yolo").Want(0).WantResult(`[true, "after"]`)
}

func TestAProjectsServersWaitForTrust(t *testing.T) {
	s := site.Parallel(t)
	s.Write(".mcp.json", stdioServer(s))
	s.RunScript(`await agent('before')`).Want(0, `warning .*\.mcp\.json`)
	s.Run("trust", "--yes").Want(0)
	s.RunScript(`await agent('after')`).Want(0)
	if s.Model.Wait("before", 1).Offers("mcp__book__add") || !s.Model.Wait("after", 1).Offers("mcp__book__add") {
		t.Error("want the server's tools offered only after trust")
	}
}
