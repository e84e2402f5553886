package settings

import (
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/hookfile"
)

// readHooks gathers the hooks of every file. An administrator's can be turned off only by an administrator.
func (s loader) readHooks(layers []layer) {
	s.hooksOff = map[configv1.Dialect]string{}
	offForSystem := map[configv1.Dialect]bool{}
	for _, l := range layers {
		switch off, isSet := l.members["disableAllHooks"].(bool); {
		case !isSet:
		case l.scope == ScopeWorkspace && !s.Trusted:
			if off {
				s.AwaitTrust("disableAllHooks", off, l.path)
			}
		case off:
			s.hooksOff[l.dialect], offForSystem[l.dialect] = l.path+" sets disableAllHooks", l.scope == ScopeSystem
		default:
			s.hooksOff[l.dialect], offForSystem[l.dialect] = "", false
		}
	}
	if managedSays(layers, "allowManagedHooksOnly") {
		const reason = "the managed settings set allowManagedHooksOnly"
		s.hooksOff[ClaudeCode], s.hooksOff[QwenCode] = reason, reason
	}
	for _, l := range layers {
		base := &configv1.Hook{Dialect: l.dialect, Source: l.path, ProjectDirectory: l.project}
		parsed := hookfile.Parse(l.members["hooks"], base, s.Ignore)
		if l.scope != ScopeSystem || offForSystem[l.dialect] {
			parsed = s.AdmitHooks(parsed)
		}
		s.Hooks = append(s.Hooks, parsed...)
	}
}

// AdmitHooks gives the hooks that may run, and notes why the others may not.
func (s *Settings) AdmitHooks(parsed []*configv1.Hook) (admitted []*configv1.Hook) {
	for _, hook := range parsed {
		switch key, off := "hooks."+hookfile.Name(hook), s.hooksOff[hook.Dialect]; {
		case hook.ProjectDirectory != "" && !s.Trusted:
			s.AwaitTrust(key, hookfile.CommandLine(hook), hook.Source)
		case off != "":
			s.Ignore(key, hook.Source, off)
		default:
			admitted = append(admitted, hook)
		}
	}
	return admitted
}
