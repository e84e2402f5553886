// Package settings works out what is in force in a workspace: the settings files, the variables, and trust.
package settings

import (
	"cmp"
	"errors"
	"slices"

	configv1 "github.com/skein/skein/proto/skein/config/v1"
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

// Settings are the values in force at one moment.
type Settings struct {
	*Site
	Report
	Files []*configv1.SettingsFile
	// Hooks are those of the settings files that are in force.
	Hooks []*configv1.Hook

	layers []layer
	// hooksOff says why a product's hooks are turned off, if they are.
	hooksOff map[configv1.Dialect]string
	values   map[string]*value
	env      variables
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
	// tightened is the data that a workspace's stricter value has replaced.
	tightened any
}

// loader fills in Settings from the files and the variables. Nothing changes a value afterwards.
type loader struct{ *Settings }

// Load reads everything. It fails on a file that does not parse, and on a restriction that it cannot understand.
func Load(site *Site) (*Settings, error) {
	s := loader{&Settings{Site: site, values: map[string]*value{}, Report: Report{dropped: slices.Clone(site.homeDropped)}}}
	layers, err := s.readLayers()
	if err != nil {
		return nil, err
	}
	s.layers = layers
	var errs []error
	for i := range keys {
		errs = append(errs, s.merge(&keys[i], layers))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	s.readVariables()
	s.readHooks(layers)
	return s.Settings, s.readServerFiles()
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
