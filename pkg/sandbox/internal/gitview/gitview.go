// Package gitview keeps a confined command from reading hidden files out of git's objects.
//
// A repository is shown whole if each file's content in it goes by a name that may be read. Otherwise the
// command gets a copy of the objects without the others, so that git status, log and diff still work.
package gitview

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/skein/skein/pkg/fspath"
)

// Question says which files are hidden.
type Question struct {
	// Root is the project, and Key names its rules. IsHidden gives the same answers for the same Key.
	Root, Key string
	IsHidden  func(path string) bool
	// Wait bounds the wait for an answer, counted from when the repository was first seen as it is now.
	Wait time.Duration
}

// View is what to show of a repository. The zero value shows no objects.
type View struct {
	// Whole means that the objects hold no hidden file.
	Whole bool
	// Objects is a folder to show in place of the repository's. Index, if set, is a file to show in place of its index.
	Objects, Index string
}

// Views examines each repository once, and after that only what is added to it. It is safe for concurrent use.
type Views struct {
	// Scratch gives the same temporary folder for the same names.
	Scratch func(names ...string) (string, error)

	mu        sync.Mutex
	histories map[historyKey]*history
	life      context.Context
	end       context.CancelFunc
	running   sync.WaitGroup
}

// historyKey is the same for all worktrees of one project.
type historyKey struct{ commonDir, rootFromTop, rules string }

// Get answers for the repository as it is now.
func (v *Views) Get(ctx context.Context, r Repository, q Question) View {
	h, current := v.examination(r, q)
	view := current.await(ctx, q.Wait)
	if view.Objects != "" {
		view.Index = h.indexes.get(ctx, r, q, h.scratch)
	}
	return view
}

// Shows reports whether a file that is now in the folder of objects, such as 3f/a09c… or pack/pack-1.pack, holds no hidden file.
func (v *Views) Shows(ctx context.Context, r Repository, q Question, name string) bool {
	folder, file := filepath.Split(name)
	pack, isPack := strings.CutSuffix(name, ".pack")
	switch {
	case strings.Contains(name, "tmp"):
		return false // git is still writing it, and no examination would see it
	case isPack && !fspath.Exists(filepath.Join(r.CommonDir, "objects", pack+".idx")):
		return false // the same
	case !isPack && (folder == "pack/" || strings.HasPrefix(folder, "info/")):
		return true // indexes hold no content
	}
	h, current := v.examination(r, q)
	switch view := current.await(ctx, q.Wait); {
	case view == View{}:
		return false
	case isPack:
		return view.Whole || fspath.Exists(filepath.Join(view.Objects, name))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.visible[strings.TrimSuffix(folder, "/")+file]
}

// examination is one look at a repository's objects.
type examination struct {
	stamp string
	began time.Time
	done  chan struct{}
	view  View
}

// await gives the zero View if the examination takes longer than wait from its beginning.
func (e *examination) await(ctx context.Context, wait time.Duration) View {
	select {
	case <-e.done:
		return e.view
	default:
	}
	select {
	case <-e.done:
		return e.view
	case <-time.After(time.Until(e.began.Add(wait))):
	case <-ctx.Done():
	}
	return View{}
}

func (v *Views) examination(r Repository, q Question) (*history, *examination) {
	rootFromTop, _ := fspath.Within(r.Top, q.Root)
	key, stamp := historyKey{r.CommonDir, rootFromTop, q.Key}, r.objectsStamp()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.histories == nil {
		v.histories = map[historyKey]*history{}
		v.life, v.end = context.WithCancel(context.Background())
	}
	h := v.histories[key]
	if h == nil {
		h = &history{scratch: func(name string) (string, error) {
			return v.Scratch("git", key.commonDir, key.rootFromTop, key.rules, name)
		}}
		v.histories[key] = h
	}
	if v.life.Err() != nil {
		// A background command can outlast the settings that it started under. It is given no new objects.
		return h, &examination{}
	}
	if h.latest == nil || h.latest.stamp != stamp {
		next := &examination{stamp: stamp, began: time.Now(), done: make(chan struct{})}
		h.latest = next
		v.running.Go(func() {
			defer close(next.done)
			next.view = h.update(v.life, r, q)
		})
	}
	return h, h.latest
}

// Close stops the examinations that are under way.
func (v *Views) Close() {
	v.mu.Lock()
	if v.end != nil {
		v.end()
	}
	v.mu.Unlock()
	v.running.Wait()
}
