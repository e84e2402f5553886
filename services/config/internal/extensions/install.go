package extensions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
	"github.com/skein/skein/services/config/internal/fault"
	"github.com/skein/skein/services/config/internal/jsonc"
	"github.com/skein/skein/services/config/internal/settings"
)

// Install copies or links an extension. Without consent to what the source holds it changes nothing, and
// returns that for the user to see.
func (s *Store) Install(ctx context.Context, request *configv1.InstallExtensionRequest) (_ *configv1.Extension, installed bool, err error) {
	from, err := s.originOf(request)
	if err != nil {
		return nil, false, err
	}
	e, cleanUp, err := s.stage(ctx, from)
	if err != nil {
		return nil, false, err
	}
	defer cleanUp()
	slot := filepath.Join(installDir(s.site), e.Name)
	earlier := s.named(e.Name)
	if fspath.Exists(slot) || earlier != nil && earlier.origin.Type != fromClaudeCode {
		return nil, false, fault.New(fault.ErrExists, "the extension %s is already installed; update or uninstall it", e.Name)
	}
	c := e.contents()
	if !c.coveredBy(request.Consent) {
		return c.Extension, false, nil
	}
	// Consent is recorded first, so that no reader finds the extension without it.
	if err := s.change(e.Name, func(r *record) { *r = record{Consented: c.digests} }); err != nil {
		return nil, false, err
	}
	if err := os.Rename(e.slot, slot); err != nil {
		return nil, false, err
	}
	return s.reread(e.Name)
}

func (s *Store) originOf(request *configv1.InstallExtensionRequest) (origin, error) {
	source := request.Source
	path := s.site.Abs(source, s.site.Workspace)
	host, _, hasColon := strings.Cut(source, ":")
	switch info, err := os.Stat(path); {
	case source == "":
		return origin{}, fault.New(fault.ErrInvalid, "name a folder or a git URL")
	case err == nil && info.IsDir() && request.Ref != "":
		return origin{}, fault.New(fault.ErrInvalid, "a ref goes with a git URL; for this folder's repository, use file://%s", path)
	case err == nil && info.IsDir() && request.Link:
		return origin{Type: linked, Source: path}, nil
	case err == nil && info.IsDir():
		return origin{Type: fromFolder, Source: path}, nil
	case request.Link:
		return origin{}, fault.New(fault.ErrInvalid, "%s is not a folder", settings.MaskURL(source))
	case hasColon && !strings.Contains(host, "/"):
		return origin{Type: fromGit, Source: source, Ref: request.Ref}, nil
	}
	return origin{}, fault.New(fault.ErrInvalid, "%s is neither a folder nor a git URL", source)
}

// stage makes a slot out of sight, so that the files that are shown for consent are the files that get installed.
func (s *Store) stage(ctx context.Context, from origin) (e *Extension, cleanUp func(), err error) {
	if from.Type != fromGit {
		if _, err := open(s.site, from.Source, ""); err != nil {
			return nil, nil, err
		}
	}
	if err := os.MkdirAll(installDir(s.site), 0o755); err != nil {
		return nil, nil, err
	}
	staging, err := os.MkdirTemp(installDir(s.site), ".staging-")
	if err != nil {
		return nil, nil, err
	}
	remove := func() { _ = os.RemoveAll(staging) }
	slot := filepath.Join(staging, "new")
	dir := slot
	switch from.Type {
	case linked:
		dir = from.Source
	case fromFolder:
		err = os.CopyFS(slot, withoutGit{os.DirFS(from.Source).(folder), staging})
	default:
		err = s.clone(ctx, from, slot)
	}
	if err == nil {
		err = jsonc.Save(filepath.Join(slot, originFile), from)
	}
	if err == nil {
		e, err = open(s.site, dir, "")
	}
	if err != nil {
		remove()
		return nil, nil, errors.New(strings.ReplaceAll(err.Error(), slot, settings.MaskURL(from.Source)))
	}
	e.origin, e.slot = from, slot
	return e, remove, nil
}

