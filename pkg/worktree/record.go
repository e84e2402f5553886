package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/worktree/internal/disk"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

const (
	worktreesFolder = "worktrees"
	recordsFolder   = "changes"
	setAsideFolder  = "set-aside"
	guardFolder     = "git-guard"
)

// worktreesDir is a real path, as git lists it. The folder may be a link to a larger disk.
func worktreesDir(home string) string { return fspath.Real(filepath.Join(home, worktreesFolder)) }

// outcome is how a worktree ended; empty until it has.
type outcome string

const (
	unchanged outcome = "unchanged"
	applied   outcome = "applied"
	discarded outcome = "discarded"
)

type purpose string

const (
	forAgent      purpose = ""
	forScript     purpose = "script"
	forResolution purpose = "resolution"
	forTest       purpose = "test"
)

// record is stored data: later releases must be able to read it.
type record struct {
	Name, Label string
	Purpose     purpose

	Path, Branch             string
	Checkout, CheckoutGitDir string
	GitDir, CommonDir        string
	Packages                 []string

	// Base is the commit that the worktree started from. It is Head, the checkout's commit at the
	// time, or a child of Head that holds the checkout's uncommitted edits.
	Base, Head string
	// EarlierBranches existed before the worktree did, so they are not the agent's.
	EarlierBranches []string
	// Saved is the work as it was when the last agent left.
	Saved saved
	// Rewritten holds the agent's own branches from which the user's edits were taken out, by name.
	Rewritten map[string]rewrite
	// DetachedFrom is the one of them that HEAD was on.
	DetachedFrom string
	// Exposed is set while branches may hold the user's edits: from when someone enters until the work is published.
	Exposed bool
	// AppliedTree is the content that the script last applied. Changes are then measured from it.
	AppliedTree string
	// AppliedDigests holds the digest of each file of the checkout that a person's apply of it wrote or deleted, by path.
	AppliedDigests map[string]string

	// For a resolution: the changes that it combines, and the files that conflicted.
	Replaces, Conflicted []string
	// PartTrees holds the tree that each of those changes had, by name.
	PartTrees map[string]string

	Outcome outcome
	// Unsettled is set while the worktree is being made, or removed after it has an outcome.
	Unsettled bool

	file string
}

type saved struct {
	// Commit holds the files, Head is where the worktree's HEAD was, and Tip is where the branch was put.
	Commit, Head, Tip string
	// Untracked means that some of the work is in files that Commit cannot hold.
	Untracked bool
	// Fingerprint is the folder's when Commit was made of it. While it is the same, the files need not be stored again.
	Fingerprint string
}

func (r *record) save() error { return disk.WriteJSON(r.file, r) }

func (r *record) open() bool { return r.Outcome == "" }

// present reports whether the worktree's files are there.
func (r *record) present() bool { return r.open() && !r.Unsettled && fspath.Exists(r.Path) }

// holdsUsersEdits reports whether Base is a commit of what the user has not committed.
func (r *record) holdsUsersEdits() bool { return r.Base != r.Head }

// hadChanges reports whether the last agent left anything behind.
func (r *record) hadChanges() bool {
	return r.Saved.Untracked || r.Saved.Commit != "" && r.Saved.Commit != r.Base
}

// savedRef keeps the saved work from git's garbage collection, whatever happens to the branch.
func (r *record) savedRef() string {
	return "refs/skein-saved/" + strings.TrimPrefix(r.Branch, "skein/")
}

func (r *record) proto() *runnerv1.Worktree {
	return &runnerv1.Worktree{Path: r.Path, Branch: r.Branch, BaseCommit: r.Base, IgnoredFiles: r.Saved.Untracked}
}

// The inventory has a file of its own because a submodule can make it large.
func (r *record) inventoryFile() string { return strings.TrimSuffix(r.file, ".json") + ".inventory" }

func (r *record) inventory() (*untracked.Inventory, error) {
	var inventory untracked.Inventory
	if err := disk.ReadJSON(r.inventoryFile(), &inventory); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return &inventory, nil
}

// lockFile is not the worktree's folder, which the file tools lock while they write.
func (r *record) lockFile() string { return strings.TrimSuffix(r.file, ".json") + ".lock" }

// use marks the worktree as in use. It waits for an apply or a discard that is under way.
func (r *record) use(ctx context.Context) (disk.Unlock, error) {
	r.touchLockFile()
	return disk.LockShared(ctx, r.lockFile())
}

// reserve keeps everyone else out of the worktree, unless it is in use.
func (r *record) reserve() (unlock disk.Unlock, free bool) {
	r.touchLockFile()
	return disk.TryLock(r.lockFile())
}

// touchLockFile leaves a failure for the lock to report.
func (r *record) touchLockFile() { _ = os.WriteFile(r.lockFile(), nil, 0o600) }

// gitInputFile is there while git adds the worktree.
func (r *record) gitInputFile() string { return strings.TrimSuffix(r.file, ".json") + ".git-input" }

// forget deletes the record, and the owner's folder of records if that leaves it empty.
func (r *record) forget() {
	for _, path := range []string{r.inventoryFile(), r.writtenFile(), r.lockFile(), r.file, filepath.Dir(r.file)} {
		_ = os.Remove(path)
	}
}

// readRecord gives nil if there is none.
func readRecord(file string) (*record, error) {
	r := &record{file: file}
	switch err := disk.ReadJSON(file, r); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return r, nil
}

// recordAround gives the record of the worktree that dir lies in, whoever owns it; nil if there is none.
func recordAround(home, dir string) *record {
	relative, _ := fspath.Within(worktreesDir(home), dir)
	elements := strings.SplitN(relative, "/", 3)
	if len(elements) < 2 {
		return nil
	}
	r, _ := readRecord(filepath.Join(home, recordsFolder, elements[0], elements[1]+".json"))
	if r == nil || !fspath.Inside(r.Path, dir) {
		return nil
	}
	return r
}

func (r *record) reload() {
	if latest, _ := readRecord(r.file); latest != nil {
		*r = *latest
	}
}
