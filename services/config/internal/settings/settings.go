// Package settings works out what is in force in a workspace: the four settings files, the variables, and trust.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/trust"
)

// The scopes.
const (
	ScopeDefault        = configv1.Scope_SCOPE_DEFAULT
	ScopeSystemDefaults = configv1.Scope_SCOPE_SYSTEM_DEFAULTS
	ScopeUser           = configv1.Scope_SCOPE_USER
	ScopeWorkspace      = configv1.Scope_SCOPE_WORKSPACE
	ScopeSystem         = configv1.Scope_SCOPE_SYSTEM
	ScopeEnvironment    = configv1.Scope_SCOPE_ENVIRONMENT
)

// Site is where a workspace's files are. No file of the workspace has a say in it.
type Site struct {
	// Workspace and Home have their symbolic links resolved.
	Workspace string
	Home      string
	// QwenHome holds the user's settings, workflows and extensions.
	QwenHome string
	// StateDir is Skein's own folder.
	StateDir string
	Trusted  bool
	// TrustedBy is the folder whose record decides Trusted, if one does.
	TrustedBy string

	records trust.Records
	// process and homeFiles are the user's own variables.
	process   variables
	homeFiles variables
	// homeDropped is what the home .env files say in vain.
	homeDropped []drop
}

// Locate reads the user's variables and the record of trust.
func Locate(workspace, stateDir string, environ []string) (*Site, error) {
	s := &Site{Workspace: workspace, StateDir: stateDir, process: fromEnviron(environ)}
	if s.Home = s.process.get("HOME"); !filepath.IsAbs(s.Home) {
		account, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("HOME is not set: %w", err)
		}
		s.Home = account.HomeDir
	}
	if resolved, err := filepath.EvalSymlinks(s.Home); err == nil {
		s.Home = resolved
	}
	if err := s.readHomeFiles(); err != nil {
		return nil, err
	}
	var err error
	if s.records, err = trust.Load(stateDir); err != nil {
		return nil, err
	}
	s.Trusted, s.TrustedBy = s.records.Decide(workspace, s.Home)
	return s, nil
}

// Distrusting is the same site as if no folder were trusted.
func (s Site) Distrusting() *Site {
	s.Trusted, s.records = false, nil
	return &s
}

// IsProject is false in the home folder, whose .qwen is the user's own.
func (s *Site) IsProject() bool { return s.Workspace != s.Home }

// own gives a variable that the user set, in the process or a home .env file.
func (s *Site) own(name string) string { return cmp.Or(s.process.get(name), s.homeFiles.get(name)) }

// Abs makes a user's path absolute. A relative one starts at base.
func (s *Site) Abs(path, base string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(s.Home, path[1:])
	}
	return fspath.Abs(base, path)
}

// File is a scope's settings file, or "" if the scope has none here.
func (s *Site) File(scope configv1.Scope) string {
	system := "/etc/qwen-code/settings.json"
	if runtime.GOOS == "darwin" {
		system = "/Library/Application Support/QwenCode/settings.json"
	}
	// A relative path starts at home: were it the workspace, a repository could supply these files.
	system = s.Abs(cmp.Or(s.own("QWEN_CODE_SYSTEM_SETTINGS_PATH"), system), s.Home)
	switch scope {
	case ScopeSystemDefaults:
		beside := filepath.Join(filepath.Dir(system), "system-defaults.json")
		return s.Abs(cmp.Or(s.own("QWEN_CODE_SYSTEM_DEFAULTS_PATH"), beside), s.Home)
	case ScopeUser:
		return filepath.Join(s.QwenHome, "settings.json")
	case ScopeSystem:
		return system
	case ScopeWorkspace:
		if dir := filepath.Join(s.Workspace, ".qwen"); s.IsProject() && dir != s.QwenHome {
			return filepath.Join(dir, "settings.json")
		}
	}
	return ""
}

