package worktree

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
)

// NoteWritten records that an agent wrote a file itself, if that lies in a worktree that Skein made under home.
// Such a file is work wherever it is, even among installed packages or in a build's cache.
func NoteWritten(home, path string) error {
	r := recordAround(fspath.Real(home), path)
	if r == nil {
		return nil
	}
	list, err := os.OpenFile(r.writtenFile(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	relative, _ := fspath.Within(r.Path, path)
	_, err = list.WriteString(nulTerminated([]string{relative}))
	return errors.Join(err, list.Close())
}

// writtenFile is only appended to, so agents in several processes need no lock.
func (r *record) writtenFile() string { return strings.TrimSuffix(r.file, ".json") + ".written" }

func (r *record) written() ([]string, error) {
	list, err := os.ReadFile(r.writtenFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return gitrepo.Records(string(list)), err
}
