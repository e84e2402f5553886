package files

import "golang.org/x/sys/unix"

// passThrough opens a folder on the way to a file, which needs no right to list it.
const passThrough = unix.O_PATH
