package settings

import (
	"math"
	"strings"
	"testing"
)

// A variable gives a limit within its range, or else a warning.
func FuzzLimit(f *testing.F) {
	for _, written := range []string{"", "16", "0", "0.5", "1e3", "1_0", "-1", "99999999999999999999"} {
		f.Add(written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		for _, l := range limits {
			n, set, problem := l.read(written)
			inRange := (n > 0 || l.zero) && n <= l.most && (l.fractions || n == math.Trunc(n))
			isIgnoredSilently := !set && written != "" && problem == ""
			if set && !inRange || isIgnoredSilently {
				t.Fatalf("%s is %v, with the problem %q", l.name, n, problem)
			}
		}
	})
}

// No reference in a settings file gives the server's token, and a variable's value is not expanded again.
func FuzzExpand(f *testing.F) {
	f.Add("$A ${QWEN_SERVER_TOKEN:-x} ${B:-$QWEN_SERVER_TOKEN} $${A}")
	values := map[string]string{"A": "$NESTED", "NESTED": "\x00nested", "QWEN_SERVER_TOKEN": "\x00token"}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "\x00") || strings.Contains(text, "NESTED") {
			return
		}
		if got := expand(text, func(name string) string { return values[name] }).(string); strings.Contains(got, "\x00") {
			t.Fatalf("it expands to %q", got)
		}
	})
}
