package executor

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/skein/skein/pkg/rules"
	"github.com/skein/skein/pkg/sandbox"
	"github.com/skein/skein/pkg/worktree"
)

// maxUnclosed retires a program that cannot close sessions, before it has grown large.
const maxUnclosed = 25

// pool keeps programs running between calls, as each takes seconds to start.
type pool struct {
	// limit is on the programs in all. The caller runs no more calls than that at once.
	limit int

	mu   sync.Mutex
	busy int
	// idle has the longest unused first.
	idle     []*process
	stopping sync.WaitGroup
}

// take gives a warm program if there is one for the spec, and otherwise starts one.
func (p *pool) take(ctx context.Context, s *spec) (*process, error) {
	environ, err := worktree.GuardGit(s.env.Policy.StateDir(), s.env.Root, s.environ)
	if err != nil {
		return nil, err
	}
	command := sandbox.Command{Argv: s.argv, Dir: s.env.Root, Env: environ}
	key := fmt.Sprintf("%q %q %q", command.Argv, command.Dir, command.Env)
	if s.confined {
		writable := !s.role.ReadOnly && s.env.Policy.Mode() != rules.ModePlan
		command.Profile = &sandbox.Profile{Root: s.env.Root, Writable: writable, Policy: s.env.Policy, Open: true}
		// Files are hidden when a program starts, so one that started before a secret appeared could read it.
		view, err := s.env.Launcher.Fingerprint(ctx, command.Profile)
		if err != nil {
			return nil, err
		}
		key += view
	}
	if warm := p.takeIdle(key); warm != nil {
		return warm, nil
	}
	started, err := startProcess(ctx, s.env.Launcher, command)
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.busy--
		return nil, err
	}
	started.key = key
	return started, nil
}

// takeIdle makes room for a new program if it has none to give.
func (p *pool) takeIdle(key string) *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy++
	p.idle = slices.DeleteFunc(p.idle, func(idle *process) bool { return !idle.alive() })
	if i := slices.IndexFunc(p.idle, func(idle *process) bool { return idle.key == key }); i >= 0 {
		warm := p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
		return warm
	}
	if len(p.idle) > 0 && p.busy+len(p.idle) > p.limit {
		p.stopping.Go(p.idle[0].stop)
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	return nil
}

// release keeps a program for later calls, or else returns once it has ended.
func (p *pool) release(used *process, keep bool) {
	if keep = keep && used.unclosed < maxUnclosed; !keep {
		used.stop()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.busy--; keep {
		p.idle = append(p.idle, used)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, idle := range p.idle {
		p.stopping.Go(idle.stop)
	}
	p.idle = nil
	p.stopping.Wait()
}
