package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/jsonc"
)

// Change is an edit to one key of one file.
type Change struct {
	Scope configv1.Scope
	// Key is a known key, or a member of one that holds an object.
	Key string
	// ValueJSON is empty to remove the key.
	ValueJSON string
	Append    bool
}

// Apply makes a change, and returns the file and the known key that it touched.
// It works while other settings are broken, so that it can mend them.
func (s *Site) Apply(c Change) (file, known string, err error) {
	k, path, err := locate(c.Key)
	if err != nil {
		return "", "", err
	}
	edit, err := c.edit(k, path)
	if err != nil {
		return "", "", fault.New(fault.ErrInvalid, "%s: %w", c.Key, err)
	}
	switch file = s.File(c.Scope); {
	case c.Scope != ScopeUser && c.Scope != ScopeWorkspace:
		return "", "", fault.New(fault.ErrInvalid, "the scope must be user or workspace")
	case file == "":
		return "", "", fault.New(fault.ErrInvalid, "the home folder has no workspace settings; use the user scope")
	case c.Scope == ScopeWorkspace && k.reach == never && c.ValueJSON != "":
		return "", "", fault.New(fault.ErrInvalid, "a workspace cannot set %s; use the user scope", k.name)
	}
	return file, k.name, files.Locked(s.StateDir, func() error { return s.rewrite(c.Scope, file, edit) })
}

// locate splits a key into its path.
func locate(name string) (*key, []string, error) {
	for i := range keys {
		k := &keys[i]
		path := strings.Split(k.name, ".")
		if name == k.name {
			return k, path, nil
		}
		if member, ok := strings.CutPrefix(name, k.name+"."); ok && k.kind == object && member != "" {
			return k, append(path, memberPath(k.name, member)...), nil
		}
	}
	if known, isKey := knownAs(name); isKey {
		return nil, nil, fault.New(fault.ErrInvalid, "there is no setting %q; it is spelled %s", name, known)
	}
	if strings.HasPrefix(name, "QWEN_") || strings.HasPrefix(name, "OPENAI_") || strings.HasPrefix(name, "ANTHROPIC_") {
		return nil, nil, fault.New(fault.ErrInvalid, "%s is a variable; to keep it in the settings, set env.%[1]s", name)
	}
	return nil, nil, fault.New(fault.ErrInvalid, "there is no setting %q; `skein config --all` lists them", name)
}

// memberPath splits what follows an object's key. Model ids and server names hold dots, so only a known field ends one.
func memberPath(object, member string) []string {
	parts := strings.Split(member, ".")
	var fields []string
	switch object {
	case "model.generationConfig":
		return parts
	case "skein.prices":
		fields = priceFields
	case "mcpServers":
		for field := range reflect.TypeFor[server]().Fields() {
			fields = append(fields, field.Tag.Get("json"))
		}
	}
	for i := 1; i < len(parts); i++ {
		if slices.Contains(fields, parts[i]) {
			return append([]string{strings.Join(parts[:i], ".")}, parts[i:]...)
		}
	}
	return []string{member}
}

// edit checks the new value, and returns the edit that stores it.
func (c Change) edit(k *key, path []string) (func(*jsonc.Editor) error, error) {
	if c.ValueJSON == "" {
		return func(e *jsonc.Editor) error { e.Remove(path); return nil }, nil
	}
	if !json.Valid([]byte(c.ValueJSON)) {
		return nil, errors.New("the value is not JSON")
	}
	document, err := jsonc.Parse(`{"value":` + c.ValueJSON + "}")
	if err != nil {
		return nil, err
	}
	if c.Append && k.kind != list {
		return nil, errors.New("it is not a list")
	}
	value := document.Members["value"]
	if c.Key == k.name {
		if value, err = k.convert(value); err != nil {
			return nil, err
		}
	} else if k.name == "env" && fileMayNotSet(path[1]) {
		return nil, errors.New("a settings file may not set that variable")
	}
	items, _ := value.([]string)
	for _, item := range items {
		if err := validateRule(item); k.rules && err != nil {
			return nil, err
		}
	}
	if k.kind == object {
		value = json.RawMessage(c.ValueJSON) // keeps the order of its members
	}
	return func(e *jsonc.Editor) error {
		// Whoever gives one item most often means to add it, and would lose the others.
		if _, lone := document.Members["value"].(string); lone && k.kind == list && !c.Append && e.Length(path) > 0 {
			return fault.New(fault.ErrInvalid, "%s has items already; use `skein config add`, or give the whole list as JSON", k.name)
		}
		if !c.Append {
			return e.Set(path, value)
		}
		for _, item := range items {
			if err := e.Append(path, item); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

func (s *Site) rewrite(scope configv1.Scope, file string, edit func(*jsonc.Editor) error) error {
	// A link from a dotfiles folder stays a link.
	target := fspath.Real(file)
	var mode fs.FileMode = 0o600
	if scope == ScopeWorkspace {
		if mode = 0o644; !s.Trusted && !fspath.Inside(s.Workspace, target) {
			return fault.New(fault.ErrRefused, "%s leads outside the workspace, to %s", file, target)
		}
	}
	data, err := files.Read(target, files.MaxSize)
	if err != nil && !files.Missing(err) {
		return err
	}
	before, err := files.Decode(target, data)
	if err != nil {
		return err
	}
	editor, err := jsonc.NewEditor(before)
	if err == nil {
		err = edit(editor)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	after := editor.String()
	if after == before {
		return nil
	}
	return files.Replace(target, []byte(after), mode)
}
