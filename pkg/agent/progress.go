package agent

import "hash/maphash"

// An agent that makes one call over and over is warned after its 5th turn, and ended after its 10th.
const (
	repeatsToWarn = 3
	repeatsToFail = 8
)

var progressSeed = maphash.MakeSeed()

// progress notices turns that go round, in a cycle of any length.
type progress struct {
	// seen counts the turns by their calls and results.
	seen map[uint64]int
	// repeats is how many of the latest turns had each come twice before. Looking again once is no loop.
	repeats int
}

// add takes a turn whose calls have all been answered.
func (p *progress) add(turn *step) {
	var hash maphash.Hash
	hash.SetSeed(progressSeed)
	for _, call := range turn.calls {
		for _, part := range []string{call.Name, call.ArgumentsJson, call.result.Text} {
			_, _ = hash.WriteString(part)
			_ = hash.WriteByte(0)
		}
	}
	if p.seen == nil {
		p.seen = map[uint64]int{}
	}
	sum := hash.Sum64()
	p.repeats = streak(p.repeats, p.seen[sum] >= 2)
	p.seen[sum]++
}
