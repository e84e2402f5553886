package settings

import (
	"fmt"

	"github.com/skein/skein/pkg/plaintext"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

// Report gathers what the files say and whether each thing is in force, for warnings, `skein config` and `skein doctor`.
type Report struct {
	dropped []drop
	applied []*configv1.Applied
	// notes are warnings about something other than a dropped value.
	notes []string
}

// drop is something that a file says and that is not in force.
type drop struct {
	key, source, reason string
	written             any
	awaitsTrust         bool
	// variable says that key is the name of a variable.
	variable bool
	// quiet keeps it out of a run's warnings; `skein config` still shows it.
	quiet bool
	// brief has it share one warning with all others of its kind.
	brief bool
}

const untrusted = "the folder is not trusted"

func (r *Report) drop(d drop) { r.dropped = append(r.dropped, d) }

func (r *Report) warn(text string) { r.notes = append(r.notes, text) }

// AwaitTrust notes something in a project's file that is ignored for want of trust.
func (r *Report) AwaitTrust(key string, written any, source string) {
	r.drop(drop{key: key, written: written, source: source, reason: untrusted, awaitsTrust: true})
}

// Ignore notes something in a file that is never applied.
func (r *Report) Ignore(key, source, reason string) {
	r.drop(drop{key: key, source: source, reason: reason})
}

// IgnoreBriefly is Ignore for the user's own files and those of extensions. They count in every project, so they share one warning.
func (r *Report) IgnoreBriefly(key, source, reason string) {
	r.drop(drop{key: key, source: source, reason: reason, brief: true})
}

// Note records something that a file says and that is in force.
func (r *Report) Note(kind, name, source string) {
	r.applied = append(r.applied, &configv1.Applied{Kind: kind, Name: name, Source: source})
}

// Shadow notes something that is not in force and deserves no warning, such as a file that a stronger one hides.
func (r *Report) Shadow(key, source, reason string) {
	r.drop(drop{key: key, source: source, reason: reason, quiet: true})
}

// Dropped lists what is not in force, with secrets masked.
func (r *Report) Dropped() []*configv1.Dropped {
	dropped := make([]*configv1.Dropped, len(r.dropped))
	for i, d := range r.dropped {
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
func (r *Report) Warnings() []string {
	type group struct{ source, reason string }
	type entry struct {
		group
		key string
	}
	var order []group
	var brief []string
	seen := map[entry]bool{}
	names := map[group][]string{}
	for _, d := range r.dropped {
		g := group{d.source, d.reason}
		if d.brief {
			brief = append(brief, d.key+" in "+d.source)
		}
		if d.quiet || d.brief {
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
	if len(brief) > 0 {
		const shown = 3
		warnings = append(warnings, "ignored "+plaintext.List(brief, shown)+" (see `skein config`)")
	}
	return append(warnings, r.notes...)
}
