package catalog

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/instructions"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// addInstructions reads the most general files first, so that requests from different folders share a prefix.
func (c *Catalog) addInstructions(snapshot *configv1.Snapshot) {
	s := c.settings
	reader := instructions.NewReader(snapshot, s.Workspace)
	for _, dir := range []string{s.ManagedDir(), s.QwenHome, s.ClaudeHome} {
		reader.AddOwn(dir)
	}
	for _, dir := range c.foldersDownToWorkspace() {
		reader.AddFolder(dir)
	}
	var always []instructions.File
	for _, f := range reader.Files {
		if len(f.Patterns) == 0 {
			always, snapshot.InstructionDigests = append(always, f), append(snapshot.InstructionDigests, f.Digest())
			continue
		}
		snapshot.PathInstructions = append(snapshot.PathInstructions,
			&configv1.PathInstructions{Label: f.Label, Text: f.Text, Patterns: f.Patterns, Directory: f.Directory})
	}
	if snapshot.ProjectInstructions = instructions.Join(always); len(always) == 1 {
		snapshot.ProjectInstructions = always[0].Text
	}
	c.noteInstructions(reader, "for every agent")
}

// foldersDownToWorkspace leaves out a folder above the project in which anyone may put a file, such as /tmp.
func (c *Catalog) foldersDownToWorkspace() (dirs []string) {
	for dir := c.settings.Workspace; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		const anyoneWrites = 0o002
		if info, err := os.Stat(dir); fspath.Inside(c.settings.Root, dir) || err == nil && info.Mode()&anyoneWrites == 0 {
			dirs = append(dirs, dir)
		}
	}
	slices.Reverse(dirs)
	return dirs
}

func (c *Catalog) noteInstructions(reader *instructions.Reader, when string) {
	for _, f := range reader.Files {
		if len(f.Patterns) > 0 {
			c.settings.Note("instructions", "for "+strings.Join(f.Patterns, ", "), f.Path)
		} else {
			c.settings.Note("instructions", when, f.Path)
		}
	}
	for _, file := range reader.Skipped {
		c.settings.Ignore(file.What, file.Path, file.Reason)
	}
}

// Survey notes what a snapshot leaves for later: the workflows, and the instructions in subfolders.
func (c *Catalog) Survey(snapshot *configv1.Snapshot) error {
	listing, err := c.List()
	if err != nil {
		return err
	}
	for _, f := range listing.Workflows {
		c.settings.Note("workflow", f.Name, f.Path)
	}
	for _, file := range listing.Skipped {
		c.settings.Shadow("everything", file.Path, file.Reason)
	}
	if !c.settings.IsProject() {
		return nil
	}
	const maxFolders = 20_000
	folders := 0
	reader := instructions.NewReader(snapshot, c.settings.Workspace)
	err = filepath.WalkDir(c.settings.Workspace, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, !entry.IsDir(), path == c.settings.Workspace:
			return nil
		case strings.HasPrefix(entry.Name(), "."), entry.Name() == "node_modules":
			return fs.SkipDir
		case folders == maxFolders:
			c.settings.Shadow("the folders from here on", path, "there are too many to search; agents still get their instructions")
			return fs.SkipAll
		}
		folders++
		reader.AddFolder(path)
		return nil
	})
	c.noteInstructions(reader, "for the files of its folder")
	return err
}
