package main

import (
	"testing"
	"time"
)

func TestOnlyASmallAndBusyHeapGetsMoreRoom(t *testing.T) {
	var pace collectorPace
	now := time.Now()
	for i, cycle := range []struct {
		after   time.Duration
		liveMiB uint64
		percent int
	}{
		{0, 8, 50}, {time.Millisecond, 8, 50}, {time.Millisecond, 8, 50},
		{time.Millisecond, 8, 50},
		{time.Millisecond, 8, 150},
		{time.Millisecond, 1, 300},
		{time.Millisecond, 100, 50},
		{time.Second, 8, 50},
	} {
		now = now.Add(cycle.after)
		if got := pace.next(now, cycle.liveMiB<<20, cycle.liveMiB<<20); got != cycle.percent {
			t.Errorf("cycle %d: %d%%, want %d%%", i, got, cycle.percent)
		}
	}
}

func TestAHeapOfTextGrowsByWhatIsScanned(t *testing.T) {
	for _, heap := range []struct {
		liveMiB, scannedMiB uint64
		percent             int
	}{{8, 1, 50}, {60, 5, 20}, {100, 30, 30}, {100, 80, 50}, {1000, 5, leastGCPercent}} {
		if got := new(collectorPace).next(time.Now(), heap.liveMiB<<20, heap.scannedMiB<<20); got != heap.percent {
			t.Errorf("%+v: %d%%", heap, got)
		}
	}
}
