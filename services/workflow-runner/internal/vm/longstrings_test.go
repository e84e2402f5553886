package vm

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestALargeResultIsWhatStringifyGives(t *testing.T) {
	t.Parallel()
	// Chunks end at even places, so one of the two rows of pairs would be cut inside a pair.
	const value = `const pairs = '😀'.repeat(40_000)
		const value = {
			bulk: 'x'.repeat(9 << 20), short: 'a"b', rows: [pairs, 'a' + pairs, { ['k'.repeat(300)]: '\ud83d\n\\"\u2028'.repeat(30_000) }],
			late: { toJSON: () => 'y'.repeat(300) }, last: 1,
		}
		`
	got := (&host{}).run(t, value+`return value`).outcome
	// Without its bulk the value is small, and so takes the plain way.
	want := (&host{}).run(t, value+`return JSON.stringify({ ...value, bulk: '' })`).outcome
	var text string
	if err := json.Unmarshal([]byte(want.GetResultJson()), &text); err != nil {
		t.Fatal(err, want.GetProblem())
	}
	if text = strings.Replace(text, `""`, `"`+strings.Repeat("x", 9<<20)+`"`, 1); got.GetResultJson() != text {
		t.Errorf("the result differs, with %d bytes for %d: %v", len(got.GetResultJson()), len(text), got.GetProblem())
	}
}
