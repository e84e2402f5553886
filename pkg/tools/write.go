package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	"github.com/skein/skein/pkg/rules"
)

// maxEditBytes is the largest file that is rewritten, which takes it all into memory.
const maxEditBytes = 64 << 20

type writeArgs struct {
	FilePath string `json:"file_path"`
	Content  string `json:"content"`
}

func writeFileTool() Tool {
	return Typed(rules.ToolWrite,
		"Create a file, with any missing folders, or replace all of one. To change part of a file, use edit.",
		`{"type": "object", "properties": {"file_path": {"type": "string"}, "content": {"type": "string"}},
			"required": ["file_path", "content"]}`,
		func(env *Env, args writeArgs) (*Call, error) {
			target, err := env.locateFile(args.FilePath)
			if err != nil {
				return nil, err
			}
			apply := func(old string, exists bool) (string, string, error) {
				verb := "Created"
				if exists {
					verb = "Replaced"
				}
				text, err := args.apply(old)
				return text, fmt.Sprintf("%s %s.", verb, target), err
			}
			describe := func() string { return args.describe(fspath.Exists(target.real)) }
			return fileChange{
				env: env, target: target, tool: rules.ToolWrite, verb: "Replaces all of", create: true, apply: apply, request: describe,
			}.call(), nil
		})
}

func (a writeArgs) apply(old string) (string, error) {
	if !utf8.ValidString(old) && strings.Contains(a.Content, "\uFFFD") {
		return "", errors.New("the file is not UTF-8, and the characters that read_file shows as \uFFFD would be lost; " +
			"use edit on the other text")
	}
	// read_file shows no carriage returns, so a model never sends them back.
	mostlyCRLF := 2*strings.Count(old, "\r\n") > strings.Count(old, "\n")
	if mostlyCRLF && !strings.Contains(a.Content, "\r\n") {
		return strings.ReplaceAll(a.Content, "\n", "\r\n"), nil
	}
	return a.Content, nil
}

func (a writeArgs) describe(exists bool) string {
	switch {
	case exists && a.Content == "":
		return "The call empties the file."
	case exists:
		return "The call replaces all of the file with this:\n" + PrefixLines("+", a.Content)
	}
	return "The call creates the file with this:\n" + PrefixLines("+", a.Content)
}

// rewrite replaces a file's text with what change makes of it, all at once. Other agents, in this
// process or another, wait their turn, so no edit is lost. The file keeps its mode and encoding.
func rewrite(ctx context.Context, target place, create bool, change func(old string, exists bool) (string, error)) error {
	root, path, err := target.confine()
	if err != nil {
		return err
	}
	defer root.Close()
	if create {
		if err := root.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return target.explain(err)
		}
	}
	dir, err := root.OpenRoot(filepath.Dir(path))
	if err != nil {
		return target.explain(err)
	}
	defer dir.Close()
	// The lock is on the folder, because the file itself is replaced.
	folder, err := dir.Open(".")
	if err != nil {
		return target.explain(err)
	}
	defer folder.Close()
	if err := files.CheckOpened(folder, filepath.Join(root.Name(), filepath.Dir(path))); err != nil {
		return target.explain(err)
	}
	if err := lock(ctx, folder); err != nil {
		return err
	}
	defer func() { _ = syscall.Flock(int(folder.Fd()), syscall.LOCK_UN) }() // a child being forked may share the descriptor

	name := filepath.Base(path)
	raw, info, err := readForRewrite(target)
	if err != nil && (!create || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	text, err := change(plaintext.Decode(raw), info != nil)
	if err != nil {
		return err
	}
	if err := replaceFile(dir, name, encodeLike(raw, text), info); err != nil {
		return target.explain(err)
	}
	_ = folder.Sync() // some file systems cannot sync a folder
	return nil
}

// lock polls, because a blocking flock would hold a thread and ignore ctx. On a file system that
// has no such locks, it goes ahead without.
func lock(ctx context.Context, folder *os.File) error {
	for wait := time.Millisecond; ; wait = min(2*wait, 20*time.Millisecond) {
		if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return fmt.Errorf("nothing was written: %w", ctx.Err())
		}
	}
}

func readForRewrite(target place) ([]byte, fs.FileInfo, error) {
	file, info, err := target.open()
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	switch {
	case info.IsDir():
		return nil, nil, fmt.Errorf("%s is a folder", target)
	case info.Mode().Perm()&0o222 == 0:
		return nil, nil, fmt.Errorf("%s is read-only", target)
	case info.Size() > maxEditBytes:
		return nil, nil, fmt.Errorf("%s is over the limit of %d MiB", target, maxEditBytes>>20)
	}
	raw, err := io.ReadAll(file)
	return raw, info, err
}

// encodeLike gives text in the encoding that the old file's byte order mark names. With no mark the
// bytes pass as they are, so that an edit to a Latin-1 file leaves its other lines alone.
func encodeLike(old []byte, text string) []byte {
	const mark = "\ufeff"
	marked := []byte(mark + strings.TrimPrefix(text, mark))
	switch {
	case bytes.HasPrefix(old, []byte(mark)):
		return marked
	case bytes.HasPrefix(old, []byte("\xff\xfe")):
		return toUTF16(marked, unicode.LittleEndian)
	case bytes.HasPrefix(old, []byte("\xfe\xff")):
		return toUTF16(marked, unicode.BigEndian)
	}
	return []byte(text)
}

func toUTF16(text []byte, order unicode.Endianness) []byte {
	encoded, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().Bytes(text) // what is malformed is replaced
	return encoded
}

// replaceFile writes beside the file and renames, so that a crash or a full disk leaves the old one whole.
func replaceFile(dir *os.Root, name string, content []byte, old fs.FileInfo) (err error) {
	temporary, mode := files.TempName(), fs.FileMode(0o666)
	if old != nil {
		mode = 0o600
	}
	file, err := dir.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = dir.Remove(temporary)
		}
	}()
	_, err = file.Write(content)
	if err == nil && old != nil {
		if owner, ok := old.Sys().(*syscall.Stat_t); ok {
			_ = file.Chown(int(owner.Uid), int(owner.Gid)) // only root may give a file away
		}
		err = file.Chmod(old.Mode())
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return dir.Rename(temporary, name)
}
