package catalog

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/script"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/extensions"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/scriptfile"
	"github.com/skein/skein/services/config/internal/settings"
)

// ByName loads the workflow with a file name, else with a meta.name.
func (c *Catalog) ByName(name string) (*scriptfile.File, error) {
	f, err := c.lookUp(name)
	if f == nil && err == nil {
		return nil, c.unknown(name)
	} else if err != nil {
		return nil, err
	}
	f.AlsoKnownAs(c.linksTo(f.Path)...)
	f.LenientOptions = f.LenientOptions || c.inClaudeFolder(f.Path)
	return f, nil
}

// lookUp returns nil if nothing has the name.
func (c *Catalog) lookUp(name string) (*scriptfile.File, error) {
	if extension, _, ok := strings.Cut(name, ":"); ok {
		scripts, _, err := c.extensionScripts(extension)
		return first(scripts, func(f *scriptfile.File) bool { return f.Name == name }), err
	}
	if !scriptfile.ValidName(name) {
		return nil, nil
	}
	path, r, err := c.fileNamed(name)
	if err != nil {
		return nil, err
	}
	if path == "" {
		return first(c.saved().Workflows, func(f *scriptfile.File) bool { return f.Meta.GetName() == name }), nil
	}
	f, err := scriptfile.Read(path, script.MaxSize)
	if err != nil {
		return nil, err
	}
	f.Name, f.Tier, f.Generated = name, r.tier, c.isGenerated(path)
	f.AlsoKnownAs(name)
	return f, nil
}

func first(scripts []*scriptfile.File, matches func(*scriptfile.File) bool) *scriptfile.File {
	if i := slices.IndexFunc(scripts, matches); i >= 0 {
		return scripts[i]
	}
	return nil
}

// fileNamed gives the real path of the strongest file with a name, or "". A file that is there and cannot be used
// is an error: the next tier's script is not the one that was meant.
func (c *Catalog) fileNamed(name string) (string, root, error) {
	for _, r := range c.workflowRoots() {
		path := r.file(name)
		if path == "" {
			continue
		}
		if _, err := c.resolve(r); err != nil {
			return "", r, err
		}
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			return "", r, fmt.Errorf("cannot read %s: %s", path, files.Cause(err))
		}
		if !c.underRoot(resolved) {
			return "", r, fault.New(fault.ErrRefused, "%s is a symbolic link that leads outside the folders of workflows", path)
		}
		return resolved, r, nil
	}
	return "", root{}, nil
}

// file gives the path of the root's script with a name, or "".
func (r root) file(name string) string {
	for _, suffix := range scriptfile.Suffixes {
		path := filepath.Join(r.dir, name+suffix)
		if _, err := os.Lstat(path); !files.Missing(err) {
			return path
		}
	}
	return ""
}

// inClaudeFolder reports whether a real path lies in one of Claude Code's folders of workflows.
func (c *Catalog) inClaudeFolder(path string) bool {
	return strings.Contains(path, "/.claude/workflows/") || slices.ContainsFunc(c.workflowRoots(), func(r root) bool {
		return r.dialect == settings.ClaudeCode && fspath.Inside(fspath.Real(r.dir), path)
	})
}

func (c *Catalog) unknown(name string) error {
	l, err := c.List()
	if err != nil {
		return err
	}
	message := fmt.Sprintf("there is no workflow named %q", name)
	for _, skipped := range l.Skipped {
		if stem := scriptfile.Stem(skipped.Path); strings.EqualFold(stem, name[strings.Index(name, ":")+1:]) {
			message += fmt.Sprintf("; %s was skipped: %s", skipped.Path, skipped.Reason)
		}
	}
	if store, err := extensions.Open(c.settings.Site); err == nil {
		for _, e := range store.All {
			if !e.Enabled && strings.HasPrefix(name, e.Name+":") {
				message += fmt.Sprintf("; the extension %s is disabled (see `skein extensions enable`)", e.Name)
			}
		}
	}
	if len(l.Workflows) == 0 {
		return fault.New(fault.ErrNotFound, "%s; none is saved in .qwen/workflows or .claude/workflows (`skein new` starts one)", message)
	}
	names := make([]string, len(l.Workflows))
	for i, f := range l.Workflows {
		names[i] = f.Name
	}
	return fault.New(fault.ErrNotFound, "%s; available: %s", message, strings.Join(names, ", "))
}

