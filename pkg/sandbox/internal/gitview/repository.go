package gitview

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
)

// Repository is a checkout, by its real paths.
type Repository struct {
	Top string
	// GitDir holds the index, and CommonDir the objects. They differ in a linked worktree.
	GitDir, CommonDir string
}

// Enclosing finds the repository that a folder is in.
func Enclosing(dir string) (Repository, bool) {
	top := gitrepo.Top(dir)
	if top == "" {
		return Repository{}, false
	}
	return At(top)
}

// At reads where the repository whose top folder this is keeps its data. It starts no process.
func At(top string) (Repository, bool) {
	gitDir := filepath.Join(top, ".git")
	if target, ok := strings.CutPrefix(firstLine(gitDir), "gitdir: "); ok {
		gitDir = fspath.Abs(top, target)
	}
	gitDir = fspath.Real(gitDir)
	r := Repository{Top: top, GitDir: gitDir, CommonDir: fspath.Real(fspath.Abs(gitDir, firstLine(filepath.Join(gitDir, "commondir"))))}
	isWhole := fspath.Exists(r.GitDir+"/HEAD") && fspath.Exists(r.CommonDir+"/objects") && fspath.Inside(r.CommonDir, r.GitDir)
	if !isWhole {
		return Repository{}, false
	}
	return r, true
}

func firstLine(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSpace(line)
}

// objectsStamp changes whenever the repository gains an object.
func (r Repository) objectsStamp() string {
	folders, _ := filepath.Glob(escapeGlob(r.CommonDir) + "/objects/*")
	return stamp(folders...)
}

func escapeGlob(path string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
}

// stamp changes whenever one of the files does.
func stamp(paths ...string) string {
	var out strings.Builder
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&out, info.ModTime().UnixNano(), info.Size())
		}
	}
	return out.String()
}
