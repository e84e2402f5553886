// Package disk has the file operations that the worktree packages share.
package disk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/skein/skein/pkg/files"
)

const lockPollInterval = 3 * time.Millisecond

// Copy copies a file with its mode and time, or a symlink as a link, and makes the folders above it.
// It fails with fs.ErrExist rather than overwrite anything.
func Copy(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if info.Mode()&os.ModeSymlink != 0 {
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	source, err := files.OpenResolved(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// WriteJSON replaces a file in one step, so that a crash leaves the old content or the new.
func WriteJSON(path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return os.Rename(draft.Name(), path)
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

// Unlock frees a lock on a folder or a file. Such a lock holds between goroutines and between processes,
// and ends with its process.
type Unlock func()

func newLock(path string) (*flock.Flock, Unlock) {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	return lock, func() { _ = lock.Unlock() }
}

// Lock waits for an exclusive lock.
func Lock(ctx context.Context, path string) (Unlock, error) {
	lock, unlock := newLock(path)
	_, err := lock.TryLockContext(ctx, lockPollInterval)
	return unlock, err
}

// LockShared waits for a shared lock.
func LockShared(ctx context.Context, path string) (Unlock, error) {
	lock, unlock := newLock(path)
	_, err := lock.TryRLockContext(ctx, lockPollInterval)
	return unlock, err
}

// TryLock takes an exclusive lock unless someone has one. A path that does not exist is free.
func TryLock(path string) (unlock Unlock, free bool) {
	lock, unlock := newLock(path)
	free, err := lock.TryLock()
	return unlock, free || errors.Is(err, os.ErrNotExist)
}