// ByPath loads a file. Unless anywhere is set, it must be a saved, generated or extension's workflow.
func (c *Catalog) ByPath(written string, anywhere bool) (*scriptfile.File, error) {
	return c.ByResolvedPath(written, fspath.Real(c.settings.Abs(written, c.settings.Workspace)), anywhere)
}

// ByResolvedPath is ByPath for a caller that has followed the links, and has checked the path that they lead to.
func (c *Catalog) ByResolvedPath(written, path string, anywhere bool) (*scriptfile.File, error) {
	if !c.underRoot(path) {
		scripts, _, err := c.extensionScripts("")
		if err != nil {
			return nil, err
		}
		if f := first(scripts, func(f *scriptfile.File) bool { return f.Path == path }); f != nil {
			return f, nil
		}
		if !anywhere {
			return nil, fault.New(fault.ErrRefused,
				"%s is outside the folders of saved and generated workflows; save it in .qwen/workflows", written)
		}
	}
	f, err := scriptfile.Read(path, script.MaxSize)
	if files.Missing(err) {
		return nil, fault.New(fault.ErrNotFound, "there is no file %s", written)
	} else if err != nil {
		return nil, err
	}
	f.Generated, f.LenientOptions = c.isGenerated(path), c.inClaudeFolder(path)
	f.AlsoKnownAs(c.linksTo(path)...)
	if listed := c.listedAs(f); listed != nil {
		f.Name, f.Tier = listed.Name, listed.Tier
	}
	return f, nil
}

// listedAs finds a name of the file that leads back to it.
func (c *Catalog) listedAs(f *scriptfile.File) *configv1.Workflow {
	if f.Generated || !c.underRoot(f.Path) {
		return nil
	}
	for _, name := range f.Names {
		if !scriptfile.ValidName(name) {
			continue
		}
		if path, r, _ := c.fileNamed(name); path == f.Path {
			return &configv1.Workflow{Name: name, Tier: r.tier}
		}
	}
	if scriptfile.ValidName(f.Name) {
		return nil
	}
	if listed := first(c.saved().Workflows, func(other *scriptfile.File) bool { return other.Path == f.Path }); listed != nil {
		return listed.Workflow
	}
	return nil
}

// NameOf gives the name that leads to this very file, or "", and whether a script there may pass unknown options.
func (c *Catalog) NameOf(path string) (name string, lenientOptions bool) {
	f, err := c.ByPath(path, false)
	if err != nil {
		return "", c.inClaudeFolder(path)
	}
	if f.Tier != configv1.Tier_TIER_UNSPECIFIED {
		name = f.Name
	}
	return name, f.LenientOptions
}

// underRoot reports whether a real path lies, at any depth, in a tier's folder or among the generated scripts.
func (c *Catalog) underRoot(path string) bool {
	return slices.ContainsFunc(c.workflowRoots(), func(r root) bool {
		dir, err := c.resolve(r)
		return err == nil && fspath.Inside(dir, path)
	}) || c.isGenerated(path)
}

// linksTo gives the names of the symbolic links that lead to a file, so that a rule against one of them follows it.
func (c *Catalog) linksTo(path string) []string {
	var names []string
	for _, r := range c.workflowRoots() {
		entries, _ := os.ReadDir(r.dir)
		for _, entry := range entries {
			if entry.Type()&fs.ModeSymlink == 0 {
				continue
			}
			if target, err := filepath.EvalSymlinks(filepath.Join(r.dir, entry.Name())); err == nil && target == path {
				names = append(names, scriptfile.Stem(entry.Name()))
			}
		}
	}
	return names
}