// Settings are the values in force at one moment.
type Settings struct {
	*Site
	Files   []*configv1.SettingsFile
	values  map[string]*value
	env     variables
	dropped []drop
	// notes are warnings about something other than a dropped value.
	notes []string
}

// value is a key's value, and where it came from.
type value struct {
	data    any
	scope   configv1.Scope
	sources []string
	// written is data before $VAR expansion, which is what may be shown.
	written any
	// origins gives the file of each member of an object.
	origins map[string]string
}

// Load reads everything. It fails on a file that does not parse, and on a restriction that it cannot understand.
func Load(site *Site) (*Settings, error) {
	s := &Settings{Site: site, values: map[string]*value{}, dropped: append([]drop(nil), site.homeDropped...)}
	layers, err := s.readLayers()
	if err != nil {
		return nil, err
	}
	var errs []error
	for i := range keys {
		errs = append(errs, s.merge(&keys[i], layers))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	s.readVariables()
	s.noteClaudeRules()
	return s, s.readProjectServers()
}

func get[T any](s *Settings, name string) T {
	var data any
	if v := s.values[name]; v != nil {
		data = v.data
	} else {
		data = keyNamed(name).fallback
	}
	typed, _ := data.(T)
	return typed
}

// List is the value of a key that holds a list.
func (s *Settings) List(name string) []string { return get[[]string](s, name) }

// RuntimeDir is where generated scripts are kept, for all projects.
func (s *Settings) RuntimeDir() string {
	return s.Abs(cmp.Or(s.own("QWEN_RUNTIME_DIR"), get[string](s, "advanced.runtimeOutputDir"), s.QwenHome), s.Workspace)
}

// drop is something that a file says and that is not in force.
type drop struct {
	key, source, reason string
	written             any
	awaitsTrust         bool
	// variable says that key is the name of a variable.
	variable bool
	// quiet keeps it out of a run's warnings; `skein config` still shows it.
	quiet bool
}

const untrusted = "the folder is not trusted"

func (s *Settings) drop(d drop) { s.dropped = append(s.dropped, d) }

// AwaitTrust notes something in a project's file that is ignored for want of trust.
func (s *Settings) AwaitTrust(key string, written any, source string) {
	s.drop(drop{key: key, written: written, source: source, reason: untrusted, awaitsTrust: true})
}

// Ignore notes something in a file that is never applied.
func (s *Settings) Ignore(key, source, reason string) {
	s.drop(drop{key: key, source: source, reason: reason})
}

// Dropped lists what is not in force, with secrets masked.
func (s *Settings) Dropped() []*configv1.Dropped {
	dropped := make([]*configv1.Dropped, len(s.dropped))
	for i, d := range s.dropped {
		dropped[i] = &configv1.Dropped{Key: d.key, Source: d.source, Reason: d.reason, AwaitsTrust: d.awaitsTrust}
		if d.variable {
			dropped[i].ValueJson = plaintext.JSON(maskVariable(d.key, d.written))
		} else if d.written != nil {
			dropped[i].ValueJson = plaintext.JSON(mask(d.key, d.written))
		}
	}
	return dropped
}

// Warnings say what was ignored: one for each file and reason.
func (s *Settings) Warnings() []string {
	type group struct{ source, reason string }
	var order []group
	names := map[group][]string{}
	for _, d := range s.dropped {
		g := group{d.source, d.reason}
		if d.quiet {
			continue
		}
		if names[g] == nil {
			order = append(order, g)
		}
		names[g] = append(names[g], d.key)
	}
	warnings := make([]string, len(order))
	for i, g := range order {
		const shown = 12
		warnings[i] = fmt.Sprintf("ignored %s in %s: %s", plaintext.List(names[g], shown), g.source, g.reason)
		if g.reason == untrusted {
			warnings[i] += " (see `skein trust`)"
		}
	}
	return append(warnings, s.notes...)
}
