package settings

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/rules"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// sandboxModes is in order of strictness.
var sandboxModes = []string{rules.SandboxOff, rules.SandboxAuto, rules.SandboxAlways}

func sandboxStrictness(value any) int {
	mode, isSet := value.(string)
	if !isSet {
		mode = rules.SandboxAuto
	}
	return slices.Index(sandboxModes, mode)
}

func (s *Settings) sandbox() *configv1.Sandbox {
	mode := s.values["skein.sandbox"]
	return &configv1.Sandbox{
		Mode: get[string](s, "skein.sandbox"),
		// Whoever turned the sandbox off wants to be asked. A project may have commands confined, but not run unasked.
		KeepAsking:      mode != nil && mode.tightened == rules.SandboxOff,
		Folders:         s.sandboxFolders("skein.sandboxFolders"),
		WritableFolders: s.sandboxFolders("skein.sandboxWritableFolders"),
		Hosts:           s.sandboxHosts(),
		Env:             s.List("skein.sandboxEnv"),
		StateDir:        s.StateDir,
	}
}

func (s *Settings) sandboxFolders(key string) (folders []string) {
	for _, folder := range s.List(key) {
		if below, inHome := strings.CutPrefix(folder+"/", "~/"); inHome && s.Home != "" {
			folder = filepath.Join(s.Home, below)
		}
		if filepath.IsAbs(folder) {
			folders = append(folders, filepath.Clean(folder))
		} else {
			s.Ignore(key+" "+folder, s.values[key].sources[0], "a folder must start with / or ~/")
		}
	}
	return folders
}

func (s *Settings) sandboxHosts() (hosts []string) {
	const key = "skein.sandboxHosts"
	for _, host := range s.List(key) {
		if host == "" || strings.ContainsAny(host, " (),") || strings.Contains(host, "://") {
			s.Ignore(key+" "+host, s.values[key].sources[0], "write a host alone, such as proxy.golang.org")
		} else {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
