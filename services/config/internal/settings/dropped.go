package settings

import (
	"fmt"

	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// drop is something that a file says and that is not in force.
type drop struct {
	key, source, reason string
	written             any
	awaitsTrust         bool
	// variable says that key is the name of a variable.
	variable bool
	// quiet keeps it out of a run's warnings; `skein config` still shows it.
	quiet bool
}

const untrusted = "the folder is not trusted"

func (s *Settings) drop(d drop) { s.dropped = append(s.dropped, d) }

// AwaitTrust notes something in a project's file that is ignored for want of trust.
func (s *Settings) AwaitTrust(key string, written any, source string) {
	s.drop(drop{key: key, written: written, source: source, reason: untrusted, awaitsTrust: true})
}

// Ignore notes something in a file that is never applied.
func (s *Settings) Ignore(key, source, reason string) {
	s.drop(drop{key: key, source: source, reason: reason})
}

// Shadow notes something that is not in force and deserves no warning, such as a file that a stronger one hides.
func (s *Settings) Shadow(key, source, reason string) {
	s.drop(drop{key: key, source: source, reason: reason, quiet: true})
}

// Dropped lists what is not in force, with secrets masked.
func (s *Settings) Dropped() []*configv1.Dropped {
	dropped := make([]*configv1.Dropped, len(s.dropped))
	for i, d := range s.dropped {
		dropped[i] = &configv1.Dropped{Key: d.key, Source: d.source, Reason: d.reason, AwaitsTrust: d.awaitsTrust}
		if d.variable {
			dropped[i].ValueJson = plaintext.JSON(maskVariable(d.key, d.written))
		} else if d.written != nil {
			dropped[i].ValueJson = plaintext.JSON(mask(d.key, d.written))
		}
	}
	return dropped
}

// Warnings say what was ignored: one for each file and reason.
func (s *Settings) Warnings() []string {
	type group struct{ source, reason string }
	type entry struct {
		group
		key string
	}
	var order []group
	seen := map[entry]bool{}
	names := map[group][]string{}
	for _, d := range s.dropped {
		g := group{d.source, d.reason}
		if d.quiet {
			continue
		}
		if names[g] == nil {
			order = append(order, g)
		}
		if !seen[entry{g, d.key}] {
			names[g], seen[entry{g, d.key}] = append(names[g], d.key), true
		}
	}
	warnings := make([]string, len(order))
	for i, g := range order {
		const shown = 12
		warnings[i] = fmt.Sprintf("ignored %s in %s: %s", plaintext.List(names[g], shown), g.source, g.reason)
		if g.reason == untrusted {
			warnings[i] += " (see `skein trust`)"
		}
	}
	return append(warnings, s.notes...)
}
