package gitrepo

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/skein/skein/pkg/fspath"
)

// Program is the git that Skein runs. It is none in the project that Skein was started in, where an agent could have put it.
var Program = sync.OnceValue(func() string {
	dir, _ := os.Getwd() // without one there is no project to pass over
	dir = fspath.Real(dir)
	inProject, elsewhere := fspath.SplitSearchPath(os.Getenv("PATH"), cmp.Or(Top(dir), dir), fspath.Real(os.Getenv("HOME")))
	if len(inProject) == 0 {
		return "git"
	}
	for _, folder := range elsewhere {
		if path, err := exec.LookPath(filepath.Join(folder, "git")); err == nil {
			return path
		}
	}
	return "/usr/bin/git"
})
