// Package scriptfile reads a workflow script from disk.
package scriptfile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	scriptv1 "github.com/skein/skein/proto/skein/script/v1"
)

// NameRule says what ValidName accepts.
const NameRule = "a name has up to 41 lower-case letters, digits and hyphens, and starts with a letter"

// ValidName reports whether a workflow may be listed under a name.
func ValidName(name string) bool {
	return name != "" && len(name) <= 41 && name[0] >= 'a' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// Suffixes are the endings of a workflow's file name. Of two files with one stem in a folder, the first counts.
var Suffixes = []string{".js", ".mjs"}

// HasSuffix reports whether a file's name ends as a workflow's does.
func HasSuffix(path string) bool { return slices.Contains(Suffixes, filepath.Ext(path)) }

// Stem is a file's name without its folder and suffix.
func Stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// File is a script as it was at one moment: its digest, meta and source all come from a single read.
type File struct {
	*configv1.Workflow
	Source string
	// MetaErr says why Meta is absent, if the script has one that does not parse.
	MetaErr error
}

// Read reads a script whose path has its symbolic links resolved. The file is not yet part of any tier.
func Read(path string, limit int64) (*File, error) {
	data, err := files.ReadResolved(path, limit)
	if err != nil {
		return nil, err
	}
	source, err := files.Decode(path, data)
	if err != nil {
		return nil, err
	}
	f := &File{Workflow: &configv1.Workflow{Name: Stem(path), Path: path, Digest: files.Digest(data)}, Source: source}
	f.Meta, f.MetaErr = script.ReadMeta(&scriptv1.Source{File: filepath.Base(path), Text: source})
	if f.Meta != nil {
		f.Meta.Description, f.Meta.WhenToUse = shorten(f.Meta.Description), shorten(f.Meta.WhenToUse)
	}
	f.AlsoKnownAs(f.Name, f.Meta.GetName())
	return f, nil
}

// AlsoKnownAs adds names that a deny rule could know the file by.
func (f *File) AlsoKnownAs(names ...string) {
	for _, name := range names {
		if name != "" && !slices.Contains(f.Names, name) {
			f.Names = append(f.Names, name)
		}
	}
}

// shorten bounds text that goes into a model's prompt.
func shorten(text string) string {
	const most = 500
	runes := []rune(strings.TrimSpace(text))
	if len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return string(runes)
}
