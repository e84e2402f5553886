package settings

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// server takes Qwen Code's fields and Claude Code's.
type server struct {
	Type         string            `json:"type"`
	Command      string            `json:"command"`
	Args         []scalar          `json:"args"`
	Env          map[string]scalar `json:"env"`
	Cwd          string            `json:"cwd"`
	HTTPURL      string            `json:"httpUrl"`
	URL          string            `json:"url"`
	Headers      map[string]string `json:"headers"`
	Timeout      number            `json:"timeout"`
	IncludeTools []string          `json:"includeTools"`
	ExcludeTools []string          `json:"excludeTools"`
	Trust        bool              `json:"trust"`
	Disabled     bool              `json:"disabled"`
}

// mcpServers also gives an allow rule for each server that is marked as trusted.
func (s *Settings) mcpServers() (servers []*configv1.McpServer, allow []string) {
	s.eachMember("mcpServers", func(name string, data any) error {
		source := s.values["mcpServers"].origins[name]
		dir := cmp.Or(s.layerOf(source).project, s.Workspace)
		if filepath.Base(source) == ".mcp.json" {
			dir = filepath.Dir(source)
		}
		made, trusted, err := s.server(name, data, dir)
		if made == nil {
			return err
		}
		if rule := "mcp__" + name; trusted && rules.Validate(rule) == nil {
			allow = append(allow, rule)
		}
		servers = append(servers, made)
		s.Note("MCP server", name, source)
		return nil
	})
	return servers, allow
}

// Server reads an MCP server that an agent file or an extension defines, with references to variables expanded.
// It gives nil for one that is not in force, and notes why.
func (s *Settings) Server(name string, written any, source string, variables map[string]string) *configv1.McpServer {
	expanded := expand(written, func(name string) string { return cmp.Or(variables[name], s.env.get(name)) })
	made, _, err := s.server(name, expanded, s.Workspace)
	if err != nil {
		s.Ignore("mcpServers."+name, source, err.Error())
	} else if made != nil {
		s.Note("MCP server", name, source)
	}
	return made
}

// server gives nil for a server that is turned off. A command starts in dir, the folder whose file defines it.
func (s *Settings) server(name string, data any, dir string) (made *configv1.McpServer, trusted bool, err error) {
	var written server
	if err := jsonc.Convert(data, &written); err != nil {
		return nil, false, err
	}
	allowed := s.values["mcp.allowed"] == nil || slices.Contains(s.List("mcp.allowed"), name)
	if written.Disabled || !allowed || slices.Contains(s.List("mcp.excluded"), name) {
		return nil, false, nil
	}
	if made, err = written.build(name); err != nil {
		return nil, false, err
	}
	if written.Cwd != "" || dir != s.Workspace {
		made.Directory = s.Abs(written.Cwd, dir)
	}
	return made, written.Trust, nil
}

func (w server) build(name string) (*configv1.McpServer, error) {
	made := &configv1.McpServer{
		Name: name, Command: w.Command, Url: cmp.Or(w.HTTPURL, w.URL), Headers: w.Headers, Env: map[string]string{},
		TimeoutMs: int64(w.Timeout), IncludeTools: w.IncludeTools, ExcludeTools: w.ExcludeTools,
	}
	for _, arg := range w.Args {
		made.Args = append(made.Args, string(arg))
	}
	for name, value := range w.Env {
		made.Env[name] = string(value)
	}
	switch {
	case slices.Contains([]string{"sse", "ws"}, strings.ToLower(w.Type)):
		return nil, fmt.Errorf("the %s transport is not supported; use stdio or streamable HTTP", w.Type)
	case (made.Command == "") == (made.Url == ""):
		return nil, errors.New("it needs either a command or a url")
	case made.Url != "" && checkURL("its url", made.Url) != "":
		return nil, errors.New("its url must start with http:// or https://")
	}
	return made, nil
}

// HasServer reports whether a settings file or a .mcp.json defines a server of that name.
func (s *Settings) HasServer(name string) bool {
	return get[map[string]any](s, "mcpServers")[name] != nil
}
