package runs

import (
	"encoding/json"
	"strings"
	"testing"
)

// FuzzNesting holds our count of depth against the standard decoder's tokens.
func FuzzNesting(f *testing.F) {
	for _, seed := range []string{`1`, `[[],{"a":[1]}]`, `{"[":"\"{\\","b":{}}`, `"\\\\"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := nesting(text)
		if !json.Valid([]byte(text)) {
			return
		}
		depth, deepest := 0, 0
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('['), json.Delim('{'):
				depth++
			case json.Delim(']'), json.Delim('}'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		if got != deepest {
			t.Errorf("%s is %d deep, not %d", text, deepest, got)
		}
	})
}
