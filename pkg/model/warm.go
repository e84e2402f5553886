package model

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"github.com/skein/skein/pkg/model/internal/wire"
)

const (
	// shortestWarmed is about 4,000 tokens. Some models cache nothing shorter, and the wait would save little.
	shortestWarmed = 16 << 10
	// warmFor is a little less than the five minutes for which providers keep an unused prefix.
	warmFor = 4 * time.Minute
	// maxPrefixes bounds memory. Forgetting a prefix costs one short wait.
	maxPrefixes = 4096
)

// prefixes tracks what a provider has in its cache. A prefix is cached only once a request
// with it has begun to be answered, so a fan-out that starts all at once would pay for it each time.
type prefixes struct {
	mu    sync.Mutex
	known map[uint64]*warming
}

// warming is one request that puts prefixes in the cache.
type warming struct {
	began time.Time
	done  chan struct{}
	once  sync.Once
	// failed may be read once done is closed.
	failed bool
}

var prefixSeed = sync.OnceValue(maphash.MakeSeed)

// prefixKeys hashes the start of a request at lengths that double, shortest first. A provider that
// caches only at marks shares the preamble, and beyond it nothing less than the whole first message.
func prefixKeys(preamble []byte, first wire.Pieces, onlyAtMarks bool) (keys []uint64) {
	if int64(len(preamble))+first.Size() < shortestWarmed {
		return nil
	}
	var hash maphash.Hash
	hash.SetSeed(prefixSeed())
	written, next := 0, shortestWarmed
	add := func(part wire.Pieces, cuttable bool) {
		for _, piece := range part {
			for ; cuttable && written+len(piece) >= next; next *= 2 {
				_, _ = hash.Write(piece[:next-written]) // it cannot fail
				piece, written, keys = piece[next-written:], next, append(keys, hash.Sum64())
			}
			_, _ = hash.Write(piece)
			written += len(piece)
		}
		if written >= shortestWarmed {
			keys = append(keys, hash.Sum64())
		}
	}
	add(wire.Pieces{preamble}, true)
	add(first, !onlyAtMarks)
	return keys
}

// enter waits, for at most patience, while another request warms the longest prefix that the two share.
// The caller warms the rest, and must finish what is returned.
func (p *prefixes) enter(ctx context.Context, r *Request, keys []uint64, patience time.Duration) (*warming, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	own, ahead := p.claim(keys)
	if ahead == nil || ahead.finished() {
		return own, nil
	}
	limited, cancel := context.WithDeadline(ctx, ahead.began.Add(patience))
	defer cancel()
	err := await(limited, r, ahead.done, "waiting for another request to cache the shared prompt")
	if ctx.Err() == nil && limited.Err() != nil {
		err = nil
	}
	return own, err
}

func (p *prefixes) claim(keys []uint64) (own, ahead *warming) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.known == nil || len(p.known) > maxPrefixes {
		p.known = map[uint64]*warming{}
	}
	own = &warming{began: time.Now(), done: make(chan struct{})}
	for _, key := range keys {
		if other := p.known[key]; other != nil && other != own && !other.expired() {
			ahead = other
		} else {
			p.known[key] = own
		}
	}
	return own, ahead
}

func (w *warming) finished() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

func (w *warming) expired() bool { return time.Since(w.began) > warmFor || w.finished() && w.failed }

// finish lets the others go. Only its first call counts, and w may be nil.
func (w *warming) finish(cached bool) {
	if w != nil {
		w.once.Do(func() {
			w.failed = !cached
			close(w.done)
		})
	}
}
