package gitview

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/plaintext"
)

// copyObjects adds to the copy the visible objects that it lacks.
func (h *history) copyObjects(ctx context.Context, git *gitrepo.Repo, r Repository) (string, error) {
	objects, err := h.scratch("objects")
	if err != nil {
		return "", err
	}
	source, packs := filepath.Join(r.CommonDir, "objects"), filepath.Join(objects, "pack")
	if err := os.MkdirAll(packs, 0o700); err != nil {
		return "", err
	}
	if h.copied == nil {
		h.copied = map[string]bool{}
		h.linkPacks(ctx, git, filepath.Join(source, "pack"), packs)
	}
	var lacking []string
	for id := range h.visible {
		if !h.copied[id] {
			lacking = append(lacking, id)
		}
	}
	if len(lacking) == 0 {
		return objects, nil
	}
	// Git writes a pack in the object folder and renames it, which would fail across file systems.
	packer := git.With("GIT_OBJECT_DIRECTORY="+objects, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+plaintext.Quote(source))
	if _, err := packer.Feed(ctx, lines(lacking), "pack-objects", "--quiet", "--window=0", "--compression=1", packs+"/pack"); err != nil {
		return "", err
	}
	for _, id := range lacking {
		h.copied[id] = true
	}
	return objects, nil
}

// linkPacks takes over whole the packs that hold only visible objects, which as a rule is nearly all of the history.
// The objects of one that cannot be linked, as on another file system, are copied like the rest.
func (h *history) linkPacks(ctx context.Context, git *gitrepo.Repo, from, to string) {
	indexes, _ := filepath.Glob(escapeGlob(from) + "/*.idx")
	for _, path := range indexes {
		ids := packedObjects(ctx, git, path)
		if len(ids) == 0 || slices.ContainsFunc(ids, func(id string) bool { return !h.visible[id] }) {
			continue
		}
		name := strings.TrimSuffix(filepath.Base(path), ".idx")
		link := func(suffix string) bool {
			return os.Link(filepath.Join(from, name+suffix), filepath.Join(to, name+suffix)) == nil
		}
		if link(".pack") && link(".idx") {
			for _, id := range ids {
				h.copied[id] = true
			}
		}
	}
}

// packedObjects gives none if the pack's index cannot be read.
func packedObjects(ctx context.Context, git *gitrepo.Repo, path string) (ids []string) {
	index, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	listing, err := git.Feed(ctx, string(index), "show-index")
	if err != nil {
		return nil
	}
	for line := range strings.Lines(listing) {
		ids = append(ids, strings.Clone(strings.Fields(line)[1])) // between its offset and its checksum
	}
	return ids
}
