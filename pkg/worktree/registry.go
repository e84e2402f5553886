package worktree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	runnerv1 "github.com/skein/skein/proto/skein/runner/v1"
)

// registry names one owner's worktrees, and keeps their records.
type registry struct {
	home, owner string
	// locks holds a *sync.Mutex for each record's file, since agents can share a worktree.
	locks sync.Map
}

func (reg *registry) treesDir() string { return filepath.Join(worktreesDir(reg.home), reg.owner) }

func (reg *registry) recordsDir() string { return filepath.Join(reg.home, recordsFolder, reg.owner) }

// branchFor shortens a session's id, which is a UUID, to its first group.
func (reg *registry) branchFor(name string) string {
	owner, _, _ := strings.Cut(reg.owner, "-")
	return "skein/" + owner + "-" + name
}

func (reg *registry) hasWorktrees() bool {
	return fspath.Exists(reg.recordsDir()) || fspath.Exists(reg.treesDir())
}

func (reg *registry) recordFile(name string) string {
	return filepath.Join(reg.recordsDir(), name+".json")
}

// records gives the owner's records, numbered names in their numbers' order.
func (reg *registry) records() (records []*record, err error) {
	entries, err := os.ReadDir(reg.recordsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		r, err := readRecord(filepath.Join(reg.recordsDir(), entry.Name()))
		if err != nil {
			return nil, err
		}
		if r != nil {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b *record) int { return cmp.Or(len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name)) })
	return records, nil
}

// recordOf gives the record of a worktree that the owner's journal names. For one that was made before
// there were records, it writes one.
func (reg *registry) recordOf(tree *runnerv1.Worktree, label string) (*record, error) {
	name := filepath.Base(tree.GetPath())
	if r, err := readRecord(reg.recordFile(name)); r != nil || err != nil {
		return r, err
	}
	r := &record{
		Name: name, Label: label, Path: tree.GetPath(), Branch: tree.GetBranch(), Base: tree.GetBaseCommit(), Head: tree.GetBaseCommit(),
		file: reg.recordFile(name),
	}
	if !fspath.Exists(r.Path) {
		return r, nil
	}
	return r, r.save()
}

// lock makes r this goroutine's, and brings it up to date.
func (reg *registry) lock(r *record) (unlock func()) {
	value, _ := reg.locks.LoadOrStore(r.file, &sync.Mutex{})
	mu := value.(*sync.Mutex)
	mu.Lock()
	r.reload()
	return mu.Unlock
}

// newRecord describes a worktree that starts from a snapshot.
func (reg *registry) newRecord(name, label string, why purpose, shot *snapshot) *record {
	return &record{
		Name: name, Label: label, Purpose: why, Path: filepath.Join(reg.treesDir(), name),
		Base: shot.commit, Head: shot.head, EarlierBranches: shot.branches, file: reg.recordFile(name),
	}
}

// unusedName gives a name that none of the owner's worktrees has had.
func (reg *registry) unusedName(name string) string {
	return numbered(name, func(name string) bool {
		return fspath.Exists(reg.recordFile(name)) || fspath.Exists(filepath.Join(reg.treesDir(), name))
	})
}

// numbered gives the first of name, name-2, name-3 and so on that is free.
func numbered(name string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprint(name, "-", n)
	}
	return free
}
