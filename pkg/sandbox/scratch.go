package sandbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/skein/skein/pkg/fspath"
)

const scratchPattern = "skein-sandbox-*"

// scratch is a Launcher's temporary folder. The zero value is ready to use.
type scratch struct {
	// parent must be out of every command's reach, or one could swap a private folder for a link. Empty is the system's.
	parent string

	mu sync.Mutex
	// dir is locked for as long as it is in use.
	dir     *os.File
	removed bool
}

// folder gives the same folder for the same names, and makes it if need be.
func (s *scratch) folder(names ...string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.removed {
		return "", errors.New("the run has ended")
	}
	if s.dir == nil {
		parent := cmp.Or(s.parent, os.TempDir())
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return "", err
		}
		path, err := os.MkdirTemp(parent, scratchPattern)
		if err != nil {
			return "", err
		}
		if s.dir, err = lockFolder(fspath.Real(path)); err != nil {
			return "", err
		}
		go removeAbandoned(parent)
	}
	path := filepath.Join(s.dir.Name(), fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(names, "\x00")))))
	return path, os.MkdirAll(path, 0o700)
}

func (s *scratch) remove() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir != nil {
		removeTree(s.dir.Name())
		_ = s.dir.Close()
	}
	s.dir, s.removed = nil, true
}

func lockFolder(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

// removeAbandoned removes the user's folders that a killed Skein left. A new one may not be locked yet.
func removeAbandoned(parent string) {
	paths, _ := filepath.Glob(filepath.Join(parent, scratchPattern))
	for _, path := range paths {
		info, err := os.Lstat(path)
		if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if dir, err := lockFolder(path); err == nil {
			removeTree(path)
			_ = dir.Close()
		}
	}
}

// removeTree also removes read-only folders, such as those of Go's module cache.
func removeTree(path string) {
	if os.RemoveAll(path) == nil {
		return
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(path)
}
