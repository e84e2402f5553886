package gitview

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/gitrepo"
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
	// visible holds the objects that may be shown.
	visible map[string]bool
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
	if h.visible == nil {
		h.visible = map[string]bool{}
	}
	if err := h.addVisible(ctx, git, r, q, h.tips, nil); err != nil {
		return View{}, err
	}
	h.tips = strings.Fields(tips)
	rest, err := h.remainder(ctx, git)
	// A commit that nothing leads to, such as a dropped stash, still names its files. If it is damaged, they stay withheld.
	if err == nil && len(rest["commit"]) > 0 && h.addVisible(ctx, git, r, q, h.tips, rest["commit"]) == nil {
		rest, err = h.remainder(ctx, git)
	}
	if err != nil {
		return View{}, err
	}
	// What is left is a hidden file's, or has no name to judge it by, as when a file was staged and never committed.
	if len(rest["blob"]) == 0 && h.copied == nil {
		return View{Whole: true}, nil
	}
	objects, err := h.copyObjects(ctx, git, r)
	return View{Objects: objects}, err
}

// addVisible notes the objects that are not a hidden file's, of the repository's own commits and of more, past the known ones.
// Git names each object once. If that name is a visible one, the content can be read by it anyway.
func (h *history) addVisible(ctx context.Context, git *gitrepo.Repo, r Repository, q Question, known, more []string) error {
	revisions := slices.Clone(more)
	for _, commit := range known {
		revisions = append(revisions, "^"+commit)
	}
	listing, err := git.Feed(ctx, lines(revisions),
		"rev-list", "--objects", "--all", "--reflog", "--indexed-objects", "--missing=allow-any", "--ignore-missing", "--stdin")
	if err != nil {
		return err
	}
	for line := range strings.Lines(listing) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if name == "" || !q.IsHidden(filepath.Join(r.Top, name)) {
			h.visible[strings.Clone(id)] = true
		}
	}
	return nil
}

// remainder gives, by type, the objects that are not known to be visible.
// It makes the trees among them visible: one holds only names, and git cannot work without a hidden folder's.
func (h *history) remainder(ctx context.Context, git *gitrepo.Repo) (byType map[string][]string, err error) {
	all, err := git.Run(ctx, "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
	unknown := slices.DeleteFunc(strings.Fields(all), func(id string) bool { return h.visible[id] })
	if err != nil || len(unknown) == 0 {
		return nil, err
	}
	types, err := git.Feed(ctx, lines(unknown), "cat-file", "--batch-check=%(objectname) %(objecttype)")
	byType = map[string][]string{}
	for line := range strings.Lines(types) {
		if id, kind, _ := strings.Cut(strings.TrimSpace(line), " "); kind == "tree" {
			h.visible[strings.Clone(id)] = true
		} else {
			byType[kind] = append(byType[kind], id)
		}
	}
	return byType, err
}

func lines(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\n") + "\n"
}
