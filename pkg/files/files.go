// Package files reads and writes the small text files that configure Skein.
package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
)

// MaxSize bounds every file, scripts included.
const MaxSize = 4 << 20

// Read returns a regular file's bytes. A repository may hold a link to a pipe or a device, which must not block.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return readAndClose(file, limit)
}

func readAndClose(file *os.File, limit int64) ([]byte, error) {
	defer file.Close()
	path := file.Name()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "read", Path: path, Err: ErrNotRegular}
	case info.Size() > limit:
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("the file is over the limit of %s", size(limit))}
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(file, limit))
	return data.Bytes(), err
}

// ErrNotRegular is Read's error for a folder, a pipe or a device.
var ErrNotRegular = errors.New("not a regular file")

func size(n int64) string {
	if n >= 1<<20 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d KiB", n>>10)
}

// Decode returns a file's bytes as text, or an error that names the file and the line.
func Decode(path string, data []byte) (string, error) {
	text := plaintext.Decode(data)
	if err := plaintext.Check(text); err != nil {
		return "", &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return text, nil
}

// Text reads a file as text.
func Text(path string) (string, error) {
	data, err := Read(path, MaxSize)
	if err != nil {
		return "", err
	}
	return Decode(path, data)
}

// Missing reports whether an error says that nothing is at a path.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Cause is an error's text without the path, for a message that names the file already.
func Cause(err error) string {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err.Error()
	}
	return err.Error()
}

// ResolveWithin follows the symbolic links in path, and fails if they lead out of dir, which has none.
// Read the path that it gives with ReadResolved.
func ResolveWithin(dir, path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil && !fspath.Inside(dir, resolved) {
		return "", &fs.PathError{Op: "resolve", Path: path, Err: fmt.Errorf("it leads outside %s", dir)}
	}
	return resolved, err
}

// Digest is the SHA-256 of data in hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Replace writes a file so that a reader or a crash finds the old content or the new.
// An existing file keeps its mode, and a symbolic link at path is replaced, not followed.
func Replace(path string, data []byte, mode fs.FileMode) error {
	return ReplaceWith(path, mode, func(file io.Writer) error {
		_, err := file.Write(data)
		return err
	})
}

// ReplaceWith is Replace for content that is written in pieces. If write fails, the file stays as it was.
func ReplaceWith(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode().Perm()
	}
	// Whoever may read the file may also enter its folder.
	if err := os.MkdirAll(filepath.Dir(path), mode|0o700|mode&0o044>>2); err != nil {
		return err
	}
	temp, err := os.OpenFile(filepath.Join(filepath.Dir(path), TempName()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := write(temp); err != nil {
		_ = temp.Close() // err is the one to tell
		return err
	}
	if err := errors.Join(temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// Locked runs edit while no other edit runs, in any process that shares the state folder. It is not reentrant.
func Locked(stateDir string, edit func() error) error {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(stateDir, "config.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return edit()
}
