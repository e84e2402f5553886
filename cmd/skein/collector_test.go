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
		if got := pace.next(now, cycle.liveMiB<<20); got != cycle.percent {
			t.Errorf("cycle %d: %d%%, want %d%%", i, got, cycle.percent)
		}
	}
}