type folder interface {
	fs.ReadDirFS
	fs.ReadLinkFS
}

// withoutGit hides a folder's history, and the copy itself if that lies inside the folder.
type withoutGit struct {
	folder
	staging string
}

func (f withoutGit) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := f.folder.ReadDir(name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return entry.Name() == ".git" || entry.Name() == filepath.Base(f.staging)
	}), err
}

func (s *Store) clone(ctx context.Context, from origin, dir string) error {
	args := []string{"-c", "protocol.ext.allow=never", "clone", "--quiet", "--depth=1"}
	if from.Ref != "" {
		args = append(args, "--branch="+from.Ref)
	}
	git := exec.CommandContext(ctx, gitrepo.Program(), append(args, "--", from.Source, dir)...)
	git.Env, git.WaitDelay = append(s.site.Environ(), "GIT_TERMINAL_PROMPT=0"), time.Second
	if output, err := git.CombinedOutput(); err != nil {
		return fmt.Errorf("git cannot clone %s: %s", settings.MaskURL(from.Source), cmp.Or(strings.TrimSpace(string(output)), err.Error()))
	}
	return os.RemoveAll(filepath.Join(dir, ".git"))
}

// Update fetches an extension again, and needs consent if a workflow or a grant is new or changed.
// For a link, or an extension with no known source, it only renews consent.
func (s *Store) Update(ctx context.Context, name string, consent *configv1.Consent) (_ *configv1.Extension, updated bool, err error) {
	current, err := s.find(name)
	if err != nil {
		return nil, false, err
	}
	consented, err := s.consented(current)
	if err != nil {
		return nil, false, err
	}
	next := current
	if current.origin.Type == fromFolder || current.origin.Type == fromGit {
		var cleanUp func()
		if next, cleanUp, err = s.stage(ctx, current.origin); err != nil {
			return nil, false, err
		}
		defer cleanUp()
		if next.Name != current.Name {
			return nil, false, fault.New(fault.ErrRefused, "the source of %s now calls itself %s; uninstall it and install again",
				current.Name, next.Name)
		}
	}
	c := next.contents()
	if c.compare(consented); len(c.Changed) > 0 && !c.coveredBy(consent) {
		return c.Extension, false, nil
	}
	if next != current {
		old := filepath.Join(filepath.Dir(next.slot), "old")
		if err := os.Rename(current.slot, old); err != nil {
			return nil, false, err
		}
		if err := os.Rename(next.slot, current.slot); err != nil {
			return nil, false, errors.Join(err, os.Rename(old, current.slot))
		}
	}
	if err := s.change(current.Name, func(r *record) { r.Consented = c.digests }); err != nil {
		return nil, false, err
	}
	return s.reread(current.Name)
}

func (s *Store) reread(name string) (*configv1.Extension, bool, error) {
	s, err := Open(s.site)
	if err != nil {
		return nil, false, err
	}
	e, err := s.find(name)
	if err != nil {
		return nil, false, err
	}
	c, err := s.Read(e)
	if err != nil {
		return nil, false, err
	}
	return c.Extension, true, nil
}

// Uninstall removes an extension's slot, and leaves the folder that a link leads to.
// A broken extension goes by its folder's name.
func (s *Store) Uninstall(name string) error {
	slot := filepath.Join(installDir(s.site), name)
	e, err := s.find(name)
	if err == nil && e.origin.Type == fromClaudeCode {
		return fault.New(fault.ErrRefused, "Claude Code installed %s: uninstall it there, or use `skein extensions disable`", e.Name)
	} else if err == nil {
		slot = e.slot
	} else if !validName(name) || !slices.ContainsFunc(s.Skipped, func(f *configv1.SkippedFile) bool { return f.Path == slot }) {
		return err
	}
	if err := os.RemoveAll(slot); err != nil {
		return err
	}
	return s.change(name, func(r *record) { *r = record{} })
}
