package tools

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/plaintext"
	agentv1 "github.com/skein/skein/proto/skein/agent/v1"
)

const maxPathBytes = 4096

// place is a path that a call names. The policy judges where it led when the call was prepared, so
// that is the only place that the call may touch.
type place struct {
	given, real string
	// root is the real path of the agent's root.
	root string
}

// locate accepts absolute paths, ~ and paths relative to the root.
func (e *Env) locate(path string) (place, error) {
	if len(path) > maxPathBytes || strings.ContainsRune(path, 0) {
		return place{}, errors.New("that is not a valid path")
	}
	if (path == "~" || strings.HasPrefix(path, "~/")) && e.Policy.Home() != "" {
		path = e.Policy.Home() + path[1:]
	}
	given := fspath.Abs(e.Root, path)
	return place{given: given, real: fspath.Real(given), root: fspath.Real(e.Root)}, nil
}

func (e *Env) locateFile(path string) (place, error) {
	if strings.TrimSpace(path) == "" {
		return place{}, errors.New("file_path is empty")
	}
	return e.locate(path)
}

// String is the path for people and models: relative to the root where it can be.
func (p place) String() string { return p.show(p.given) }

func (p place) show(path string) string {
	if relative, ok := fspath.Within(p.root, path); ok {
		return relative
	}
	return path
}

func (p place) action(tool string, kind agentv1.ActionKind) *agentv1.Action {
	return &agentv1.Action{
		Tool: tool, Kind: kind, Summary: Summary(p.String()), Root: p.root,
		Paths: slices.Compact([]string{p.given, plaintext.Storable(p.real)}),
	}
}

// checkRoot fails if the agent has nowhere to work, as when its worktree was removed.
func (p place) checkRoot() error {
	if !fspath.Exists(p.root) {
		return fmt.Errorf("the working folder %s no longer exists", p.root)
	}
	return nil
}

// confine opens a folder that the place cannot leave, whatever links appear meanwhile, and gives
// the place's name in it.
func (p place) confine() (dir *os.Root, name string, err error) {
	if err := p.checkRoot(); err != nil {
		return nil, "", err
	}
	top := p.root
	if !fspath.Inside(top, p.real) {
		for top = filepath.Dir(p.real); top != "/" && !fspath.Exists(top); {
			top = filepath.Dir(top)
		}
	}
	if dir, err = os.OpenRoot(top); err != nil {
		return nil, "", p.explain(err)
	}
	if fspath.Real(p.real) != p.real {
		_ = dir.Close()
		return nil, "", p.explain(files.ErrLink)
	}
	name, _ = fspath.Within(top, p.real)
	return dir, name, nil
}

// open opens the place for reading, be it a file or a folder.
func (p place) open() (*os.File, fs.FileInfo, error) {
	file, err := files.OpenResolved(p.real)
	if err != nil {
		return nil, nil, cmp.Or(p.checkRoot(), p.explain(err))
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		err = files.ErrNotRegular
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, p.explain(err)
	}
	return file, info, nil
}

// explain names the place instead of the system call.
func (p place) explain(err error) error {
	if errors.Is(err, files.ErrLink) {
		return fmt.Errorf("%s became a symbolic link after the call was approved", p)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("%s: %w", p, err)
}
