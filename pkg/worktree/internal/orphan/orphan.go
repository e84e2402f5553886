// Package orphan lets recovery wait for a git command that outlived a killed Skein. Otherwise that git could
// move a branch, or add a worktree, just after recovery had cleared them away.
//
// Git gets a locked file as its standard input. It inherits the lock with the descriptor, so the lock lasts
// until git ends. A file also gives git its whole input, where a pipe would end early when Skein dies.
package orphan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree/internal/disk"
)

const maxWait = 10 * time.Second

// Run runs a git command that Await can wait for. It keeps the input in file while the command runs.
func Run(ctx context.Context, git *gitrepo.Repo, file, input string, args ...string) error {
	defer os.Remove(file)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(input), 0o600)); err != nil {
		return err
	}
	stdin, err := os.Open(file)
	if err != nil {
		return err
	}
	defer stdin.Close()
	if err := syscall.Flock(int(stdin.Fd()), syscall.LOCK_SH); err != nil {
		return err
	}
	_, err = git.FeedFrom(ctx, stdin, args...)
	return err
}

// Await waits for the command that Run started with file, if it still runs.
func Await(ctx context.Context, file string) error {
	limited, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	unlock, err := disk.Lock(limited, file)
	defer unlock()
	switch {
	case err == nil:
		return os.Remove(file)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case ctx.Err() == nil && limited.Err() != nil:
		return fmt.Errorf("a git command from a Skein that was killed is still running, and has %s open: try again when it has ended", file)
	}
	return err
}
