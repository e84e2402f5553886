// Package search lists and searches the files below a folder, in parallel, leaving out what git ignores.
package search

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/plaintext"
)

const maxIgnoreBytes = 1 << 20

// ignoreFiles are read in every folder, weakest first.
func ignoreFiles() []string { return []string{".gitignore", ".qwenignore"} }

// Tree is a folder to search.
type Tree struct {
	// Folder is open, so that nothing outside it is reached however paths change meanwhile. Path is its real path.
	Folder *os.File
	Path   string
	// Project is where ignore files start to count if Path is in no repository: Path, or a folder above it.
	Project string
	// Visible is asked about the absolute path of each file and folder.
	Visible func(path string) bool
}

// File is a file or a symbolic link, named relative to the tree.
type File struct {
	Name   string
	IsLink bool
}

type walker struct {
	Tree
	ctx    context.Context
	prefix string
	wanted func(name string) bool
	// spare holds a token for each goroutine that may still be started.
	spare   chan struct{}
	running sync.WaitGroup

	mu    sync.Mutex
	files []File
}

// Files lists the files whose relative names are wanted, sorted. It follows no link, and passes
// over folders that it cannot read.
func (t Tree) Files(ctx context.Context, wanted func(name string) bool) ([]File, error) {
	w := &walker{Tree: t, ctx: ctx, wanted: wanted, prefix: strings.TrimSuffix(t.Path, "/") + "/", spare: make(chan struct{}, workers()-1)}
	if folder, err := openAt(t.Folder, ".", unix.O_DIRECTORY); err == nil {
		w.walk(folder, w.prefix, t.inherited(ctx))
	}
	w.running.Wait()
	slices.SortFunc(w.files, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return w.files, ctx.Err()
}

func workers() int { return min(runtime.GOMAXPROCS(0), 12) }

// inherited reads the ignore files above the tree.
func (t Tree) inherited(ctx context.Context) (list *ignoreList) {
	read := func(dir, name string) {
		if file, err := os.OpenFile(fspath.Abs(dir, name), os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0); err == nil {
			list = list.with(dir, readIgnoreFile(file))
		}
	}
	top := gitrepo.Top(t.Path)
	if top == "" {
		top = t.Project
	} else {
		read(top, fspath.Real(gitrepo.GlobalIgnoreFile(ctx, top)))
		read(top, ".git/info/exclude")
	}
	for dir := top; len(dir) < len(t.Path); {
		for _, name := range ignoreFiles() {
			read(dir, name)
		}
		next, _, _ := strings.Cut(strings.TrimPrefix(t.Path[len(dir):], "/"), "/")
		// Whoever names an ignored folder wants it searched.
		if dir = filepath.Join(dir, next); list.ignores(dir, true) {
			list = nil
		}
	}
	return list
}

func readIgnoreFile(file *os.File) string {
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxIgnoreBytes))
	return plaintext.Decode(text)
}

// walk closes folder. dir is its path, with a final slash.
func (w *walker) walk(folder *os.File, dir string, ignored *ignoreList) {
	defer folder.Close()
	if w.ctx.Err() != nil {
		return
	}
	entries, _ := folder.ReadDir(-1)
	for _, name := range ignoreFiles() {
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name && e.Type().IsRegular() }) {
			if file, err := openAt(folder, name, unix.O_NONBLOCK); err == nil {
				ignored = ignored.with(dir, readIgnoreFile(file))
			}
		}
	}

	var found []File
	for _, entry := range entries {
		path := dir + entry.Name()
		name, isLink := path[len(w.prefix):], entry.Type() == fs.ModeSymlink
		isFile := (entry.Type().IsRegular() || isLink) && w.wanted(name) && !files.IsTemp(name)
		if !isFile && !entry.IsDir() || entry.Name() == ".git" || ignored.ignores(path, entry.IsDir()) || !w.Visible(path) {
			continue
		}
		if isFile {
			found = append(found, File{name, isLink})
			continue
		}
		child, err := openAt(folder, entry.Name(), unix.O_DIRECTORY)
		if err != nil {
			continue
		}
		select {
		case w.spare <- struct{}{}:
			w.running.Go(func() {
				w.walk(child, path+"/", ignored)
				<-w.spare
			})
		default:
			w.walk(child, path+"/", ignored)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files = append(w.files, found...)
}

// openAt opens one name in a folder, and never a symbolic link. os.Root would do, at several times
// the system calls.
func openAt(folder *os.File, name string, flags int) (*os.File, error) {
	fd, err := openDescriptor(int(folder.Fd()), name, flags)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func openDescriptor(folder int, name string, flags int) (int, error) {
	for {
		if fd, err := unix.Openat(folder, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err != unix.EINTR {
			return fd, err
		}
	}
}
