package gitrepo

import (
	"bytes"
	"compress/flate"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/fspath"
)

const (
	// A file above this size is known by its size and time, as reading it at every stop would be slow.
	maxHashedBytes = 32 << 20
	idDigits       = 16
	absent         = "-"
)

// state is what git status says. Paths are relative to the repository's top.
type state struct {
	head  string // empty before the first commit
	paths []string
}

func (r *Repo) status(ctx context.Context, args ...string) (state, error) {
	// Looking inside a submodule would bring in its configuration.
	out, err := r.Run(ctx, append([]string{"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--ignore-submodules=dirty"}, args...)...)
	if err != nil {
		return state{}, err
	}
	fieldsBeforePath := map[byte]int{'1': 8, 'u': 10, '?': 1}
	var s state
	for _, record := range Records(out) {
		if head, ok := strings.CutPrefix(record, "# branch.oid "); ok && head != "(initial)" {
			s.head = head
		} else if n, ok := fieldsBeforePath[record[0]]; ok {
			fields := strings.SplitN(record, " ", n+1)
			s.paths = append(s.paths, strings.TrimSuffix(fields[len(fields)-1], "/"))
		}
	}
	return s, nil
}

// Fingerprint records the content of the workspace's files, as HEAD and an id for each file that
// differs from it. Ignored files, workflow scripts and settings are left out. It is nil outside a
// repository, and changes nothing in one.
func Fingerprint(ctx context.Context, workspace string) ([]byte, error) {
	top := Top(workspace)
	if top == "" {
		return nil, nil
	}
	_, now, err := survey(ctx, workspace)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	text.WriteString("@" + now.head)
	for _, path := range now.paths {
		if !setAside(path) {
			text.WriteString("\x00" + contentID(filepath.Join(top, path), now.head) + " " + path)
		}
	}
	// The compressor takes most of a megabyte, which the usual short list is not worth.
	if text.Len() < 4096 {
		return []byte(text.String()), nil
	}
	packed := bytes.NewBufferString("z")
	zip, _ := flate.NewWriter(packed, flate.DefaultCompression) // only a bad level fails
	_, _ = io.WriteString(zip, text.String())                   // nor can writing to memory
	err = zip.Close()
	return packed.Bytes(), err
}

// Changed names the files, relative to the workspace, whose content is not what the fingerprint
// recorded. Staging or committing a file does not change it.
func Changed(ctx context.Context, workspace string, fingerprint []byte) ([]string, error) {
	top := Top(workspace)
	if len(fingerprint) == 0 || top == "" {
		return nil, nil
	}
	head, before, err := unpack(fingerprint)
	if err != nil {
		return nil, err
	}
	repo, now, err := survey(ctx, workspace)
	if err != nil {
		return nil, err
	}
	committedBefore, err := repo.files(ctx, head)
	if err != nil {
		return nil, err
	}
	suspects := slices.AppendSeq(now.paths, maps.Keys(before))
	if now.head != head {
		committedNow, err := repo.files(ctx, now.head)
		if err != nil {
			return nil, err
		}
		for _, files := range []map[string]string{committedBefore, committedNow} {
			for path := range files {
				if committedBefore[path] != committedNow[path] {
					suspects = append(suspects, path)
				}
			}
		}
	}
	slices.Sort(suspects)

	var changed []string
	for _, path := range slices.Compact(suspects) {
		was, ok := before[path]
		if !ok {
			if was, ok = committedBefore[path]; !ok {
				was = absent
			}
		}
		if full := filepath.Join(top, path); !setAside(path) && contentID(full, head) != was {
			relative, _ := fspath.Within(workspace, full)
			changed = append(changed, strings.ToValidUTF8(relative, "?"))
		}
	}
	return changed, nil
}

func survey(ctx context.Context, workspace string) (*Repo, state, error) {
	repo, err := Open(ctx, workspace)
	if err != nil {
		return nil, state{}, err
	}
	now, err := repo.status(ctx, "--untracked-files=all", "--", ".")
	return repo, now, err
}

func unpack(fingerprint []byte) (head string, ids map[string]string, err error) {
	if packed, ok := bytes.CutPrefix(fingerprint, []byte("z")); ok {
		if fingerprint, err = io.ReadAll(flate.NewReader(bytes.NewReader(packed))); err != nil {
			return "", nil, fmt.Errorf("read the fingerprint: %w", err)
		}
	}
	entries := strings.Split(string(fingerprint), "\x00")
	ids = map[string]string{}
	for _, entry := range entries[1:] {
		id, path, _ := strings.Cut(entry, " ")
		ids[path] = id
	}
	return strings.TrimPrefix(entries[0], "@"), ids, nil
}

// files gives the id of each file that a commit has in the repository's working folder.
func (r *Repo) files(ctx context.Context, commit string) (map[string]string, error) {
	ids := map[string]string{}
	if commit == "" {
		return ids, nil
	}
	out, err := r.Run(ctx, "ls-tree", "-r", "-z", "--full-name", "--end-of-options", commit)
	for _, record := range Records(out) {
		about, path, _ := strings.Cut(record, "\t")
		ids[path] = about[strings.LastIndexByte(about, ' ')+1:][:idDigits]
	}
	return ids, err
}

// setAside reports files that people edit in order to resume.
func setAside(path string) bool {
	path = "/" + path
	return strings.Contains(path, "/.qwen/workflows/") || strings.Contains(path, "/.claude/workflows/") ||
		strings.HasSuffix(path, "/.qwen/settings.json")
}

// contentID is the start of the id that git would give the file, in the hash that head is in.
func contentID(path, head string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return absent
	}
	digest := sha1.New()
	if len(head) == 2*sha256.Size {
		digest = sha256.New()
	}
	fmt.Fprintf(digest, "blob %d\x00", info.Size())
	switch {
	case info.IsDir():
		return "folder"
	case info.Mode()&os.ModeSymlink != 0:
		target, _ := os.Readlink(path)
		fmt.Fprint(digest, target)
	case !info.Mode().IsRegular() || info.Size() > maxHashedBytes || !copyFile(digest, path):
		fmt.Fprint(digest, info.ModTime().UnixNano())
	}
	return hex.EncodeToString(digest.Sum(nil))[:idDigits]
}

func copyFile(to io.Writer, path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err == nil
}
