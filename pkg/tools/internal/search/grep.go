package search

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/pkg/plaintext"
)

const (
	chunkBytes = 128 << 10
	// A longer line is searched in pieces.
	maxLineBytes = 16 << 20
	// shownBytes of a long line are shown, around the match.
	shownBytes = 400
)

// SniffBytes is how much of a file IsBinary looks at.
const SniffBytes = 4096

// IsBinary goes by a NUL near the start, as git does.
func IsBinary(start []byte) bool {
	return bytes.IndexByte(start[:min(len(start), SniffBytes)], 0) >= 0
}

// Line is a line that matched.
type Line struct {
	File   string
	Number int
	Text   string
}

// Query is what to look for.
type Query struct {
	Pattern *Pattern
	// Limit is the most matches to find, and PerFile the most in one file.
	Limit, PerFile int
}

// Grep gives the first matches in the order of files, and whether there are more. It passes over
// links, binary files and files that it cannot read.
func (t Tree) Grep(ctx context.Context, files []File, q Query) (lines []Line, more bool, err error) {
	found := make([][]Line, len(files))
	// Files are taken in order and always finished, so stopping early gives the same answer every time.
	var next, total atomic.Int64
	var running sync.WaitGroup
	for range min(workers(), len(files)) {
		running.Go(func() {
			s := newScanner(ctx, q)
			folders := folderStack{fds: []int{int(t.Folder.Fd())}}
			defer folders.popTo(0)
			for total.Load() <= int64(q.Limit) && ctx.Err() == nil {
				const batch = 16
				end := int(next.Add(batch))
				for i := end - batch; i < min(end, len(files)); i++ {
					if fd, err := folders.open(files[i].Name); err == nil {
						found[i] = s.scan(descriptor(fd), files[i].Name)
						total.Add(int64(len(found[i])))
						_ = unix.Close(fd)
					}
				}
				if end >= len(files) {
					return
				}
			}
		})
	}
	running.Wait()
	lines, more = q.first(slices.Concat(found...))
	return lines, more, ctx.Err()
}

// GrepFile is Grep for one file.
func GrepFile(ctx context.Context, file io.Reader, name string, q Query) (lines []Line, more bool, err error) {
	lines, more = q.first(newScanner(ctx, q).scan(file, name))
	return lines, more, ctx.Err()
}

func (q Query) first(lines []Line) ([]Line, bool) {
	return lines[:min(len(lines), q.Limit)], len(lines) > q.Limit
}

// folderStack keeps the folders on the way to the last file open, as the next one is usually beside it.
type folderStack struct {
	names []string
	fds   []int // the tree's own, then one for each name
}

func (s *folderStack) open(path string) (int, error) {
	for depth := 0; ; depth++ {
		name, rest, isFolder := strings.Cut(path, "/")
		if !isFolder {
			return openDescriptor(s.fds[depth], name, unix.O_NONBLOCK)
		}
		if depth == len(s.names) || s.names[depth] != name {
			s.popTo(depth)
			fd, err := openDescriptor(s.fds[depth], name, unix.O_DIRECTORY)
			if err != nil {
				return 0, err
			}
			s.names, s.fds = append(s.names, name), append(s.fds, fd)
		}
		path = rest
	}
}

func (s *folderStack) popTo(depth int) {
	for _, fd := range s.fds[depth+1:] {
		_ = unix.Close(fd)
	}
	s.names, s.fds = s.names[:depth], s.fds[:depth+1]
}

// descriptor reads a file without the set-up of an os.File, which costs as much as reading a small one.
type descriptor int

func (d descriptor) Read(p []byte) (int, error) {
	n, err := unix.Read(int(d), p)
	switch {
	case errors.Is(err, unix.EINTR):
		return 0, nil
	case n == 0:
		return 0, io.EOF
	}
	return max(n, 0), err
}

// scanner searches one file after another. It belongs to one goroutine.
type scanner struct {
	ctx     context.Context
	pattern *Pattern
	most    int
	buffer  []byte
}

func newScanner(ctx context.Context, q Query) *scanner {
	return &scanner{ctx: ctx, pattern: q.Pattern, most: min(q.PerFile, q.Limit+1), buffer: make([]byte, chunkBytes)}
}

func (s *scanner) scan(file io.Reader, name string) (lines []Line) {
	filled, err := io.ReadFull(file, s.buffer[:chunkBytes])
	// Decoding copies every byte, which a file that starts with ASCII, and so has no byte order mark, is spared.
	if start := s.buffer[:filled]; filled > 0 && start[0] >= utf8.RuneSelf {
		file = plaintext.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(start)), file))
		filled, err = io.ReadFull(file, s.buffer[:chunkBytes])
	}
	if IsBinary(s.buffer[:filled]) {
		return nil
	}
	for number := 1; ; {
		// text is whole lines; the rest waits for the next round.
		text := s.buffer[:filled]
		if err == nil {
			if text = text[:bytes.LastIndexByte(text, '\n')+1]; len(text) == 0 && filled >= maxLineBytes {
				text = s.buffer[:filled]
			}
		}
		counted := 0
		for start, end := range s.pattern.lines(text) {
			number += bytes.Count(text[counted:start], []byte{'\n'})
			counted = start
			if lines = append(lines, Line{File: name, Number: number, Text: s.excerpt(text[start:end])}); len(lines) == s.most {
				return lines
			}
		}
		if err != nil || s.ctx.Err() != nil {
			return lines
		}
		number += bytes.Count(text[counted:], []byte{'\n'})
		if filled = copy(s.buffer, s.buffer[len(text):filled]); filled > len(s.buffer)/2 {
			s.buffer = append(s.buffer, make([]byte, len(s.buffer))...)
		}
		var n int
		n, err = io.ReadFull(file, s.buffer[filled:])
		filled += n
	}
}

func (s *scanner) excerpt(line []byte) string {
	if len(line) <= shownBytes {
		return string(line)
	}
	from, before, after := 0, "", ""
	if at := s.pattern.exact.FindIndex(line); at != nil && at[0] > shownBytes/2 {
		from, before = at[0]-shownBytes/4, "…"
	}
	if line = line[from:]; len(line) > shownBytes {
		line, after = line[:shownBytes], "…"
	}
	return before + strings.ToValidUTF8(string(line), "") + after
}
