package sandbox

import (
	"sync"

	"github.com/skein/skein/pkg/fspath"
	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox/internal/index"
)

// indexes keeps one index for each tree and set of rules. The zero value is ready to use.
type indexes struct {
	mu  sync.Mutex
	all map[indexKey]*index.Index
}

type indexKey struct{ tree, rules string }

func (x *indexes) get(tree string, fileRules rules.FileRules) *index.Index {
	x.mu.Lock()
	defer x.mu.Unlock()
	key := indexKey{tree, fileRules.Key}
	if x.all[key] != nil {
		return x.all[key]
	}
	if x.all == nil {
		x.all = map[indexKey]*index.Index{}
	}
	// A run can go through thousands of worktrees.
	for other, unused := range x.all {
		if !fspath.Exists(other.tree) {
			unused.Close()
			delete(x.all, other)
		}
	}
	x.all[key] = index.New(tree, fileRules.Access)
	return x.all[key]
}

func (x *indexes) close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, each := range x.all {
		each.Close()
	}
	x.all = nil
}
