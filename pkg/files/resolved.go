package files

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/skein/skein/pkg/fspath"
)

// ErrLink is the error for a symbolic link in a path that had none when it was checked.
var ErrLink = errors.New("it became a symbolic link after it was checked")

// forReading does not wait for the writer of a named pipe.
const forReading = unix.O_RDONLY | unix.O_NONBLOCK

// OpenResolved opens a file or a folder for reading, by an absolute path whose links have been resolved.
// It follows no link on the way, so it opens the very place that the caller has checked, even if
// someone who can write there swaps in a link meanwhile.
//
// os.Root is not enough: it follows links that stay in the root, and a project holds secrets too, such as its .env.
func OpenResolved(path string) (*os.File, error) {
	fd, err := openWithoutLinks(path)
	if err == nil {
		return os.NewFile(uintptr(fd), path), nil
	}
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) && fspath.Real(path) != path {
		err = ErrLink
	}
	return nil, &fs.PathError{Op: "open", Path: path, Err: err}
}

func openEachName(path string) (int, error) {
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	folder, err := openName(unix.AT_FDCWD, "/", passThrough|unix.O_DIRECTORY)
	last := "."
	if len(names) > 0 {
		names, last = names[:len(names)-1], names[len(names)-1]
	}
	for ; err == nil && len(names) > 0; names = names[1:] {
		parent := folder
		folder, err = openName(parent, names[0], passThrough|unix.O_DIRECTORY)
		_ = unix.Close(parent)
	}
	if err != nil {
		return -1, err
	}
	defer unix.Close(folder)
	return openName(folder, last, forReading)
}

func openName(folder int, name string, flags int) (int, error) {
	for {
		if fd, err := unix.Openat(folder, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// ReadResolved is Read for a path that OpenResolved takes.
func ReadResolved(path string, limit int64) ([]byte, error) {
	file, err := OpenResolved(path)
	if err != nil {
		return nil, err
	}
	return readAndClose(file, limit)
}

// CheckOpened fails unless an open folder is the one at a path that OpenResolved takes.
func CheckOpened(folder *os.File, path string) error {
	wanted, err := OpenResolved(path)
	if err != nil {
		return err
	}
	defer wanted.Close()
	wantedInfo, err := wanted.Stat()
	if err != nil {
		return err
	}
	info, err := folder.Stat()
	if err == nil && !os.SameFile(info, wantedInfo) {
		return &fs.PathError{Op: "open", Path: path, Err: ErrLink}
	}
	return err
}
