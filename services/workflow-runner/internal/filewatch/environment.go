package filewatch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/gitrepo"
	journalv1 "github.com/skein/skein/proto/skein/journal/v1"
	"github.com/skein/skein/services/workflow-runner/internal/resume"
)

// digestBytes is enough to notice a change, and too little to give a secret away.
const digestBytes = 4

// Environment remembers the programs, variables, parts of git's state and files outside the project that a run's commands
// name, so that a resume notices an upgraded compiler or a new commit. It is safe for concurrent use.
type Environment struct {
	workspace string
	variables []string

	mu sync.Mutex
	// known are the names whose digests the journal has, or is about to get.
	known map[string]bool
}

// NewEnvironment is for commands that start with these variables, as NAME=value.
func NewEnvironment(workspace string, variables []string, history *resume.History) *Environment {
	e := &Environment{workspace: workspace, variables: variables, known: map[string]bool{}}
	for name := range history.Files.Environment {
		e.known[name] = true
	}
	return e
}

// Note stores the digests of those names that are new to the run.
func (e *Environment) Note(names []string, j Journal) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range names {
		if !e.known[name] {
			e.known[name] = true
			item, _ := e.look(name)
			j.History(&journalv1.Entry{Kind: &journalv1.Entry_EnvironmentItem{EnvironmentItem: item}})
		}
	}
}

// Renew stores the new digests of the parts of git's state that one of the run's commands has written. Later, the times on
// git's files no longer show who did: any `git status` may write the index again.
func (e *Environment) Renew(command *journalv1.WriteSpan, namesGit bool, j Journal) {
	e.mu.Lock()
	defer e.mu.Unlock()
	own := newOwnTimes([]*journalv1.WriteSpan{command})
	for name := range e.known {
		folder, part := gitrepo.CutPart(name)
		datedWithoutGit := part == gitrepo.Head || part == gitrepo.Staged || part == gitrepo.Tracked
		if part == "" || !namesGit && !datedWithoutGit {
			continue
		}
		file := part.LastWritten(context.Background(), fspath.Abs(e.workspace, folder))
		if !own.changed(file) {
			continue
		}
		// The second look at the time rules out a change by someone else meanwhile.
		if item, _ := e.look(name); own.changed(file) {
			j.History(&journalv1.Entry{Kind: &journalv1.Entry_EnvironmentItem{EnvironmentItem: item}})
		}
	}
}

// Compare gives the items that differ from what the history has, and the names of those that the run did not install itself.
// It follows Project.Resume, which settles when a killed run's commands ended.
func (e *Environment) Compare(history *resume.History) (items []*journalv1.EnvironmentItem, byOthers []string) {
	own := newOwnTimes(slices.Collect(maps.Values(history.Files.AttemptSpans)))
	for _, name := range slices.Sorted(maps.Keys(history.Files.Environment)) {
		item, program := e.look(name)
		tidiedAway := item.GetDigest() == nil && isTemporary(name)
		if tidiedAway || slices.Equal(item.GetDigest(), history.Files.Environment[name]) {
			continue
		}
		if folder, part := gitrepo.CutPart(name); part != "" {
			program = part.LastWritten(context.Background(), fspath.Abs(e.workspace, folder))
		}
		if items = append(items, item); !own.changed(program) && !own.changed(fspath.Real(program)) {
			byOthers = append(byOthers, name)
		}
	}
	return items, byOthers
}

func isTemporary(path string) bool {
	return fspath.Inside(fspath.Real(os.TempDir()), path) || fspath.Inside(fspath.Real("/tmp"), path)
}

// look gives an item as it is now, and the path of a program.
func (e *Environment) look(name string) (item *journalv1.EnvironmentItem, program string) {
	var state string
	if variable, ok := strings.CutPrefix(name, "$"); ok {
		state = e.value(variable)
	} else if folder, part := gitrepo.CutPart(name); part != "" {
		state = part.State(context.Background(), fspath.Abs(e.workspace, folder))
	} else {
		program, state = e.find(name)
	}
	item = &journalv1.EnvironmentItem{Name: name}
	if state != "" {
		sum := sha256.Sum256([]byte(name + "=" + state))
		item.Digest = sum[:digestBytes]
	}
	return item, program
}

func (e *Environment) value(variable string) string {
	for _, entry := range slices.Backward(e.variables) {
		if value, ok := strings.CutPrefix(entry, variable+"="); ok {
			return value
		}
	}
	return ""
}

// find looks a program up as the shell does, and takes a path as it is. It leaves out the project's own files.
func (e *Environment) find(name string) (program, state string) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, folder := range filepath.SplitList(e.value("PATH")) {
			candidates = append(candidates, filepath.Join(folder, name))
		}
	}
	for _, path := range candidates {
		if !filepath.IsAbs(path) || fspath.Inside(e.workspace, path) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && (path == name || info.Mode()&0o111 != 0) {
			return path, fmt.Sprint(fspath.Real(path), " ", info.Size(), " ", info.ModTime().UnixNano())
		}
	}
	return "", ""
}

// changed reports whether a path's last change was the run's.
func (o ownTimes) changed(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && o.include(path, gitrepo.ChangeTime(info).UnixNano())
}
