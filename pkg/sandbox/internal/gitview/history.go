package gitview

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/plaintext"
)

// examinationTime bounds the work on one repository. A history that takes longer is never shown.
const examinationTime = time.Minute

// history is what is known of one repository's objects.
type history struct {
	scratch func(name string) (string, error)
	indexes maskedIndexes
	// latest belongs to Views.
	latest *examination

	mu       sync.Mutex
	tooLarge bool
	// tips are the commits whose objects have all been examined.
	tips []string
	// copied holds the objects in the copy. It is nil while none is needed.
	copied map[string]bool
}

func (h *history) update(ctx context.Context, r Repository, q Question) View {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tooLarge {
		return View{}
	}
	ctx, cancel := context.WithTimeout(ctx, examinationTime)
	defer cancel()
	view, err := h.examine(ctx, r, q)
	if err != nil {
		h.tooLarge = ctx.Err() != nil
		return View{}
	}
	return view
}

func (r Repository) open(ctx context.Context) (*gitrepo.Repo, error) {
	return gitrepo.Open(ctx, r.Top, "GIT_DIR="+r.GitDir, "GIT_WORK_TREE="+r.Top, "GIT_NO_REPLACE_OBJECTS=1")
}

func (h *history) examine(ctx context.Context, r Repository, q Question) (View, error) {
	git, err := r.open(ctx)
	if err != nil {
		return View{}, err
	}
	tips, err := git.Run(ctx, "rev-list", "--no-walk", "--all")
	if err != nil {
		return View{}, err
	}
	visible, foundHidden, err := listObjects(ctx, git, r, q, h.tips)
	if err == nil && h.copied == nil && !foundHidden {
		foundHidden, err = holdsPresentFile(ctx, git, r, q)
	}
	if err == nil && h.copied == nil && foundHidden && len(h.tips) > 0 {
		visible, _, err = listObjects(ctx, git, r, q, nil) // the copy starts from nothing
	}
	if err != nil {
		return View{}, err
	}
	view := View{Whole: h.copied == nil && !foundHidden}
	if !view.Whole {
		if view.Objects, err = h.copyObjects(ctx, git, r, visible); err != nil {
			return View{}, err
		}
	}
	h.tips = strings.Fields(tips)
	return view, nil
}

// listObjects gives the objects that are not a hidden file's, leaving out those that the known commits have.
// Git names each object once. If that name is a visible one, the content can be read by it anyway.
func listObjects(
	ctx context.Context, git *gitrepo.Repo, r Repository, q Question, known []string,
) (visible []string, foundHidden bool, err error) {
	var exclusions strings.Builder
	for _, commit := range known {
		exclusions.WriteString("^" + commit + "\n")
	}
	listing, err := git.Feed(ctx, exclusions.String(),
		"rev-list", "--objects", "--all", "--reflog", "--indexed-objects", "--missing=allow-any", "--ignore-missing", "--stdin")
	if err != nil {
		return nil, false, err
	}
	var suspects []string
	for line := range strings.Lines(listing) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if name != "" && q.IsHidden(filepath.Join(r.Top, name)) {
			suspects = append(suspects, id)
		} else {
			visible = append(visible, id)
		}
	}
	if len(suspects) == 0 {
		return visible, false, nil
	}
	// A hidden folder's tree holds only names, and git cannot work without it.
	kinds, err := git.Feed(ctx, strings.Join(suspects, "\n")+"\n", "cat-file", "--batch-check=%(objectname) %(objecttype)")
	for line := range strings.Lines(kinds) {
		if id, kind, _ := strings.Cut(strings.TrimSpace(line), " "); kind == "blob" {
			foundHidden = true
		} else if kind != "missing" {
			visible = append(visible, id)
		}
	}
	return visible, foundHidden, err
}

// holdsPresentFile finds a hidden file that was added once and never committed, so that nothing names its object.
// A hidden file that is too much to hash counts as found, since the copy leaves out all such objects.
func holdsPresentFile(ctx context.Context, git *gitrepo.Repo, r Repository, q Question) (bool, error) {
	const mostBytes, mostFiles = 64 << 20, 1000
	var files []string
	var size int64
	for _, top := range q.Present {
		if !fspath.Inside(r.Top, top) {
			continue
		}
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error {
			if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
				files, size = append(files, path), size+info.Size()
			}
			if size > mostBytes || len(files) > mostFiles {
				return fs.SkipAll
			}
			return nil
		})
	}
	if len(files) == 0 || size > mostBytes || len(files) > mostFiles {
		return len(files) > 0, nil
	}
	ids, err := git.Run(ctx, append([]string{"hash-object", "--no-filters", "--"}, files...)...)
	if err != nil {
		return true, ctx.Err()
	}
	kinds, err := git.Feed(ctx, ids, "cat-file", "--batch-check=%(objecttype)")
	return strings.Contains(kinds, "blob"), err
}

// copyObjects adds to the copy the objects that it lacks.
func (h *history) copyObjects(ctx context.Context, git *gitrepo.Repo, r Repository, ids []string) (string, error) {
	objects, err := h.scratch("objects")
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(objects, "pack"), 0o700); err != nil {
		return "", err
	}
	var lacking strings.Builder
	for _, id := range ids {
		if !h.copied[id] {
			lacking.WriteString(id + "\n")
		}
	}
	if lacking.Len() > 0 {
		// Git writes a pack in the object folder and renames it, which would fail across file systems.
		source := filepath.Join(r.CommonDir, "objects")
		packer := git.With("GIT_OBJECT_DIRECTORY="+objects, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+plaintext.Quote(source))
		_, err := packer.Feed(ctx, lacking.String(), "pack-objects", "--quiet", "--window=0", "--compression=1", objects+"/pack/pack")
		if err != nil {
			return "", err
		}
	}
	if h.copied == nil {
		h.copied = map[string]bool{}
	}
	for _, id := range ids {
		h.copied[strings.Clone(id)] = true
	}
	return objects, nil
}
