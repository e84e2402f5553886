package servecmd

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	trimInterval = 5 * time.Second
	// An interval with less allocation than quietBytes is idle, and a trim is worth it after busyBytes.
	quietBytes = 1 << 20
	busyBytes  = 16 << 20
)

// trimWhenIdle gives memory back after a burst of work. Left alone, Go collects
// an idle heap every two minutes, and keeps twice what the burst last needed until then.
func trimWhenIdle(ctx context.Context) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atTick, atTrim uint64
	for ticks := time.Tick(trimInterval); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-atTick < quietBytes && now-atTrim > busyBytes {
			debug.FreeOSMemory()
			debug.FreeOSMemory() // a sync.Pool lets go on the second collection
			atTrim = now
		}
		atTick = now
	}
}
