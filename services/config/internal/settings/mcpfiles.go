package settings

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/files"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// serverList is the MCP servers that one file, or one part of it, defines.
type serverList struct {
	path    string
	scope   configv1.Scope
	servers map[string]any
}

// readServerFiles adds servers under the names that the settings leave free, in Claude Code's order:
// those that `claude mcp add` stored for this project, those of each .mcp.json from the nearest up, and the user's.
func (s loader) readServerFiles() error {
	state := s.readClaudeState()
	s.addServers(state.local, state.disabled)
	for dir := s.Workspace; ; dir = filepath.Dir(dir) {
		list, err := s.readServerFile(filepath.Join(dir, ".mcp.json"))
		if err != nil {
			return err
		}
		if s.addServers(list, slices.Concat(state.disabled, state.rejected)); dir == s.Root {
			break
		}
	}
	s.addServers(state.user, state.disabled)
	return nil
}

func (s loader) readServerFile(path string) (serverList, error) {
	document, err := jsonc.Load(path)
	switch {
	case files.Missing(err):
	case err != nil && s.Trusted:
		return serverList{}, err
	case err != nil:
		s.Ignore("everything", path, strings.TrimPrefix(files.Cause(err), path+": "))
	}
	servers, ok := document.Members["mcpServers"].(map[string]any)
	if !ok && len(document.Members) > 0 {
		s.Ignore("everything", path, "the servers belong in an object named mcpServers")
	}
	return serverList{path, ScopeWorkspace, servers}, nil
}

func (s loader) addServers(list serverList, disabled []string) {
	for _, name := range slices.Sorted(maps.Keys(list.servers)) {
		switch v, written := s.values["mcpServers"], list.servers[name]; {
		case v != nil && v.origins[name] != "":
			s.Shadow("mcpServers."+name, list.path, v.origins[name]+" has a server of that name")
		case slices.Contains(disabled, name):
			s.Shadow("mcpServers."+name, list.path, "you turned it off in Claude Code")
		case list.scope == ScopeWorkspace && !s.Trusted:
			s.AwaitTrust("mcpServers."+name, written, list.path)
		default:
			v = cmp.Or(v, &value{scope: list.scope})
			v.setMember(name, expand(written, s.env.get), written, list.path)
			v.sources = unique(append(v.sources, list.path))
			s.values["mcpServers"] = v
		}
	}
}

// claudeState is what ~/.claude.json says about MCP servers.
type claudeState struct {
	// local servers count as the project's, since one such as `node server.js` runs the project's code.
	user, local serverList
	// disabled names servers of any origin, and rejected those of a .mcp.json.
	disabled, rejected []string
}

// readClaudeState decodes only the members that it needs: the file also holds megabytes of history and caches.
func (s loader) readClaudeState() (state claudeState) {
	const largest = 256 << 20
	path := filepath.Join(s.Home, ".claude.json")
	if s.own("CLAUDE_CONFIG_DIR") != "" {
		path = filepath.Join(s.ClaudeHome, ".claude.json")
	}
	data, err := files.Read(path, largest)
	var text string
	if err == nil {
		text, err = files.Decode(path, data)
	}
	switch {
	case files.Missing(err):
		return state
	case err != nil:
		s.Ignore("any MCP servers", path, files.Cause(err))
		return state
	case strings.TrimSpace(text) != "" && !gjson.Valid(text):
		s.Ignore("any MCP servers", path, "it is not valid JSON")
		return state
	}
	// Claude Code files a project under the top of its repository.
	project := gjson.Get(text, "projects."+gjson.Escape(s.Root))
	names := func(member string) []string {
		list, _ := toList(project.Get(member).Value()) // anything but a list of names turns nothing off
		return list
	}
	state.disabled, state.rejected = names("disabledMcpServers"), names("disabledMcpjsonServers")
	if !s.ForMember {
		user, _ := jsonc.Parse(gjson.Get(text, "mcpServers").Raw) // anything but an object holds no server
		local, _ := jsonc.Parse(project.Get("mcpServers").Raw)
		state.user, state.local = serverList{path, ScopeUser, user.Members}, serverList{path, ScopeWorkspace, local.Members}
	}
	return state
}
