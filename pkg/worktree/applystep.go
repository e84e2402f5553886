package worktree

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/skein/skein/pkg/gitrepo"
	"github.com/skein/skein/pkg/worktree/internal/disk"
)

// Git outlives a Skein that is killed, and could move the branch after recovery has put the old files back.
// So an apply gives git a locked file as its input: the lock lasts until git ends, and no kill cuts the input short.

func gitInputIn(stage string) string { return filepath.Join(stage, "git-input") }

// runApplyStep runs a git command that changes the checkout's repository, or the apply's stage folder.
func runApplyStep(ctx context.Context, git *gitrepo.Repo, stage, input string, args ...string) error {
	if err := errors.Join(os.MkdirAll(stage, 0o700), os.WriteFile(gitInputIn(stage), []byte(input), 0o600)); err != nil {
		return err
	}
	file, err := os.Open(gitInputIn(stage))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH); err != nil {
		return err
	}
	_, err = git.FeedFrom(ctx, file, args...)
	return err
}

// awaitApplyStep waits for the git of an apply that was cut off.
func awaitApplyStep(ctx context.Context, stage string) error {
	unlock, err := disk.Lock(ctx, gitInputIn(stage))
	if unlock(); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
