package cli

import "testing"

// An age that overflowed to a negative one would make `rm --older-than` pick every run.
func FuzzParseAge(f *testing.F) {
	for _, text := range []string{"30d", "1h30m", "65535d", "106752d", "-1h", "-1d", "d"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		age, ok := ParseAge(text)
		if again, _ := ParseAge(age.String()); ok && (age < 0 || again != age) {
			t.Fatalf("%q is %s, which is read as %s", text, age, again)
		}
	})
}
