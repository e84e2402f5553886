package extensions

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/jsonc"
	"github.com/skein/skein/services/config/internal/settings"
)

// Store is the user's installed extensions, as they were when it was opened.
type Store struct {
	// All is in the order of their folders' names.
	All     []*Extension
	Skipped []*configv1.SkippedFile

	site    *settings.Site
	records records
}

// record is what Skein remembers of an extension.
type record struct {
	// Consented maps each workflow, grant, hook and MCP server to its digest. It is null until the extension is first seen.
	Consented map[string]string `json:"consented"`
	// Enabled is the user's choice for everywhere, and Workspaces holds the exceptions.
	Enabled    *bool           `json:"enabled,omitempty"`
	Workspaces map[string]bool `json:"workspaces,omitempty"`
}

type records map[string]record

func recordsPath(site *settings.Site) string { return filepath.Join(site.StateDir, "extensions.json") }

func installDir(site *settings.Site) string { return filepath.Join(site.QwenHome, "extensions") }

// Open reads the manifests. It reads no script, and writes nothing.
func Open(site *settings.Site) (*Store, error) {
	s := &Store{site: site, records: records{}}
	entries, err := os.ReadDir(installDir(site))
	if err != nil && !files.Missing(err) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		slot := filepath.Join(installDir(site), entry.Name())
		if err := s.add(slot); err != nil {
			s.Skipped = append(s.Skipped, &configv1.SkippedFile{Path: slot, Reason: err.Error()})
		}
	}
	if s.addPlugins(); len(s.All) == 0 {
		return s, nil
	}
	if err := jsonc.LoadInto(recordsPath(site), &s.records); err != nil {
		return nil, err
	}
	return s, s.readEnablement()
}

func (s *Store) add(slot string) error {
	var from origin
	if err := jsonc.LoadInto(filepath.Join(slot, originFile), &from); err != nil {
		return err
	}
	dir := slot
	if from.Type == linked {
		dir = from.Source
	}
	e, err := open(s.site, dir, "")
	if err != nil {
		return err
	}
	if earlier := s.named(e.Name); earlier != nil {
		return fmt.Errorf("%s holds an extension of the same name", earlier.slot)
	}
	// Consent is kept by name, so a new name would pass for an extension that was found installed.
	if from.Type == linked && !strings.EqualFold(e.Name, filepath.Base(slot)) {
		return fmt.Errorf("%s now calls itself %s; uninstall %s and link it again", dir, e.Name, filepath.Base(slot))
	}
	e.origin, e.slot = from, slot
	s.All = append(s.All, e)
	return nil
}

func (s *Store) named(name string) *Extension {
	if i := slices.IndexFunc(s.All, func(e *Extension) bool { return strings.EqualFold(e.Name, name) }); i >= 0 {
		return s.All[i]
	}
	return nil
}

func (s *Store) find(name string) (*Extension, error) {
	if e := s.named(name); e != nil {
		return e, nil
	}
	names := make([]string, len(s.All))
	for i, e := range s.All {
		names[i] = e.Name
	}
	if len(names) == 0 {
		return nil, fault.New(fault.ErrNotFound, "there is no extension %q; none is installed", name)
	}
	return nil, fault.New(fault.ErrNotFound, "there is no extension %q; installed: %s", name, strings.Join(names, ", "))
}

// change edits one record, on the file as it is now. The empty record is removed.
func (s *Store) change(name string, edit func(*record)) error {
	return files.Locked(s.site.StateDir, func() error {
		s.records = records{}
		if err := jsonc.LoadInto(recordsPath(s.site), &s.records); err != nil {
			return err
		}
		r := s.records[recordKey(name)]
		edit(&r)
		if s.records[recordKey(name)] = r; r.Consented == nil && r.Enabled == nil && r.Workspaces == nil {
			delete(s.records, recordKey(name))
		}
		return jsonc.Save(recordsPath(s.site), s.records)
	})
}

func recordKey(name string) string { return strings.ToLower(name) }
