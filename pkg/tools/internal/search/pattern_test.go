package search

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

// disagreement compares the prefiltered search with the plain regexp on every line.
func disagreement(expression, text string) error {
	pattern, err := Compile(expression)
	if err != nil {
		return nil
	}
	var got, want []string
	for start, end := range pattern.lines([]byte(text)) {
		got = append(got, text[start:end])
	}
	plain := regexp.MustCompile(expression)
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"); plain.MatchString(line) {
			want = append(want, line)
		}
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("%q found %.200q, want %.200q", expression, got, want)
	}
	return nil
}

func TestThePrefilterFindsWhatRegexpFinds(t *testing.T) {
	pieces := rapid.SampledFrom(strings.Fields(`a b Q qb ks é É . .* \w+ \s \b \B ^ $ | (Qa|zb)
		[^a] [é-ü] [ab] [k-s] ? {2} {3,} {0,2} (?i) \pL \x{FFFD} \r \n`))
	words := rapid.SampledFrom([]string{"a", "b", "Q", "q", "B", "z", "ks", "\u212a\u017f", "é", "É", " ", "\n", "\r\n", "\r", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		expression := strings.Join(rapid.SliceOfN(pieces, 1, 5).Draw(t, "pattern"), "")
		if err := disagreement(expression, strings.Join(rapid.SliceOfN(words, 0, 60).Draw(t, "text"), "")); err != nil {
			t.Fatal(err)
		}
	})
}

func TestLongTexts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := make([]byte, 100_000)
	for i := range text {
		text[i] = "aaaaaaaaaaaaaaaaaaaaeeeeeeeeeeeeeeeeeeeeQq\n"[random.IntN(43)]
	}
	for _, expression := range []string{`a[ae]{14}e$`, `(?i)aaqq`} {
		if err := disagreement(expression, string(text)); err != nil {
			t.Error(err)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`(?i)^fo+\b.é$|[^a]{2}x`, "foo é\r\nbbx\n\n")
	f.Fuzz(func(t *testing.T, expression, text string) {
		if err := disagreement(expression, text); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzIgnoreFile(f *testing.F) {
	f.Add("*.o\n!/a/**/b\\ \n{x}/\n", "a/b.o")
	f.Fuzz(func(t *testing.T, text, name string) {
		var list *ignoreList
		if list.with("/p", text).with("/p", "!*").ignores("/p/x"+name, false) && !strings.HasSuffix(name, "/") {
			t.Errorf("a later !* did not take in %q", name)
		}
	})
}
