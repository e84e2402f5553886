package sandbox

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox/internal/index"
)

// exposureInterval is how long a running command can have a new secret within reach.
const exposureInterval = 200 * time.Millisecond

// exposure finds a hidden file that a running command could read. A mount covers only a file that exists when
// the command starts, and falls away when an editor saves that file by putting another in its place.
type exposure struct {
	trees []restrictedTree
	// covered holds the hidden files open, so that no replacement can have the same inode.
	covered map[string]*os.File
}

type restrictedTree struct {
	index *index.Index
	rules rules.FileRules
}

// secrets leaves out what is hidden for another reason than its content, such as a socket that the command made.
func (t restrictedTree) secrets(listing index.Listing) (paths []string) {
	for _, entry := range listing.Restricted {
		if entry.Access == rules.Hidden && t.rules.Access(entry.Path) == rules.Hidden {
			paths = append(paths, entry.Path)
		}
	}
	return paths
}

func (e *exposure) add(tree restrictedTree, listing index.Listing) {
	if e.trees = append(e.trees, tree); e.covered == nil {
		e.covered = map[string]*os.File{}
	}
	for _, path := range tree.secrets(listing) {
		if e.covered[path] != nil {
			continue
		}
		if file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			e.covered[path] = file
		}
	}
}

func (e *exposure) close() {
	for _, file := range e.covered {
		_ = file.Close()
	}
}

// find gives "" if the view still hides all that it should.
func (e *exposure) find(v view) string {
	for _, tree := range e.trees {
		listing, _ := tree.index.List() // a tree that is gone shows nothing
		for _, path := range tree.secrets(listing) {
			if v.showsHost(path) || e.wasReplaced(path) {
				return path
			}
		}
	}
	return ""
}

func (e *exposure) wasReplaced(path string) bool {
	then, thenErr := e.covered[path].Stat()
	now, nowErr := os.Lstat(path)
	return thenErr == nil && nowErr == nil && !os.SameFile(then, now)
}

// awaitExposure returns once the command has ended, or with an error as soon as it must be stopped.
func (g *guard) awaitExposure(ended <-chan struct{}) error {
	defer g.exposure.close()
	for wait, last := exposureInterval, false; !last; {
		select {
		case <-ended:
			last = true
		case <-time.After(wait):
		}
		began := time.Now()
		if path := g.exposure.find(g.view); path != "" {
			return fmt.Errorf("%s was made or replaced while the command ran, and the sandbox hides a file only from its start; "+
				"so the command was stopped and its output dropped. Run it again", g.shown([]string{path})[0])
		}
		// A large tree that cannot be watched takes a while to look through.
		wait = max(exposureInterval, 20*time.Since(began))
	}
	return nil
}
