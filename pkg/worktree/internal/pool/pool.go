// Package pool supplies folders of checked-out files. Writing a large repository out takes seconds and
// renaming a folder takes none, so the files that one agent left unchanged go to the next.
package pool

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/skein/skein/pkg/gitrepo"
)

const (
	maxSpares = 32
	// idleTime is how long spares wait for an agent. A session can stay open for days.
	idleTime = 2 * time.Minute
)

// Spare is checked-out files with their index, which git does not yet know as a worktree.
type Spare struct {
	Dir string
	// Content is the commit or tree that the files are.
	Content string
}

// Files is the folder that becomes the worktree.
func (s Spare) Files() string { return filepath.Join(s.Dir, "files") }

// Index is the index that describes the files.
func (s Spare) Index() string { return filepath.Join(s.Dir, "index") }

// Pool is safe for concurrent use.
type Pool struct {
	scratch *Scratch
	spares  chan Spare
	// writers limits full checkouts. Each uses every core, and an agent that waits may get a spare instead.
	writers chan struct{}
	idle    *time.Timer
}

// New does no I/O.
func New(scratch *Scratch) *Pool {
	p := &Pool{scratch: scratch, spares: make(chan Spare, maxSpares), writers: make(chan struct{}, max(1, runtime.NumCPU()/4))}
	p.idle = time.AfterFunc(idleTime, p.Drain)
	p.idle.Stop()
	return p
}

// Get gives the files of a commit or tree: a spare if there is one before its turn to write them out.
func (p *Pool) Get(ctx context.Context, git *gitrepo.Repo, gitDir, content string) (Spare, error) {
	var spare Spare
	select {
	case spare = <-p.spares:
	default:
		select {
		case spare = <-p.spares:
		case p.writers <- struct{}{}:
			defer func() { <-p.writers }()
			var err error
			if spare, err = p.Empty(ctx); err != nil {
				return Spare{}, err
			}
			if err := os.Mkdir(spare.Files(), 0o777); err != nil {
				return Spare{}, err
			}
		case <-ctx.Done():
			return Spare{}, ctx.Err()
		}
	}
	if spare.Content == content {
		return spare, nil
	}
	// With a spare's index, git writes only the files that differ.
	git = git.In(gitDir, spare.Files()).With("GIT_INDEX_FILE="+spare.Index()).Configured("checkout.workers", "0")
	if _, err := git.Run(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", content); err != nil {
		p.scratch.Delete(spare.Dir)
		return Spare{}, err
	}
	spare.Content = content
	return spare, nil
}

// Empty gives a place to move files and their index to, before Put.
func (p *Pool) Empty(ctx context.Context) (Spare, error) {
	dir, err := p.scratch.Path(ctx)
	if err != nil {
		return Spare{}, err
	}
	return Spare{Dir: dir}, os.Mkdir(dir, 0o700)
}

// Put offers a spare to the next agent.
func (p *Pool) Put(spare Spare) {
	select {
	case p.spares <- spare:
		p.idle.Reset(idleTime)
	default:
		p.scratch.Delete(spare.Dir)
	}
}

// Drain deletes the spares.
func (p *Pool) Drain() {
	p.idle.Stop()
	for {
		select {
		case spare := <-p.spares:
			p.scratch.Delete(spare.Dir)
		default:
			return
		}
	}
}
