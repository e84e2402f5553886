package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox/internal/gitview"
)

// maxMounts keeps within bubblewrap's limit on arguments. Its time also grows with the square of their number.
const maxMounts = 2000

var errTooManyMounts = errors.New("the rules hide or protect more than the sandbox's limit of 2,000 separate files; name their folders")

// How long a command waits for a repository's history to be checked, before it runs without it.
const (
	historyWait       = 2 * time.Second
	historyWaitForGit = 30 * time.Second
)

// assembly puts together the view of one command.
type assembly struct {
	*Launcher
	*guard
	layout *layout
}

func (l *Launcher) newGuard(ctx context.Context, b *backend, c Command) (*guard, error) {
	profile, layout := c.Profile, l.machine.layout()
	if profile.Open {
		return l.newOpenGuard(ctx, c)
	}
	v, folders := l.machine.withFolders(profile.Writable)
	if !b.overlays {
		layout.withoutOverlays(v)
	}
	a := assembly{l, makeGuard(c, v, profile.Policy.FileRules(profile.Root), layout), layout}
	repositories, err := a.addProject()
	if err != nil {
		return nil, err
	}
	for _, folder := range slices.Concat(folders, a.rules.Readable) {
		if err := a.addFolder(fspath.Real(folder)); err != nil {
			return nil, err
		}
	}
	wait := historyWait
	if slices.ContainsFunc(c.Argv, func(arg string) bool { return strings.Contains(arg, "git") }) {
		wait = historyWaitForGit
	}
	if err := a.addRepositories(ctx, repositories, wait); err != nil {
		return nil, err
	}
	a.hideNamedPlaces()
	if profile.Input != "" {
		v[profile.Input] = mount{readOnly, profile.Input}
	}

	v.prune()
	v.fencePrivate()
	if len(v) > maxMounts {
		return nil, errTooManyMounts
	}
	return a.guard, a.preparePrivate()
}

// newOpenGuard starts from the whole machine, and takes away what the rules hide.
func (l *Launcher) newOpenGuard(ctx context.Context, c Command) (*guard, error) {
	root, layout := c.Profile.Root, l.machine.layout()
	v := view{"/": {editable, "/"}, "/dev": {kind: devices}, "/proc": {kind: processes}}
	a := assembly{l, makeGuard(c, v, c.Profile.Policy.OpenFileRules(root), layout), layout}
	// From a worktree, the checkout is in sight too.
	if checkout := layout.workspace; checkout != root {
		if _, err := a.restrict(checkout, c.Profile.Policy.OpenFileRules(checkout)); err != nil {
			return nil, err
		}
	}
	tops, err := a.addProject()
	if err != nil {
		return nil, err
	}
	if err := a.restrictNamedFolders(); err != nil {
		return nil, err
	}
	isHidden := func(path string) bool { return a.rules.Access(path) == rules.Hidden }
	question := gitview.Question{Root: root, Key: a.rules.Key, IsHidden: isHidden, Wait: historyWaitForGit}
	for _, top := range append(tops, gitrepo.Top(root)) {
		if repository, ok := gitview.At(top); ok && top != "" {
			a.addObjects(ctx, repository, question)
		}
	}
	a.hideNamedPlaces()
	if len(v) > maxMounts {
		return nil, errTooManyMounts
	}
	return a.guard, ctx.Err()
}

// restrictNamedFolders covers the files outside the project that a rule such as Read(~/.ssh/id_*) picks from a folder.
// The home folder, or one above it, is too large to look through: see rules.Policy.HomeWideReadRule.
func (a assembly) restrictNamedFolders() error {
	for _, place := range a.rules.Named {
		inProject := fspath.Inside(a.profile.Root, place) || fspath.Inside(a.layout.workspace, place)
		tooLarge := fspath.Inside(place, cmp.Or(a.layout.home, "/"))
		if inProject || tooLarge || !a.view.showsHost(place) || a.rules.Access(place) == rules.Hidden {
			continue
		}
		_, err := a.restrict(place, a.rules)
		if outOfReach := errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission); err != nil && !outOfReach {
			return err
		}
	}
	return nil
}

func (a assembly) addProject() (repositories []string, err error) {
	root := a.profile.Root
	for path := range a.view {
		if fspath.Inside(root, path) {
			delete(a.view, path)
		}
	}
	switch access := a.rules.Access(root); {
	case access == rules.Hidden:
		a.view[root] = mount{kind: empty}
		return nil, nil
	case access == rules.Writable && a.profile.Writable:
		a.view[root] = mount{editable, root}
	default:
		a.view[root] = mount{readOnly, root}
	}
	return a.restrict(root, a.rules)
}

// addFolder shows a folder outside the project, less what the rules hide in it.
func (a assembly) addFolder(folder string) error {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() || fspath.Inside(a.profile.Root, folder) {
		return nil
	}
	// Judged as from the checkout, so that all worktrees share one index of it.
	fileRules := a.profile.Policy.FileRules(a.layout.workspace)
	if fileRules.Access(folder) == rules.Hidden {
		a.view[folder] = mount{kind: empty}
		return nil
	}
	if a.view[folder].kind != editable {
		a.view[folder] = mount{readOnly, folder}
	}
	_, err := a.restrict(folder, fileRules)
	return err
}

