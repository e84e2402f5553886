// Package swap replaces files in a folder so that the replacement can be undone, after a crash too.
package swap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/skein/skein/pkg/fspath"
)

// Plan is stored before it is carried out, and holds all that Undo needs.
type Plan struct {
	// Top is the folder whose files change.
	Top string
	// Stage is on the same file system. It holds the new files until Do, and the old ones after it.
	Stage string
	Steps []Step
}

// Step deletes or writes one file.
type Step struct {
	// Path is bytes because JSON would mangle a name that is not UTF-8.
	Path  []byte
	Write bool
	// Size and Time tell the new file from one that someone has edited since.
	Size, Time int64
}

// Staged is where the new content of a file must be put before Write.
func (p *Plan) Staged(path string) string { return filepath.Join(p.Stage, "new", path) }

func (p *Plan) backup(step int) string { return filepath.Join(p.Stage, "old", strconv.Itoa(step)) }

func (p *Plan) target(step Step) string { return filepath.Join(p.Top, string(step.Path)) }

// Delete adds a step. Deletions come before writes, so that a file can become a folder and the reverse.
func (p *Plan) Delete(path string) { p.Steps = append(p.Steps, Step{Path: []byte(path)}) }

// Write adds a step for a staged file. It keeps the old file's permissions, unless the executable bit changes.
func (p *Plan) Write(path string) error {
	staged, err := os.Lstat(p.Staged(path))
	if err != nil {
		return err
	}
	p.Steps = append(p.Steps, Step{Path: []byte(path), Write: true, Size: staged.Size(), Time: staged.ModTime().UnixNano()})
	const kindAndExecutable = fs.ModeType | 0o100
	old, err := os.Lstat(filepath.Join(p.Top, path))
	if err == nil && old.Mode().IsRegular() && old.Mode()&kindAndExecutable == staged.Mode()&kindAndExecutable {
		return os.Chmod(p.Staged(path), old.Mode().Perm())
	}
	return nil
}

// Do carries out the steps. After an error, call Undo.
func (p *Plan) Do() error {
	if err := os.MkdirAll(filepath.Dir(p.backup(0)), 0o700); err != nil {
		return err
	}
	for i, step := range p.Steps {
		if err := p.do(i, step); err != nil {
			return fmt.Errorf("change %s: %w", step.Path, err)
		}
	}
	for _, step := range p.Steps {
		if !step.Write {
			p.pruneAbove(step)
		}
	}
	return nil
}

func (p *Plan) do(i int, step Step) error {
	if fspath.Exists(p.target(step)) {
		if err := os.Rename(p.target(step), p.backup(i)); err != nil {
			return err
		}
	}
	if !step.Write {
		return nil
	}
	return move(p.Staged(string(step.Path)), p.target(step))
}

// Undo puts the old files back, however far Do or an earlier Undo got. A file that has been edited since stays.
func (p *Plan) Undo() error {
	var failures []error
	for i, step := range slices.Backward(p.Steps) {
		if p.holdsNewFile(step) {
			failures = append(failures, move(p.target(step), p.Staged(string(step.Path))))
			p.pruneAbove(step)
		}
		if fspath.Exists(p.backup(i)) && !fspath.Exists(p.target(step)) {
			failures = append(failures, move(p.backup(i), p.target(step)))
		}
	}
	return errors.Join(failures...)
}

func (p *Plan) holdsNewFile(step Step) bool {
	if !step.Write || fspath.Exists(p.Staged(string(step.Path))) {
		return false
	}
	info, err := os.Lstat(p.target(step))
	return err == nil && info.Size() == step.Size && info.ModTime().UnixNano() == step.Time
}

// pruneAbove removes the folders that a step has left empty.
func (p *Plan) pruneAbove(step Step) {
	for dir := filepath.Dir(p.target(step)); dir != p.Top; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(dir); err == nil && (!info.IsDir() || os.Remove(dir) != nil) {
			return
		}
	}
}

func move(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	return os.Rename(from, to)
}
