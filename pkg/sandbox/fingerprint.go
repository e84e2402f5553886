package sandbox

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"syscall"
)

// Fingerprint stands for what a program with an open profile would see if it started now.
// A long-lived one that started under another fingerprint may see files that are to be hidden.
func (l *Launcher) Fingerprint(ctx context.Context, profile *Profile) (string, error) {
	g, err := l.newOpenGuard(ctx, Command{Profile: profile})
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	_, _ = fmt.Fprintln(sum, g.rules.Key)
	for _, path := range g.view.paths() {
		// A file that is replaced loses its mount.
		var inode uint64
		if info, err := os.Lstat(path); err == nil {
			inode = info.Sys().(*syscall.Stat_t).Ino
		}
		_, _ = fmt.Fprintln(sum, path, g.view[path], inode)
	}
	return string(sum.Sum(nil)), nil
}
