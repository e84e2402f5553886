package worktree

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// SetAsideFolder holds the files that were set aside from the worktrees of one run or session, which may be deleted by now.
type SetAsideFolder struct {
	// Owner is the id of the run or the session.
	Owner, Path string
	// Updated is when files were last set aside in it.
	Updated time.Time
}

// SetAsideFolders gives all that there are under home.
func SetAsideFolders(home string) (folders []SetAsideFolder) {
	for _, path := range foldersIn(filepath.Join(home, setAsideFolder)) {
		if info, err := os.Lstat(path); err == nil && info.IsDir() {
			folders = append(folders, SetAsideFolder{Owner: info.Name(), Path: path, Updated: info.ModTime()})
		}
	}
	return folders
}

// Bytes is the size of its files. One with several names counts once, and one that cannot be read not at all.
func (f SetAsideFolder) Bytes() (total uint64) {
	counted := map[uint64]bool{}
	_ = filepath.Walk(f.Path, func(_ string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return nil
		}
		if inode := info.Sys().(*syscall.Stat_t).Ino; !counted[inode] {
			counted[inode], total = true, total+uint64(info.Size())
		}
		return nil
	})
	return total
}
