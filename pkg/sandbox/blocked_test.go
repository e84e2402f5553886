package sandbox

import (
	"net/netip"
	"testing"
)

func TestAComplaintCountsOnlyWithAnAttemptBehindIt(t *testing.T) {
	const noNetwork, readOnly = "curl: (6) Could not resolve host", "cannot save: Read-only file system"
	lookUp := func(g *guard) { g.Connecting(netip.MustParseAddrPort("127.0.0.1:53")) }
	keepNote := func(g *guard) { g.Refused("/home/.config/tool", false) }
	for name, c := range map[string]struct {
		attempt      func(*guard)
		output, want string
	}{
		"a file that holds the words": {func(*guard) {}, noNetwork + "\n" + readOnly, ""},
		"a check for updates":         {lookUp, "3 tests failed", ""},
		"a download":                  {lookUp, noNetwork, "the network"},
		"a tool's note to itself":     {keepNote, "3 tests failed", ""},
		"a note that it needed":       {keepNote, readOnly, "writing /home/.config/tool"},
	} {
		g := &guard{profile: &Profile{Root: "/project"}, view: view{}, home: "/home"}
		if c.attempt(g); g.blocked(c.output) != c.want {
			t.Errorf("%s: blocked %q, want %q", name, g.blocked(c.output), c.want)
		}
	}
}
