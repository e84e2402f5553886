package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// Skein mostly waits for models, so it can spare the collector time for a smaller heap.
	restingGCPercent = 50
	// A small heap under a fast model is collected hundreds of times a second. So after busyCycles
	// collections, each within busyInterval of the last, it may grow by busyHeadroom before the next.
	busyCycles   = 4
	busyInterval = 500 * time.Millisecond
	busyHeadroom = 12 << 20
)

// collectorPace sets how far the heap grows between garbage collections.
type collectorPace struct {
	percent   int
	streak    int
	lastCycle time.Time
}

func paceCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(restingGCPercent)
		(&collectorPace{percent: restingGCPercent}).awaitCycle()
	}
}

// awaitCycle leaves some garbage, whose clean-up tells of the next collection.
func (p *collectorPace) awaitCycle() { runtime.AddCleanup(new(*byte), (*collectorPace).afterCycle, p) }

func (p *collectorPace) afterCycle() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if percent := p.next(time.Now(), live[0].Value.Uint64()); percent != p.percent {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
	p.awaitCycle()
}

func (p *collectorPace) next(now time.Time, liveBytes uint64) (percent int) {
	if p.streak++; now.Sub(p.lastCycle) > busyInterval {
		p.streak = 0
	}
	if p.lastCycle = now; p.streak < busyCycles {
		return restingGCPercent
	}
	const smallestHeap = 4 << 20 // the runtime's own floor
	return max(restingGCPercent, int(100*busyHeadroom/max(liveBytes, smallestHeap)))
}
