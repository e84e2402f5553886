package extensions

import (
	"path/filepath"
	"strings"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/jsonc"
	"github.com/skein/skein/services/config/internal/settings"
)

// readEnablement applies Qwen Code's two files, the older first, and then what was chosen in Skein.
// Skein does not write the former: they belong to another program's transactions.
func (s *Store) readEnablement() error {
	var older map[string]struct{ Overrides []string }
	if err := jsonc.LoadInto(filepath.Join(installDir(s.site), "extension-enablement.json"), &older); err != nil {
		return err
	}
	var newer struct {
		Extensions map[string]struct {
			Name               string
			DefaultActivation  string
			WorkspaceOverrides map[string]string
			LegacyPathRules    []string
		}
	}
	if err := jsonc.LoadInto(filepath.Join(s.site.QwenHome, "extension-store", "state.json"), &newer); err != nil {
		return err
	}
	workspace := s.site.Workspace
	for _, e := range s.All {
		e.Enabled = byPathRules(older[e.Name].Overrides, workspace, e.Enabled)
		for _, policy := range newer.Extensions {
			if policy.Name != e.Name || e.origin.Type == fromClaudeCode {
				continue
			}
			e.Enabled = byPathRules(policy.LegacyPathRules, workspace, policy.DefaultActivation != "disabled")
			if override := policy.WorkspaceOverrides[workspace]; override == "enabled" || override == "disabled" {
				e.Enabled = override == "enabled"
			}
		}
		r := s.records[recordKey(e.Name)]
		if enabled, ok := r.Workspaces[workspace]; ok {
			e.Enabled = enabled
		} else if r.Enabled != nil {
			e.Enabled = *r.Enabled
		}
	}
	return nil
}

// byPathRules gives the answer of the last rule that matches. A rule is a folder, with ! before it to disable
// and * after it to take in the folders below.
func byPathRules(rules []string, workspace string, enabled bool) bool {
	workspace = strings.TrimSuffix(workspace, "/") + "/"
	for _, rule := range rules {
		dir, disables := strings.CutPrefix(rule, "!")
		dir, below := strings.CutSuffix(dir, "*")
		if dir = strings.TrimSuffix(dir, "/") + "/"; workspace == dir || below && strings.HasPrefix(workspace, dir) {
			enabled = !disables
		}
	}
	return enabled
}

// Enable turns an extension on or off. A choice for everywhere also ends this workspace's exception.
func (s *Store) Enable(name string, enabled bool, scope configv1.Scope) error {
	e, err := s.find(name)
	if err != nil {
		return err
	}
	if scope != settings.ScopeUser && scope != settings.ScopeWorkspace {
		return fault.New(fault.ErrInvalid, "the scope must be user or workspace")
	}
	return s.change(e.Name, func(r *record) {
		if scope == settings.ScopeUser {
			r.Enabled = &enabled
			delete(r.Workspaces, s.site.Workspace)
			return
		}
		if r.Workspaces == nil {
			r.Workspaces = map[string]bool{}
		}
		r.Workspaces[s.site.Workspace] = enabled
	})
}
