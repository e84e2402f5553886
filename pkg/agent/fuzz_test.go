package agent

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/plaintext"
)

// A stored reply that is moved to another checkout and back is unchanged, and its JSON stays JSON.
func FuzzMovingPaths(f *testing.F) {
	f.Add("cd /app/wt/src; cat /app/a /apple /usr/app /app.")
	f.Add(`{"path":"\/app\/a","b":["/app/wt"]}`)
	here, there := folders{"/app/wt", "/app"}, folders{`/§ "one"`, "/§two"}
	f.Fuzz(func(t *testing.T, text string) {
		if text = plaintext.Valid(text); strings.Contains(text, "§") {
			return
		}
		restore := strings.NewReplacer(there[0], here[0], there[1], here[1])
		moved := here.move(text, there)
		if restore.Replace(moved) != text {
			t.Fatalf("moved to %q", moved)
		}
		var got string
		if err := json.Unmarshal([]byte(here.moveInJSON(plaintext.Quote(text), there)), &got); err != nil || got != moved {
			t.Fatalf("in JSON it is moved to %q, %v; want %q", got, err, moved)
		}
		if got := here.moveInJSON(text, there); json.Valid([]byte(text)) && !json.Valid([]byte(got)) {
			t.Fatalf("%q is no longer JSON", got)
		}
	})
}
