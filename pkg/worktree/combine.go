package worktree

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

// combination is what the checkout would be with some changes applied. Working it out changes no file.
type combination struct {
	snapshot *snapshot
	// tree has conflict markers if there are conflicts.
	tree    string
	entries []entry
	// untracked are the files outside the tree to write or delete, by path.
	untracked map[string]untrackedFile
	// displaced are ignored files whose place is taken.
	displaced []untrackedFile
	commit    plannedCommit

	conflicts []*changesv1.Conflict
	// blocked are the conflicts that are not in the tree, so no resolution can settle them.
	blocked []string
}

type untrackedFile struct {
	untracked.File
	change *change
}

func (f untrackedFile) source() string { return filepath.Join(f.change.Path, f.Path) }

// paths gives the absolute paths that would change, sorted.
func (b *combination) paths(c *checkout) (paths []string) {
	for _, e := range b.entries {
		paths = append(paths, filepath.Join(c.top, e.path))
	}
	for path := range b.untracked {
		paths = append(paths, filepath.Join(c.top, path))
	}
	slices.Sort(paths)
	return paths
}

func (a *application) combine(ctx context.Context, shot *snapshot) (b *combination, err error) {
	b = &combination{snapshot: shot, untracked: map[string]untrackedFile{}}
	var rest []*change
	if b.tree, rest, err = a.checkout.applyPlainEdits(ctx, shot.tree, a.changes); err != nil {
		return nil, err
	}
	var conflicted []string
	for _, ch := range rest {
		var paths []string
		if b.tree, paths, err = a.checkout.merge(ctx, ch.work.base, b.tree, ch.work.tree); err != nil {
			return nil, err
		}
		conflicted = append(conflicted, paths...)
	}
	if b.tree, err = a.withHooksEdits(ctx, b.tree); err != nil {
		return nil, err
	}
	if b.entries, err = differences(ctx, a.checkout.git, shot.tree, b.tree); err != nil {
		return nil, err
	}
	if err := a.checkout.checkFilters(ctx, b.entries); err != nil {
		return nil, err
	}
	if b.blocked, err = a.unseenEdits(ctx, b.entries); err != nil {
		return nil, err
	}
	room := newRoom(a.checkout.top, b.entries)
	for _, e := range b.entries {
		if e.isFile() && !e.wasFile() && !room.isFree(e.path) {
			b.blocked = append(b.blocked, e.path)
		}
	}
	for _, ch := range a.withParts() {
		for _, file := range ch.work.untracked {
			b.addUntracked(room, untrackedFile{file, ch})
		}
	}
	if len(conflicted) > 0 || len(b.blocked) > 0 {
		b.conflicts, err = a.explain(ctx, b, conflicted)
		return b, err
	}
	if a.options.commits() {
		b.commit, err = a.planCommit(ctx, shot)
	}
	return b, err
}

// withParts gives the changes, and those that the resolutions among them combine.
func (a *application) withParts() (all []*change) {
	for _, ch := range a.changes {
		for _, part := range append(ch.allParts(), ch) {
			if part.work != nil && !slices.Contains(all, part) {
				all = append(all, part)
			}
		}
	}
	return all
}

// addUntracked takes a file only if its place still has what the agent started with. Two builds' outputs
// are no reason to stop an apply, so an ignored file is otherwise set aside.
func (b *combination) addUntracked(room room, file untrackedFile) {
	present := untracked.Digest(filepath.Join(room.top, file.Path))
	earlier, taken := b.untracked[file.Path]
	if taken {
		present = earlier.After
	}
	hasPlace := !room.changed[file.Path] && room.parentsAreFolders(file.Path) && (present != "" || room.isFree(file.Path))
	switch {
	case present == file.After:
	case present == file.Before && !taken && hasPlace:
		b.untracked[file.Path] = file
	case !file.Ignored:
		b.blocked = append(b.blocked, file.Path)
	case file.After != "":
		b.displaced = append(b.displaced, file)
	}
}

// copyUntracked makes the changes outside the tree in another worktree.
func (b *combination) copyUntracked(top string) error {
	for path, file := range b.untracked {
		target := filepath.Join(top, path)
		switch parent := filepath.Dir(target); {
		case fspath.Real(parent) != parent: // it would lead into the checkout's packages
		case file.After == "":
			_ = os.Remove(target)
		default:
			if err := replaceWithCopy(file.source(), target); err != nil {
				return err
			}
		}
	}
	return nil
}

func replaceWithCopy(from, to string) error {
	_ = os.Remove(to)
	return disk.Copy(from, to)
}

