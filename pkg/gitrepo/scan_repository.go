package gitrepo

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

// repository scans dir, a part of the repository at top.
func (p *pass) repository(top, dir string) error {
	repo, err := Open(p.ctx, dir)
	if err != nil {
		return err
	}
	status, err := repo.status(p.ctx, "--untracked-files=all", "--ignored=matching", "--", ".")
	if err != nil {
		return err
	}
	for _, path := range status.ignored {
		if fspath.Inside(filepath.Join(top, path), dir) {
			return p.walk(dir) // a project in a folder that the repository around it ignores
		}
		p.ignored[filepath.Join(top, path)] = true
	}
	p.head = cmp.Or(p.head, status.head)
	committed := p.compareCommits(repo, top, dir, status)

	nested, err := p.submodulesOf(repo, status.head)
	if err != nil {
		return err
	}
	for _, path := range slices.Concat(nested, status.paths) {
		full := filepath.Join(top, path)
		info, _ := os.Lstat(full)
		if info != nil && info.IsDir() {
			err = p.nestedRepository(full)
		} else if !slices.Contains(nested, path) {
			p.record(full, info, cmp.Or(committed[path], status.committed[path], absent))
		}
		if err = cmp.Or(err, p.ctx.Err()); err != nil {
			return err
		}
	}
	unchecked, err := p.uncheckedIn(repo, top)
	if err != nil {
		return err
	}
	for _, path := range unchecked {
		info, _ := os.Lstat(path)
		p.record(path, info, "")
	}
	for path, id := range committed {
		p.compare(filepath.Join(top, path), id)
	}
	if p.byTime() && status.head != "" {
		return p.judgeCommitted(repo, top, status.head)
	}
	return nil
}

// judgeCommitted goes by the times of the files in a commit, and of those that a commit or a checkout has removed.
func (p *pass) judgeCommitted(repo *Repo, top, head string) error {
	judge := func(mode, _, path string) {
		if full := filepath.Join(top, path); mode != submoduleMode && p.visit(full) {
			info, _ := os.Lstat(full)
			p.judgeByTime(full, info)
		}
	}
	if err := repo.eachEntry(p.ctx, head, "-r", judge); err != nil || len(p.changed) == 0 {
		return err // where nothing is new, findRemovals names the folder
	}
	// The reflog counts whole seconds. Without one, there is no more to learn.
	earlier, err := repo.Line(p.ctx, "rev-parse", "--verify", "--quiet", fmt.Sprintf("HEAD@{%d}", p.since.Unix()-1))
	if err != nil || earlier == head {
		return nil
	}
	return repo.eachEntry(p.ctx, earlier, "-r", judge)
}

// compareCommits records a repository's state. It gives the files that its commit has changed, with their earlier ids.
func (p *pass) compareCommits(repo *Repo, top, dir string, status state) map[string]string {
	key := p.key(filepath.Join(top, gitDir))
	p.now[key] = status.head + "," + status.staged
	earlier, known := p.before[key]
	if p.before == nil || !known && p.before.fromFirstRelease() {
		return nil
	}
	if earlier != p.now[key] {
		p.movedGitDirs = append(p.movedGitDirs, gitDirOf(top))
	}
	head, _, _ := strings.Cut(earlier, ",")
	committed, err := repo.differences(p.ctx, head, status.head)
	if err != nil {
		p.changed[dir] = true // the earlier commit is gone, as in a new shallow clone
	}
	return committed
}

// gitDirOf follows a .git that is a file, as in a worktree or a submodule.
func gitDirOf(top string) string {
	pointer, _ := os.ReadFile(filepath.Join(top, gitDir)) // a folder cannot be read
	if target, ok := strings.CutPrefix(string(pointer), "gitdir: "); ok {
		return fspath.Abs(top, strings.TrimSpace(target))
	}
	return filepath.Join(top, gitDir)
}

func (p *pass) submodulesOf(repo *Repo, head string) (paths []string, err error) {
	paths, known := p.submodules[head]
	if known {
		return paths, nil
	}
	if paths, err = repo.submodules(p.ctx, head); err == nil {
		if p.submodules == nil {
			p.submodules = map[string][]string{}
		}
		p.submodules[head] = paths
	}
	return paths, err
}

// uncheckedIn gives absolute paths. It leaves out the files that a sparse checkout lacks.
func (p *pass) uncheckedIn(repo *Repo, top string) ([]string, error) {
	index, err := os.Stat(filepath.Join(gitDirOf(top), "index"))
	if err != nil {
		return nil, nil // nothing was ever staged
	}
	found := uncheckedFiles{indexStamp: stampOf(index)}
	if known := p.unchecked[top]; known.indexStamp == found.indexStamp {
		return known.paths, nil
	}
	paths, err := repo.unchecked(p.ctx)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if full := filepath.Join(top, path); fspath.Exists(full) {
			found.paths = append(found.paths, full)
		}
	}
	if p.unchecked == nil {
		p.unchecked = map[string]uncheckedFiles{}
	}
	p.unchecked[top] = found
	return found.paths, nil
}

// nestedRepository scans a submodule or a clone. One that git cannot read is scanned as a plain folder.
func (p *pass) nestedRepository(dir string) error {
	if !fspath.Exists(filepath.Join(dir, gitDir)) || !p.visit(dir) {
		return nil
	}
	if err := p.repository(dir, dir); err == nil || p.ctx.Err() != nil {
		return err
	}
	return p.walk(dir)
}