// restrict covers the hidden files in a tree, and mounts its protected ones read-only.
func (a assembly) restrict(tree string, fileRules rules.FileRules) (repositories []string, err error) {
	listing, err := a.indexes.get(tree, fileRules).List()
	if err != nil {
		return nil, fmt.Errorf("look for hidden files: %w", err)
	}
	a.trees = append(a.trees, restrictedTree{root: tree, rules: fileRules})
	for _, entry := range listing.Restricted {
		if _, m := a.view.at(entry.Path); entry.Access == rules.Hidden {
			a.view.hide(entry.Path, entry.IsDir)
		} else if m.kind == editable {
			a.view[entry.Path] = mount{readOnly, entry.Path}
		}
	}
	return listing.Repositories, nil
}

// addRepositories shows the project's repository and those within it, without the objects of hidden files.
func (a assembly) addRepositories(ctx context.Context, within []string, wait time.Duration) error {
	root := a.profile.Root
	var found []gitview.Repository
	own, inRepository := gitview.Enclosing(root)
	if inRepository {
		if err := a.addFolder(own.CommonDir); err != nil {
			return err
		}
		if pointer := filepath.Join(own.Top, ".git"); own.Top != root && pointer != own.CommonDir {
			a.view.show(pointer, readOnly)
		}
		found = append(found, own)
	}
	for _, top := range within {
		// A .git file can name any folder, so it brings in none that is not visible already.
		if repository, ok := gitview.At(top); ok && top != own.Top && a.view.showsHost(repository.CommonDir) {
			found = append(found, repository)
		}
	}
	found = slices.DeleteFunc(found, func(r gitview.Repository) bool { return !a.view.showsHost(r.CommonDir) })

	isHidden := func(path string) bool { return !fspath.Inside(root, path) || a.rules.Access(path) == rules.Hidden }
	question := gitview.Question{Root: root, Key: a.rules.Key, IsHidden: isHidden, Wait: wait}
	for _, repository := range found {
		a.view.hideIfPresent(filepath.Join(repository.CommonDir, "modules")) // those that are checked out are shown in their turn
		a.view.hideIfPresent(filepath.Join(repository.CommonDir, "worktrees"))
	}
	for _, repository := range found {
		for _, dir := range []string{repository.CommonDir, repository.GitDir} {
			if !a.view.showsHost(dir) {
				a.view[dir] = mount{readOnly, dir}
				a.view.hideIfPresent(filepath.Join(dir, "modules"))
			}
		}
		a.addObjects(ctx, repository, question)
	}
	return ctx.Err()
}

// addObjects shows a repository's objects, or a copy without those of hidden files.
func (a assembly) addObjects(ctx context.Context, repository gitview.Repository, question gitview.Question) {
	replacement := a.git.Get(ctx, repository, question)
	if replacement.Whole {
		a.wholeRepositories[repository.CommonDir] = func(object string) bool { return a.git.Shows(ctx, repository, question, object) }
		return
	}
	objects := filepath.Join(repository.CommonDir, "objects")
	a.historyFiltered = true
	a.view.hideIfPresent(filepath.Join(repository.CommonDir, "lfs"))
	if replacement.Objects == "" || !canSubstitute {
		a.historyWithheld = true
		a.view.hideIfPresent(objects)
		return
	}
	a.view[fspath.Real(objects)] = mount{readOnly, replacement.Objects}
	if replacement.Index != "" {
		a.view[filepath.Join(repository.GitDir, "index")] = mount{readOnly, replacement.Index}
	}
}

func (v view) hideIfPresent(path string) {
	path = fspath.Real(path)
	if info, err := os.Stat(path); err == nil {
		v.hide(path, info.IsDir())
	}
}

// hideNamedPlaces hides Skein's own folder, and the toolchains and caches that a rule such as Read(~/.m2/**) names.
func (a assembly) hideNamedPlaces() {
	if a.layout.stateDir != "" {
		a.view.hideIfPresent(a.layout.stateDir)
	}
	for _, place := range a.rules.Named {
		if fspath.Inside(a.profile.Root, place) || a.rules.Access(place) != rules.Hidden {
			continue
		}
		for path := range a.view {
			if path != place && fspath.Inside(place, path) && !fspath.Inside(a.profile.Root, path) {
				delete(a.view, path)
			}
		}
		a.view.hideIfPresent(place)
		a.trees = append(a.trees, restrictedTree{root: fspath.Real(place), rules: a.rules, isHidden: true})
	}
}

// preparePrivate gives each overlay its layer, and each private mount its folder, with no link where a mount is to go.
func (a assembly) preparePrivate() error {
	for _, path := range a.view.paths() {
		if a.view[path].kind == overlay {
			a.cacheLayers[path] = a.caches.get(&a.scratch, a.profile.Root, path, a.profile.Writable)
		}
		if a.view[path].kind == private {
			// Through a cache, a read-only command could plant something for a writable one to run.
			// Without a supervisor, no one would check what a folder from /tmp brings into the project.
			isForAll := path == "/tmp" && hasSupervisor
			source, err := a.scratch.folder("private", a.profile.Root, path, fmt.Sprint(a.profile.Writable && !isForAll))
			if err != nil {
				return err
			}
			a.view[path] = mount{private, source}
		}
		if _, outer := a.view.at(filepath.Dir(path)); outer.kind == private {
			spot := filepath.Join(outer.source, filepath.Base(path))
			if info, err := os.Lstat(spot); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
				if err := os.Remove(spot); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
