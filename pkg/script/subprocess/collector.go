package subprocess

// How far a child's heap may grow between garbage collections, in percent of what it keeps alive.
const (
	// usualGCPercent keeps a child small.
	usualGCPercent = 40
	// hurriedGCPercent is for work that waits for nothing, where frequent collections would take half its time.
	hurriedGCPercent = 150
	// largeGCPercent applies above largeHeap, where they would use up the child's CPU time.
	largeGCPercent = 100
	// textGCPercent is for a heap of long strings. The collector does not look inside those, so it can afford to run often.
	textGCPercent = 20
)

const (
	largeHeap = 96 << 20
	// muchText is the size from which a heap counts as one of text, if under a quarter of it can hold pointers.
	muchText = 12 << 20
)

// heapState is what decides a child's pace of collections.
type heapState struct {
	// live is what the last collection kept, and scanned what it had to look through.
	live, scanned uint64
	// wasLarge is set once the heap has passed largeHeap.
	wasLarge bool
	hurried  bool
}

func (h heapState) gcPercent() int {
	switch {
	case h.live > muchText && h.scanned < h.live/4:
		return textGCPercent
	case h.wasLarge:
		return largeGCPercent
	case h.hurried:
		return hurriedGCPercent
	}
	return usualGCPercent
}
