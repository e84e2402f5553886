package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const maxRounds = 200

// unroll examines a loop's body once for each of its values, and reports whether that showed it to
// be read-only. If not, it leaves no step behind: such a body could change the variable.
func (a *analyzer) unroll(loop *syntax.ForClause, at folders) bool {
	words, ok := loop.Loop.(*syntax.WordIter)
	if !ok || loop.Select || len(at) != 1 {
		return false
	}
	name := words.Name.Value
	// A name in capitals may be in the environment of the body's programs, and bash itself sets _.
	if _, shadows := a.bound[name]; shadows || name == "_" || name != strings.ToLower(name) || steersPrograms(name) {
		return false
	}
	var values []string
	for _, word := range words.Items {
		values = append(values, a.expand(word, at[0])...)
	}
	if len(values) == 0 || len(values) > maxRounds || strings.ContainsAny(strings.Join(values, ""), `\*?[`+Unknown) {
		return false
	}

	first, opaque := len(a.Steps), a.Opaque
	defer delete(a.bound, name)
	for _, value := range values {
		a.bound[name] = value
		round := len(a.Steps)
		succeeded, failed := a.list(loop.Do, at)
		changesFolder := !slices.Equal(succeeded.or(failed), at)
		if a.Opaque || changesFolder || slices.ContainsFunc(a.Steps[round:], func(s *Step) bool { return s.Kind != Reading }) {
			a.Steps, a.Opaque = a.Steps[:first], opaque
			return false
		}
	}
	return true
}
