package gitview

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/gitrepo"
)

// maskedIndexes keeps copies of checkouts' indexes in which hidden files are marked as unchanged.
// Git would otherwise show each as changed or deleted, and fail when it tried to print the difference.
type maskedIndexes struct {
	mu       sync.Mutex
	byGitDir map[string]maskedIndex
}

type maskedIndex struct{ stamp, path string }

// get gives "" if no copy is needed, or none can be made. The real index hides nothing less.
func (m *maskedIndexes) get(ctx context.Context, r Repository, q Question, scratch func(string) (string, error)) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := stamp(filepath.Join(r.GitDir, "index"))
	if known := m.byGitDir[r.GitDir]; known.stamp == now {
		return known.path
	}
	folder, err := scratch(r.GitDir)
	if err != nil {
		return ""
	}
	path, err := maskIndex(ctx, r, q, folder)
	if err != nil {
		return ""
	}
	if m.byGitDir == nil {
		m.byGitDir = map[string]maskedIndex{}
	}
	m.byGitDir[r.GitDir] = maskedIndex{now, path}
	return path
}

func maskIndex(ctx context.Context, r Repository, q Question, folder string) (string, error) {
	original, draft, masked := filepath.Join(r.GitDir, "index"), filepath.Join(folder, "draft"), filepath.Join(folder, "index")
	info, err := os.Stat(original)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	// Git goes by the index's own time to tell which of its entries it can trust.
	if err := errors.Join(os.WriteFile(draft, content, 0o600), os.Chtimes(draft, info.ModTime(), info.ModTime())); err != nil {
		return "", err
	}
	git, err := r.open(ctx)
	if err != nil {
		return "", err
	}
	git = git.With("GIT_INDEX_FILE=" + draft)
	tracked, err := git.Run(ctx, "ls-files", "-z")
	hidden := slices.DeleteFunc(gitrepo.Records(tracked), func(name string) bool { return !q.IsHidden(filepath.Join(r.Top, name)) })
	if err != nil || len(hidden) == 0 {
		return "", err
	}
	names := strings.Join(hidden, "\x00") + "\x00"
	if _, err := git.Feed(ctx, names, "update-index", "--no-split-index", "--assume-unchanged", "-z", "--stdin"); err != nil {
		return "", err
	}
	return masked, os.Rename(draft, masked)
}