// unseenEdits gives the files to be replaced that are not what the snapshot says. Git status does not look
// at a file that is marked assume-unchanged or skip-worktree.
func (a *application) unseenEdits(ctx context.Context, entries []entry) ([]string, error) {
	var replaced strings.Builder
	for _, e := range entries {
		if e.wasFile() {
			replaced.WriteString(e.before())
		}
	}
	if replaced.Len() == 0 {
		return nil, nil
	}
	git, remove, err := a.checkout.indexes.temporary(ctx, a.checkout.git, "")
	if err != nil {
		return nil, err
	}
	defer remove()
	if _, err := git.Feed(ctx, replaced.String(), "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	if _, err := git.Run(ctx, "update-index", "-q", "--refresh"); err != nil {
		return nil, err
	}
	out, err := git.Run(ctx, "diff-files", "-z", "--name-only", "--diff-filter=MT")
	return gitrepo.Records(out), err
}

// checkFilters refuses files that need one of the repository's own filters, which Skein does not run.
// Without git-crypt's, for example, a secret would be committed in the clear.
func (c *checkout) checkFilters(ctx context.Context, entries []entry) error {
	disabled := c.git.DisabledFilters()
	if len(disabled) == 0 || len(entries) == 0 {
		return nil
	}
	var paths []string
	for _, e := range entries {
		paths = append(paths, e.path)
	}
	out, err := c.git.Feed(ctx, nulTerminated(paths), "check-attr", "-z", "--stdin", "filter")
	for fields := range slices.Chunk(gitrepo.Records(out), 3) {
		if len(fields) == 3 && slices.Contains(disabled, fields[2]) {
			return fmt.Errorf("%s needs this repository's filter %q, which Skein does not run; move the change over by hand",
				fields[0], fields[2])
		}
	}
	return err
}

// explain says who changed each file that conflicts.
func (a *application) explain(ctx context.Context, b *combination, conflicted []string) ([]*changesv1.Conflict, error) {
	byPath := map[string]*changesv1.Conflict{}
	for _, path := range slices.Concat(conflicted, b.blocked) {
		byPath[path] = &changesv1.Conflict{Path: plaintext.Valid(path)}
	}
	for _, ch := range a.changes {
		own, err := differences(ctx, a.checkout.git, ch.work.base, ch.work.tree)
		if err != nil {
			return nil, err
		}
		users, err := differences(ctx, a.checkout.git, ch.work.base, b.snapshot.tree)
		if err != nil {
			return nil, err
		}
		for _, file := range ch.work.untracked {
			own = append(own, entry{path: file.Path})
		}
		for path, conflict := range byPath {
			overlaps := func(e entry) bool { return fspath.Inside(path, e.path) || fspath.Inside(e.path, path) }
			if slices.ContainsFunc(own, overlaps) {
				conflict.Labels = append(conflict.Labels, plaintext.Valid(ch.label()))
				conflict.Checkout = conflict.Checkout || slices.ContainsFunc(users, overlaps)
			}
		}
	}
	var conflicts []*changesv1.Conflict
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		conflict := byPath[path]
		if len(conflict.Labels) == 0 { // git moved the file along with a renamed folder
			for _, ch := range a.changes {
				conflict.Labels = append(conflict.Labels, plaintext.Valid(ch.label()))
			}
		}
		conflict.Checkout = conflict.Checkout || len(conflict.Labels) == 1
		conflicts = append(conflicts, conflict)
	}
	return conflicts, nil
}

// applyPlainEdits makes in one step the changes that only edit files which no one else has, as most parts of a migration do.
// It gives the others, which need a merge each.
func (c *checkout) applyPlainEdits(ctx context.Context, onto string, changes []*change) (tree string, rest []*change, err error) {
	if len(changes) < 2 {
		return onto, changes, nil
	}
	var edits []entry
	edited := map[string]bool{}
	// movedOn holds the paths in which onto differs from each base.
	movedOn := map[string]map[string]bool{}
	for _, ch := range changes {
		base := ch.work.base
		if movedOn[base] == nil {
			since, err := differences(ctx, c.git, base, onto)
			if err != nil {
				return "", nil, err
			}
			movedOn[base] = map[string]bool{}
			for _, e := range since {
				movedOn[base][e.path] = true
			}
		}
		own, err := differences(ctx, c.git, base, ch.work.tree)
		if err != nil {
			return "", nil, err
		}
		needsMerge := func(e entry) bool { return !e.wasFile() || !e.isFile() || movedOn[base][e.path] || edited[e.path] }
		if slices.ContainsFunc(own, needsMerge) {
			rest = append(rest, ch)
			continue
		}
		for _, e := range own {
			edits, edited[e.path] = append(edits, e), true
		}
	}
	if len(edits) == 0 {
		return onto, rest, nil
	}
	tree, err = c.indexes.editTree(ctx, c.git, onto, edits)
	return tree, rest, err
}
