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

	"github.com/aymanbagabas/go-udiff"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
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

// changedFiles holds the files of some changes.
type changedFiles map[*change][]*changesv1.FileChange

// files describes the work of each change, sorted by path.
func (c *checkout) files(ctx context.Context, changes []*change, patches *patchBudget) (changedFiles, error) {
	changes = slices.DeleteFunc(slices.Clone(changes), func(ch *change) bool { return ch.work == nil })
	found, err := c.trackedFiles(ctx, changes, patches)
	if err != nil {
		return nil, err
	}
	for _, ch := range changes {
		for _, file := range ch.work.untracked {
			found[ch] = append(found[ch], c.untrackedFile(ch.record, file, patches))
		}
		slices.SortStableFunc(found[ch], func(a, b *changesv1.FileChange) int { return strings.Compare(a.Path, b.Path) })
	}
	return found, ctx.Err()
}

func (c *checkout) differ() *gitrepo.Repo {
	return c.git.Configured("core.bigFileThreshold", strconv.Itoa(maxTextBytes)).Configured("core.quotePath", "false")
}

func (c *checkout) trackedFiles(ctx context.Context, changes []*change, patches *patchBudget) (changedFiles, error) {
	found := changedFiles{}
	changes = slices.DeleteFunc(slices.Clone(changes), func(ch *change) bool { return ch.work.base == ch.work.tree })
	if len(changes) == 0 {
		return found, nil
	}
	// Git reads a line for each pair of trees, and prints that line again before their differences.
	var pairs []string
	for _, ch := range changes {
		pairs = append(pairs, ch.work.base+" "+ch.work.tree+"\n")
	}
	diff := func(format ...string) (string, error) {
		args := []string{"diff-tree", "--stdin", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}
		return c.differ().Feed(ctx, strings.Join(pairs, ""), append(args, format...)...)
	}
	summary, err := diff("-z", "--raw", "--numstat")
	var text string
	if err == nil && patches != nil {
		text, err = diff("--patch")
	}
	if err != nil {
		return nil, err
	}
	records := gitrepo.Records(summary)
	for i, ch := range changes {
		// Git passes over a tree that it cannot read, and still exits with 0.
		if len(records) == 0 || !strings.HasPrefix(records[0], pairs[i]) {
			return nil, fmt.Errorf("git cannot read the files of %s", plaintext.Quote(ch.label()))
		}
		records[0] = records[0][len(pairs[i]):]
		var changesType []bool
		found[ch], changesType, records = parseSummary(records)
		if patches == nil {
			continue
		}
		text = strings.TrimPrefix(text, pairs[i])
		end := len(text)
		if i+1 < len(pairs) {
			end = strings.Index("\n"+text, "\n"+pairs[i+1])
		}
		if end < 0 {
			return nil, fmt.Errorf("git's diff ends within that of %s", plaintext.Quote(ch.label()))
		}
		patches.attachEach(found[ch], changesType, text[:end])
		text = text[end:]
	}
	return found, nil
}

// parseSummary reads the files of one pair of trees, and says which of them became a link, or ceased to be one.
//
// First come ":oldmode newmode oldid newid status" and a path for each file, then "added\tdeleted\tpath".
// A rename has its two paths as records of their own in both parts.
func parseSummary(records []string) (files []*changesv1.FileChange, changesType []bool, rest []string) {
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
	return files, changesType, records
}

// attachEach gives each file its part of a diff.
func (b *patchBudget) attachEach(files []*changesv1.FileChange, changesType []bool, diff string) {
	for i, file := range files {
		length := patchLength(diff)
		if changesType[i] { // a deletion and an addition
			length += patchLength(diff[length:])
		}
		b.attach(file, diff[:length])
		diff = diff[length:]
	}
}

// patchLength measures the first file's part of a diff.
func patchLength(diff string) int {
	if end := strings.Index(diff, "\ndiff --git "); end >= 0 {
		return end + 1
	}
	return len(diff)
}

// untrackedFile compares a file with the checkout's, since git has no copy of what it was.
func (c *checkout) untrackedFile(r *record, change untracked.File, patches *patchBudget) *changesv1.FileChange {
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
		hunks, file.Binary = changedLines(before, after)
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

// readText gives a file's text, or a link's target. A file that is not there is empty.
// Unlike git, it follows no link on the way, which could lead to any file of the machine.
func readText(path string) (text string, binary bool) {
	info, err := os.Lstat(path)
	if err != nil || fspath.Real(filepath.Dir(path)) != filepath.Dir(path) {
		return "", false
	}
	if info.Mode()&os.ModeSymlink != 0 {
		target, _ := os.Readlink(path)
		return target, false
	}
	content, err := files.ReadResolved(path, maxTextBytes)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return "", true
	}
	return string(content), false
}

func changedLines(beforePath, afterPath string) (hunks string, binary bool) {
	before, wasBinary := readText(beforePath)
	after, isBinary := readText(afterPath)
	if wasBinary || isBinary {
		return "", true
	}
	patch, err := udiff.ToUnified("a", "b", before, udiff.Lines(before, after), udiff.DefaultContextLines)
	_, hunks, _ = strings.Cut(patch, "+++ b\n")
	return hunks, err != nil
}

// wholeFile gives the hunk that adds or deletes a file.
func wholeFile(path, sign, headerFormat string) (hunk string, binary bool) {
	text, binary := readText(path)
	if text == "" {
		return "", binary
	}
	lines := slices.Collect(strings.Lines(text))
	hunk = fmt.Sprintf(headerFormat, len(lines)) + sign + strings.Join(lines, sign)
	if !strings.HasSuffix(hunk, "\n") {
		hunk += "\n\\ No newline at end of file\n"
	}
	return hunk, false
}
