//go:build !linux

package files

import "golang.org/x/sys/unix"

// passThrough opens a folder on the way to a file.
const passThrough = unix.O_RDONLY

func openWithoutLinks(path string) (int, error) { return openEachName(path) }
