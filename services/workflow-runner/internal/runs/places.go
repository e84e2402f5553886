package runs

import (
	"sync"
	"sync/atomic"
)

// places bounds the attempts that are live in this process, each of which has a process of its own for its script.
type places struct {
	// limit is 0 for none.
	limit int64
	taken atomic.Int64
}

func (p *places) full() bool { return p.limit > 0 && p.taken.Load() >= p.limit }

// take reserves a place, before the script's process starts. A recovery gets one even beyond the limit, as its run was accepted long ago.
func (p *places) take(isRecovery bool) (free func(), err error) {
	free = sync.OnceFunc(func() { p.taken.Add(-1) })
	if taken := p.taken.Add(1); p.limit > 0 && taken > p.limit && !isRecovery {
		free()
		return nil, Full.errorf("%d runs are live, which is this server's limit (--max-live-runs); try again when one has ended", p.limit)
	}
	return free, nil
}
