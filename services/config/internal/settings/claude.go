package settings

import (
	"cmp"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/skein/skein/services/config/internal/jsonc"
)

// ManagedDir holds what an administrator has set for Claude Code.
func (s *Site) ManagedDir() string {
	dir := "/etc/claude-code"
	if runtime.GOOS == "darwin" {
		dir = "/Library/Application Support/ClaudeCode"
	}
	return s.Abs(cmp.Or(s.process.get("SKEIN_CLAUDE_MANAGED_DIR"), dir), s.Home)
}

// claudeKeys says what becomes of the keys of Claude Code's settings. A key that is not here gets a warning.
var claudeKeys = struct{ read, restricting, cosmetic []string }{
	read: []string{
		"permissions", "env", "hooks", "disableAllHooks", "enabledPlugins", "disabledMcpjsonServers",
		"allowManagedHooksOnly", "allowManagedPermissionRulesOnly",
	},
	// Whoever set one of these relies on it, so it has a warning of its own in the user's file too.
	restricting: []string{
		"sandbox", "allowedMcpServers", "deniedMcpServers", "allowManagedMcpServersOnly", "availableModels", "claudeMd", "claudeMdExcludes",
		"disableWorkflows", "disableSkillShellExecution", "strictPluginOnlyCustomization",
	},
	// These are about Claude Code's own screen and upkeep, or about what `skein trust` decides here.
	cosmetic: []string{
		"$schema", "theme", "statusLine", "spinnerTipsEnabled", "spinnerVerbs", "cleanupPeriodDays", "autoUpdatesChannel",
		"companyAnnouncements", "extraKnownMarketplaces", "enableAllProjectMcpServers", "enabledMcpjsonServers",
		"editorMode", "feedbackSurveyState", "skipDangerousModePermissionPrompt", "verbose", "voiceEnabled",
	},
}

// adoptClaudeFile gives what a file of Claude Code's says under Skein's keys, and reports the rest.
func (s loader) adoptClaudeFile(l layer) map[string]any {
	for _, name := range slices.Sorted(maps.Keys(l.members)) {
		if slices.Contains(claudeKeys.read, name) || isBlank(l.members[name]) {
			continue
		}
		const reason = "Skein does not take it from Claude Code's settings"
		switch known := spelling(claudeKeys.read, name); {
		case known != "":
			s.Ignore(name, l.path, "it is spelled "+known)
		case slices.Contains(claudeKeys.cosmetic, name):
			s.Shadow(name, l.path, reason)
		case l.scope == ScopeUser && !slices.Contains(claudeKeys.restricting, name):
			s.IgnoreBriefly(name, l.path, reason)
		default:
			s.Ignore(name, l.path, reason)
		}
	}
	adopted := map[string]any{"mcp": map[string]any{"excluded": l.members["disabledMcpjsonServers"]}}
	for _, name := range claudeKeys.read {
		adopted[name] = l.members[name]
	}
	adopted["permissions"] = s.adoptClaudePermissions(l)
	if plugins := l.members["enabledPlugins"]; l.scope == ScopeWorkspace && !s.Trusted && !isBlank(plugins) {
		s.AwaitTrust("enabledPlugins", plugins, l.path)
	}
	return adopted
}

func (s loader) adoptClaudePermissions(l layer) map[string]any {
	written, _ := l.members["permissions"].(map[string]any)
	lists := []string{"allow", "ask", "deny", "additionalDirectories"}
	adopted := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		switch value, known := written[name], spelling(lists, name); {
		case known == name:
			adopted[name] = value
		case known != "":
			s.Ignore("permissions."+name, l.path, "it is spelled permissions."+known)
		case name == "defaultMode":
			const reason = "Claude Code's mode is not taken over; use --approval-mode or tools.approvalMode"
			s.drop(drop{key: "permissions.defaultMode", written: value, source: l.path, reason: reason, quiet: value == "default"})
		case !isBlank(value):
			s.Ignore("permissions."+name, l.path, "Skein does not take it from Claude Code's settings")
		}
	}
	// An additional folder is one that agents may read.
	folders, _ := toList(adopted["additionalDirectories"])
	if allow, isList := adopted["allow"].([]any); len(folders) > 0 && (isList || adopted["allow"] == nil) {
		for _, folder := range folders {
			allow = append(allow, "Read("+below(s.Abs(folder, cmp.Or(l.project, s.Workspace)), "**")+")")
		}
		adopted["allow"] = allow
	}
	return adopted
}

// managedSays reports whether an administrator has turned on one of Claude Code's switches.
func managedSays(layers []layer, name string) bool {
	return slices.ContainsFunc(layers, func(l layer) bool { return l.scope == ScopeSystem && l.isClaude() && l.members[name] == true })
}

// keepManagedRules obeys allowManagedPermissionRulesOnly as far as it restricts: other files' deny and ask rules still apply.
func (s loader) keepManagedRules(layers []layer) {
	if !managedSays(layers, "allowManagedPermissionRulesOnly") {
		return
	}
	for _, l := range layers {
		for _, key := range [][2]string{{"permissions", "allow"}, {"tools", "allowed"}} {
			if section, _ := l.members[key[0]].(map[string]any); l.scope != ScopeSystem && !isBlank(section[key[1]]) {
				s.Ignore(key[0]+"."+key[1], l.path, "the managed settings set allowManagedPermissionRulesOnly")
				delete(section, key[1])
			}
		}
	}
}

// EnabledPlugins says which of Claude Code's plugins are on, by name@marketplace. A project has a say once it is trusted.
func (s *Site) EnabledPlugins() map[string]bool {
	enabled := map[string]bool{}
	for _, l := range s.settingsFiles() {
		if !l.isClaude() || l.scope == ScopeWorkspace && !s.Trusted {
			continue
		}
		document, _ := jsonc.Load(l.path) // Load reports a file's faults
		plugins, _ := document.Members["enabledPlugins"].(map[string]any)
		for id, value := range plugins {
			enabled[id] = !isBlank(value)
		}
	}
	return enabled
}

// managedFiles gives the managed settings and the pieces that are dropped beside them, weakest first.
func (s *Site) managedFiles() []string {
	pieces, _ := filepath.Glob(filepath.Join(s.ManagedDir(), "managed-settings.d", "[^.]*.json"))
	return append([]string{filepath.Join(s.ManagedDir(), "managed-settings.json")}, pieces...)
}
