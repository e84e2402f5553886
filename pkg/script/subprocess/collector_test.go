package subprocess

import "testing"

func TestAHeapOfTextGetsLittleRoomEvenInAHurry(t *testing.T) {
	const mib = 1 << 20
	for heap, want := range map[heapState]int{
		{live: 3 * mib, scanned: mib / 2}:                    usualGCPercent,
		{live: 3 * mib, scanned: mib / 2, hurried: true}:     hurriedGCPercent,
		{live: 30 * mib, scanned: 20 * mib, hurried: true}:   hurriedGCPercent,
		{live: 30 * mib, scanned: 2 * mib, hurried: true}:    textGCPercent,
		{live: 100 * mib, scanned: 2 * mib, wasLarge: true}:  textGCPercent,
		{live: 100 * mib, scanned: 80 * mib, wasLarge: true}: largeGCPercent,
	} {
		if got := heap.gcPercent(); got != want {
			t.Errorf("%+v: %d%%, want %d%%", heap, got, want)
		}
	}
}
