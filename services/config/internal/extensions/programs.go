package extensions

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/hookfile"
	"github.com/skein/skein/services/config/internal/jsonc"
	"github.com/skein/skein/services/config/internal/settings"
)

// program is a hook or an MCP server of an extension.
type program struct {
	// label is what the user consents to, and digest covers its definition and the extension's files that it names.
	label, digest, source string

	hook *configv1.Hook

	serverName string
	server     any
}

type ignoreFunc = func(what, source, reason string)

// programs reads the extension's hooks and MCP servers.
func (e *Extension) programs(ignore ignoreFunc) (all []program) {
	for _, part := range e.parts(e.manifest.Hooks, "hooks/hooks.json", "hooks", ignore) {
		base := &configv1.Hook{Dialect: e.dialect, Source: part.source}
		for _, hook := range hookfile.Parse(part.members, base, ignore) {
			definition := []any{hook.Command, hook.Args, hook.Env, hook.Condition}
			label := "hook " + hookfile.Describe(hook)
			all = append(all, program{label: label, digest: e.digest(definition), source: part.source, hook: hook})
		}
	}
	servers := map[string]program{}
	for _, part := range e.parts(e.manifest.MCPServers, ".mcp.json", "mcpServers", ignore) {
		for name, server := range part.members {
			label := "MCP server " + name + ": " + settings.MaskedJSON("mcpServers", server)
			servers[name] = program{label: label, digest: e.digest(server), source: part.source, serverName: name, server: server}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		all = append(all, servers[name])
	}
	return all
}

// part is an object of hooks or of servers, and the file that holds it.
type part struct {
	source  string
	members map[string]any
}

// parts gathers the standard file and what a manifest's field gives: an object, a path, or a list of these.
// A file may wrap its object in a member that is named like the field.
func (e *Extension) parts(written any, standard, field string, ignore ignoreFunc) (parts []part) {
	for i, item := range append([]any{standard}, asList(written)...) {
		p := part{source: e.manifestPath}
		switch item := item.(type) {
		case map[string]any:
			p.members = item
		case string:
			p.source = e.resolve(item)
			_, err := files.ResolveWithin(e.Dir, p.source)
			if err == nil {
				err = jsonc.LoadInto(p.source, &p.members)
			}
			if err != nil && (i > 0 || !files.Missing(err)) {
				ignore("everything", p.source, strings.TrimPrefix(files.Cause(err), p.source+": "))
			}
			if slices.ContainsFunc(parts, func(earlier part) bool { return earlier.source == p.source }) {
				continue
			}
		default:
			ignore(field, e.manifestPath, "it must be an object or a path")
		}
		if inner, wrapped := p.members[field].(map[string]any); wrapped {
			p.members = inner
		}
		parts = append(parts, p)
	}
	return parts
}

// digest covers a definition, and each file of the extension that it names, as in ${CLAUDE_PLUGIN_ROOT}/guard.sh.
func (e *Extension) digest(definition any) string {
	const largestProgram = 256 << 20
	text := plaintext.JSON(definition)
	rooted := strings.NewReplacer("${CLAUDE_PLUGIN_ROOT}", "\x00", "$CLAUDE_PLUGIN_ROOT", "\x00", "${extensionPath}", "\x00", "${/}", "/",
		`\"`, "", "'", "").Replace(text)
	for _, rest := range strings.Split(rooted, "\x00")[1:] {
		if end := strings.IndexAny(rest, `" ;&|<>)\`); end >= 0 {
			rest = rest[:end]
		}
		if data, err := files.Read(filepath.Join(e.Dir, rest), largestProgram); err == nil {
			text += "\n" + files.Digest(data)
		}
	}
	return files.Digest([]byte(text))
}

// variables are what an extension's programs may refer to.
func (e *Extension) variables() map[string]string {
	data := filepath.Join(e.site.StateDir, "extension-data", e.Name)
	if e.origin.Type == fromClaudeCode {
		id := strings.NewReplacer("@", "-", ".", "-", "/", "-").Replace(e.origin.Source)
		data = filepath.Join(e.site.ClaudeHome, "plugins", "data", id)
	}
	return map[string]string{"CLAUDE_PLUGIN_ROOT": e.Dir, "CLAUDE_PLUGIN_DATA": data}
}

// Programs gives the hooks and MCP servers of the enabled extensions, less those that are new or changed since consent.
func (s *Store) Programs(in *settings.Settings) (hooks []*configv1.Hook, servers []*configv1.McpServer, err error) {
	for _, e := range s.All {
		if !e.Enabled {
			in.Shadow("the extension "+e.Name, e.Dir, "it is disabled")
			continue
		}
		in.Note("extension", e.Name, e.Dir)
		consented, err := s.consented(e)
		if err != nil {
			return nil, nil, err
		}
		programs := e.programs(in.Ignore)
		if data := e.variables()["CLAUDE_PLUGIN_DATA"]; len(programs) > 0 && !fspath.Exists(data) {
			_ = os.MkdirAll(data, 0o700) // a program that needs the folder will say so
		}
		digests := programDigests(programs)
		for _, p := range programs {
			switch {
			case consented[p.label] != digests[p.label]:
				reason := fmt.Sprintf("it is new or changed since consent (see `skein extensions update %s`)", e.Name)
				in.Ignore("the "+plaintext.ClipRunes(p.label, 100), p.source, reason)
			case p.hook != nil:
				hooks = append(hooks, in.AdmitHooks([]*configv1.Hook{e.withVariables(p.hook)})...)
			default:
				if server := e.server(p, in); server != nil {
					servers = append(servers, server)
				}
			}
		}
	}
	return hooks, servers, nil
}

// programDigests joins the digests of hooks that share a label.
func programDigests(programs []program) map[string]string {
	digests := map[string]string{}
	for _, p := range programs {
		digests[p.label] += p.digest
	}
	return digests
}

func (e *Extension) withVariables(hook *configv1.Hook) *configv1.Hook {
	variables := e.variables()
	if strings.Contains(plaintext.JSON([]any{hook.Command, hook.Args}), "${extensionPath}") {
		variables["extensionPath"] = e.Dir
	}
	hook.Command = strings.ReplaceAll(hook.Command, "${/}", "/")
	own := hook.Env
	hook.Env = variables
	maps.Copy(hook.Env, own)
	return hook
}

// server names a plugin's server as Claude Code does, so that rules such as mcp__plugin_db_main hold.
func (e *Extension) server(p program, in *settings.Settings) *configv1.McpServer {
	name := p.serverName
	if e.dialect == settings.ClaudeCode {
		name = "plugin_" + e.Name + "_" + name
	}
	if in.HasServer(name) {
		in.Shadow("mcpServers."+name, p.source, "the settings have a server of that name")
		return nil
	}
	variables := e.variables()
	variables["extensionPath"], variables["workspacePath"], variables["CLAUDE_PROJECT_DIR"] = e.Dir, e.site.Workspace, e.site.Root
	var written any
	_ = json.Unmarshal([]byte(strings.ReplaceAll(plaintext.JSON(p.server), "${/}", "/")), &written) // it was JSON before
	server := in.Server(name, written, p.source, variables)
	if server.GetCommand() != "" {
		maps.Copy(server.Env, e.variables())
	}
	return server
}
