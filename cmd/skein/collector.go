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
	// The collector does not look inside text, such as the files that agents have read. So a large heap
	// grows by no more than what a collection scans, and collecting it often still costs little.
	leastGCPercent = 15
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
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(heap)
	if percent := p.next(time.Now(), heap[0].Value.Uint64(), heap[1].Value.Uint64()); percent != p.percent {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
	p.awaitCycle()
}

func (p *collectorPace) next(now time.Time, liveBytes, scannedBytes uint64) (percent int) {
	const smallestHeap = 4 << 20 // the runtime's own floor
	percentOf := func(headroom uint64) int { return int(100 * headroom / max(liveBytes, smallestHeap)) }
	resting := min(restingGCPercent, max(leastGCPercent, percentOf(max(scannedBytes, busyHeadroom))))
	if p.streak++; now.Sub(p.lastCycle) > busyInterval {
		p.streak = 0
	}
	if p.lastCycle = now; p.streak < busyCycles {
		return resting
	}
	return max(resting, percentOf(busyHeadroom))
}
