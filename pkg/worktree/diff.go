package worktree

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/worktree/internal/untracked"
	changesv1 "github.com/skein/skein/proto/skein/changes/v1"
)

const (
	// maxTextBytes is the size above which a file is shown as binary.
	maxTextBytes = 8 << 20
	// maxPatchBytes bounds the patches in one answer, and maxApprovalBytes those in a request for approval.
	maxPatchBytes    = 24 << 20
	maxApprovalBytes = 256 << 10
)

// patchBudget is the room that is left for patches. Nil asks for none.
type patchBudget struct{ left atomic.Int64 }

func newPatchBudget(size int64) *patchBudget {
	var b patchBudget
	b.left.Store(size)
	return &b
}

func (b *patchBudget) attach(file *changesv1.FileChange, patch string) {
	if b == nil {
		return
	}
	if size := int64(len(patch)); b.left.Add(-size) < 0 {
		b.left.Add(size)
		file.PatchOmitted = true
		return
	}
	file.Patch = plaintext.Valid(patch)
}

// files describes the work, sorted by path.
func (c *checkout) files(ctx context.Context, r *record, w *work, patches *patchBudget) (files []*changesv1.FileChange, err error) {
	if w.base != w.tree {
		if files, err = c.trackedFiles(ctx, w, patches); err != nil {
			return nil, err
		}
	}
	for _, file := range w.untracked {
		files = append(files, c.untrackedFile(ctx, r, file, patches))
	}
	slices.SortStableFunc(files, func(a, b *changesv1.FileChange) int { return strings.Compare(a.Path, b.Path) })
	return files, ctx.Err()
}

func (c *checkout) differ() *gitrepo.Repo {
	return c.git.Configured("core.bigFileThreshold", strconv.Itoa(maxTextBytes)).Configured("core.quotePath", "false")
}

func (c *checkout) trackedFiles(ctx context.Context, w *work, patches *patchBudget) (files []*changesv1.FileChange, err error) {
	diff := []string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none", w.base, w.tree}
	out, err := c.differ().Run(ctx, append(diff, "-z", "--raw", "--numstat")...)
	if err != nil {
		return nil, err
	}
	// First come ":oldmode newmode oldid newid status" and a path for each file, then "added\tdeleted\tpath".
	// A rename has its two paths as records of their own in both parts.
	records := gitrepo.Records(out)
	var changesType []bool
	for len(records) > 0 && strings.HasPrefix(records[0], ":") {
		fields := strings.Fields(records[0][1:])
		file := &changesv1.FileChange{Path: plaintext.Valid(records[1]), Status: changesv1.FileStatus_FILE_STATUS_MODIFIED}
		records = records[2:]
		switch fields[4][0] {
		case 'A':
			file.Status = changesv1.FileStatus_FILE_STATUS_ADDED
		case 'D':
			file.Status = changesv1.FileStatus_FILE_STATUS_DELETED
		case 'R':
			file.Status, file.OldPath, file.Path = changesv1.FileStatus_FILE_STATUS_RENAMED, file.Path, plaintext.Valid(records[0])
			records = records[1:]
		}
		if oldMode, newMode := fields[0], fields[1]; oldMode != newMode && oldMode != absentMode && newMode != absentMode {
			file.OldMode, file.NewMode = oldMode, newMode
		}
		files, changesType = append(files, file), append(changesType, fields[4] == "T")
	}
	for _, file := range files {
		counts := strings.SplitN(records[0], "\t", 3)
		additions, _ := strconv.Atoi(counts[0])
		deletions, _ := strconv.Atoi(counts[1])
		file.Additions, file.Deletions, file.Binary = int32(additions), int32(deletions), counts[0] == "-"
		if records = records[1:]; file.OldPath != "" {
			records = records[2:]
		}
	}
	if patches == nil {
		return files, nil
	}
	text, err := c.differ().Run(ctx, append(diff, "--patch")...)
	if err != nil {
		return nil, err
	}
	for i, file := range files {
		length := patchLength(text)
		if changesType[i] { // a file that became a link, or the reverse, is a deletion and an addition
			length += patchLength(text[length:])
		}
		patches.attach(file, text[:length])
		text = text[length:]
	}
	return files, nil
}

// patchLength measures the first file's part of a diff.
func patchLength(diff string) int {
	if end := strings.Index(diff, "\ndiff --git "); end >= 0 {
		return end + 1
	}
	return len(diff)
}

// untrackedFile compares a file with the checkout's, since git has no copy of what it was.
func (c *checkout) untrackedFile(ctx context.Context, r *record, change untracked.File, patches *patchBudget) *changesv1.FileChange {
	path := plaintext.Valid(change.Path)
	file := &changesv1.FileChange{Path: path, Status: changesv1.FileStatus_FILE_STATUS_MODIFIED, Ignored: change.Ignored}
	before, after := filepath.Join(c.top, change.Path), filepath.Join(r.Path, change.Path)
	oldName, newName := patchName("a/", path), patchName("b/", path)
	header := fmt.Sprintf("diff --git %s %s\n", oldName, newName)
	var hunks string
	switch {
	case change.Before == "":
		file.Status, oldName, header = changesv1.FileStatus_FILE_STATUS_ADDED, os.DevNull, header+"new file mode 100644\n"
		hunks, file.Binary = wholeFile(after, "+", "@@ -0,0 +1,%d @@\n")
	case change.After == "":
		file.Status, newName, header = changesv1.FileStatus_FILE_STATUS_DELETED, os.DevNull, header+"deleted file mode 100644\n"
		hunks, file.Binary = wholeFile(before, "-", "@@ -1,%d +0,0 @@\n")
	default:
		// It exits with 1 when the files differ.
		out, _ := c.differ().Run(ctx, "diff", "--no-index", "--no-color", "--no-ext-diff", "--no-textconv", "--", before, after)
		if start := strings.Index(out, "\n@@ "); start >= 0 {
			hunks = out[start+1:]
		}
		file.Binary = hunks == "" && strings.Contains(out, "\nBinary files ")
	}
	file.Additions, file.Deletions = int32(strings.Count(hunks, "\n+")), int32(strings.Count(hunks, "\n-"))
	switch {
	case file.Binary:
		header += fmt.Sprintf("Binary files %s and %s differ\n", oldName, newName)
	case hunks != "":
		header += fmt.Sprintf("--- %s\n+++ %s\n", oldName, newName)
	}
	patches.attach(file, header+hunks)
	return file
}

func patchName(prefix, path string) string {
	if quoted := strconv.Quote(prefix + path); quoted != `"`+prefix+path+`"` {
		return quoted
	}
	return prefix + path
}

// wholeFile gives the hunk that adds or deletes a file. It does not follow a symlink.
func wholeFile(path, sign, headerFormat string) (hunk string, binary bool) {
	info, err := os.Lstat(path)
	if err != nil || info.Size() == 0 {
		return "", false
	}
	var content []byte
	if target, err := os.Readlink(path); err == nil {
		content = []byte(target)
	} else if info.Mode().IsRegular() {
		content, _ = files.ReadResolved(path, maxTextBytes)
	}
	if len(content) == 0 || bytes.IndexByte(content, 0) >= 0 {
		return "", true
	}
	lines := slices.Collect(strings.Lines(string(content)))
	hunk = fmt.Sprintf(headerFormat, len(lines)) + sign + strings.Join(lines, sign)
	if !strings.HasSuffix(hunk, "\n") {
		hunk += "\n\\ No newline at end of file\n"
	}
	return hunk, false
}
