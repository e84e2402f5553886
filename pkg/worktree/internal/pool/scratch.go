package pool

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/skein/skein/pkg/worktree/internal/disk"
)

const scratchPrefix = ".scratch-"

// Scratch is a folder for files that hold no one's work: checkouts in the making, temporary indexes,
// worktrees that are being deleted. It is locked while in use, and the next Scratch deletes one whose process died.
type Scratch struct {
	// Parent is the folder that holds all worktrees, so that they move in and out by a rename.
	Parent string

	mu       sync.Mutex
	dir      string
	unlock   disk.Unlock
	names    int
	deleting []chan struct{}
}

// Path gives a new name in the folder, which is made on first use.
func (s *Scratch) Path(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		if err := s.open(ctx); err != nil {
			return "", err
		}
	}
	s.names++
	return filepath.Join(s.dir, strconv.Itoa(s.names)), nil
}

func (s *Scratch) open(ctx context.Context) error {
	if err := os.MkdirAll(s.Parent, 0o700); err != nil {
		return err
	}
	// Without this lock, another process could take a new folder for an abandoned one.
	unlockParent, err := disk.Lock(ctx, s.Parent)
	if err != nil {
		return err
	}
	defer unlockParent()
	s.deleteAbandoned()
	dir, err := os.MkdirTemp(s.Parent, scratchPrefix)
	if err != nil {
		return err
	}
	if s.unlock, err = disk.Lock(ctx, dir); err == nil {
		s.dir = dir
	}
	return err
}

// All gives the scratch folders of every process.
func (s *Scratch) All() (dirs []string) {
	entries, _ := os.ReadDir(s.Parent) // there may be no worktrees at all
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), scratchPrefix) {
			dirs = append(dirs, filepath.Join(s.Parent, entry.Name()))
		}
	}
	return dirs
}

// Sweep starts deleting the scratch folders whose process died.
func (s *Scratch) Sweep(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if unlockParent, err := disk.Lock(ctx, s.Parent); err == nil {
		defer unlockParent()
		s.deleteAbandoned()
	}
}

func (s *Scratch) deleteAbandoned() {
	for _, dir := range s.All() {
		if unlock, abandoned := disk.TryLock(dir); abandoned {
			s.startDeleting(dir)
			unlock()
		}
	}
}

// Delete deletes a folder inside this one, in the background.
func (s *Scratch) Delete(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startDeleting(path)
}

// startDeleting uses a process, which goes on after Skein exits: 100,000 files take seconds, and Ctrl-C must not.
func (s *Scratch) startDeleting(path string) {
	// Go's module cache, for one, makes read-only folders.
	rm := exec.Command("/bin/sh", "-c", `rm -rf -- "$0" || { chmod -R u+w "$0" && rm -rf -- "$0"; }`, path)
	rm.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if rm.Start() != nil {
		_ = os.RemoveAll(path)
		return
	}
	done := make(chan struct{})
	s.deleting = append(s.deleting, done)
	go func() {
		_ = rm.Wait() // what is left is deleted by the next Scratch
		close(done)
	}()
}

// Close deletes the folder, and waits for that until ctx ends. Path makes a new one afterwards.
func (s *Scratch) Close(ctx context.Context) {
	s.mu.Lock()
	if s.dir != "" {
		if os.Remove(s.dir) != nil {
			s.startDeleting(s.dir)
		}
		s.unlock()
	}
	deleting := s.deleting
	s.dir, s.deleting = "", nil
	s.mu.Unlock()
	for _, done := range deleting {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}
